"""The command `envcore prepare`, which builds an id's environment ahead of time."""

import argparse

import envcore
from envcore.toolkit.commands import Subcommands, add_command, foreign_output, parse_env_options
from envcore.toolkit.hosting import REGISTRY, plugin_info, resolve_id


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add = add_command(commands, "prepare", _prepare).add_argument
    add("id", help="such as metaworld/Reach-v3; one id serves for all of its plugin's")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="for the env")


def _prepare(args: argparse.Namespace) -> None:
    """Install and download what an id needs, so that it then runs with no network."""
    with foreign_output():
        options = parse_env_options(args.id, args.option)
        if info := plugin_info(resolve_id(args.id)):
            REGISTRY.call(REGISTRY.owner("env", info.id).hooks, "download", env_id=info.id)
        envcore.make(args.id, **options).close()
    print(f"{args.id} is ready.")
