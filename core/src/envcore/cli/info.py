"""The command `envcore info`, which describes an id."""

import argparse
from importlib import import_module
from importlib.util import find_spec

from envcore import api
from envcore._host.arguments import defaults_in_signature
from envcore._host.registry import REGISTRY
from envcore.errors import summarize
from envcore.toolkit import commands as cli

_PAGES = "envcore.toolkit.pages"  # which every extra brings, but the bare core lacks


def add_to(commands: cli.Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add = cli.add_command(commands, "info", _info).add_argument
    add("id", help="such as pusht/PushT-v0; `envcore list` shows them all")
    add("--all", action="store_true", help="also make the env, and list every setting")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="implies --all")


def _info(args: argparse.Namespace) -> None:
    """Explain an env: its task, observation, action, reward, ending and options."""
    env_id = args.id.removeprefix("envcore:")
    print(f"{env_id}: {REGISTRY.env_info(env_id).description}\n")
    has_page = find_spec(_PAGES) and import_module(_PAGES).print_page(env_id)
    if has_page and not (args.all or args.option):
        print("Add --all to make the env, and list its spaces and every setting.")
    else:
        _print_details(env_id, args.option)


def _print_details(env_id: str, pairs: list[str]) -> None:
    plugin, info = REGISTRY.owner("env", env_id), REGISTRY.env_info(env_id)
    no_limit = "set by its options" if info.sets_own_limit else "none"
    rows = [
        ["plugin", f"{plugin.name} ({plugin.distribution})"],
        ["time limit", f"{info.max_episode_steps} steps" if info.max_episode_steps else no_limit],
        ["vector env", "the plugin's own" if info.vectorized else "Gymnasium's"],
    ]
    with cli.foreign_output():
        given, options = cli.parse_env_options(env_id, pairs), {}
    try:
        with cli.foreign_output(), api.make(env_id, **given) as env:
            rows.append(["observations", _one_line(env.observation_space)])
            rows.append(["actions", _one_line(env.action_space)])
            options = defaults_in_signature(type(env.unwrapped))
    except Exception as error:
        if given:
            raise
        rows.append(["spaces", f"unknown, since making the env raised {summarize(error)}"])
    with cli.foreign_output():
        described = REGISTRY.call(plugin.hooks, "describe_options", env_id=env_id)
        further = REGISTRY.call(plugin.hooks, "describe_task", env_id=env_id, options=given)
    options = {**(described or options), **(further or {})}
    for kind, always in (("wrapper", []), ("view", ["default"])):
        names = sorted(
            REGISTRY.names(kind), key=lambda name: not name.startswith(f"{plugin.name}/")
        )
        rows.append([f"{kind}s installed", ", ".join([*always, *names]) or "none"])
    cli.print_table(rows)
    print()
    defaults = [[name, _one_line(repr(value))] for name, value in options.items()]
    cli.print_table([["OPTION", "DEFAULT"], *defaults])


def _one_line(value: object) -> str:
    return " ".join(str(value).split())
