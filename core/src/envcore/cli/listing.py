"""The command `envcore list`, which lists what the plugins offer."""

import argparse
import dataclasses
import json
import sys

from envcore._host.extras import install_hint
from envcore._host.registry import REGISTRY
from envcore.toolkit.commands import Subcommands, add_command, print_table


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add_command(commands, "list", _list).add_argument("--json", action="store_true", help="as JSON")


def _list(args: argparse.Namespace) -> None:
    """List the installed envs, wrappers and views."""
    envs = [
        {**dataclasses.asdict(info), "plugin": plugin.name}
        for plugin in REGISTRY.working()
        for info in plugin.catalog.envs
    ]
    wrappers, views = REGISTRY.names("wrapper"), REGISTRY.names("view")
    problems = [
        {"plugin": plugin.name, "distribution": plugin.distribution, "problem": problem}
        for plugin in REGISTRY.plugins
        if (problem := REGISTRY.problem_of(plugin))
    ]
    if args.json:
        listing = {"envs": envs, "wrappers": wrappers, "views": views, "problems": problems}
        print(json.dumps(listing, indent=2))
        return
    rows = [
        [
            env["id"],
            str(env["max_episode_steps"] or "-"),
            "own" if env["vectorized"] else "-",
            env["description"],
        ]
        for env in envs
    ]
    if rows:
        print_table([["ID", "STEPS", "BATCH", "DESCRIPTION"], *rows])
    else:
        print(f"No envs are installed. {install_hint('all')}")
    print(f"\nWrappers: {', '.join(wrappers) or 'none'}\nViews: {', '.join(['default', *views])}")
    for item in problems:
        print("Left out: {plugin} ({distribution}): {problem}".format(**item), file=sys.stderr)
