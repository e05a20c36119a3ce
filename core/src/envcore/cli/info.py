"""The command `envcore info`, which describes an id."""

import argparse
import textwrap

from envcore import api
from envcore._host.arguments import defaults_in_signature
from envcore._host.declared_options import nest_dotted
from envcore._host.registry import REGISTRY
from envcore.errors import summarize
from envcore.toolkit.commands import (
    Subcommands,
    add_command,
    foreign_output,
    parse_pairs,
    print_table,
)
from envcore.toolkit.pages import read_page

_WIDTH = 100


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add = add_command(commands, "info", _info).add_argument
    add("id", help="such as pusht/PushT-v0; `envcore list` shows them all")
    add(
        "--all",
        action="store_true",
        help="also make the env, and list its spaces and every setting",
    )
    add(
        "--option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="for the env; implies --all",
    )


def _info(args: argparse.Namespace) -> None:
    """Explain an env: its task, observation, action, reward, ending and options."""
    env_id = args.id.removeprefix("envcore:")
    print(f"{env_id}: {REGISTRY.env_info(env_id).description}\n")
    for title, (text, rows) in (page := read_page(env_id)).items():
        print(textwrap.fill(f"{title}: {text}", _WIDTH, subsequent_indent="  "))
        width = min(max((len(row[0]) for row in rows), default=0), _WIDTH // 4)
        for name, *default, meaning in rows:
            line = f"  {name:{width}}  " + "".join(f"Default {one}. " for one in default) + meaning
            print(textwrap.fill(line, _WIDTH, subsequent_indent=" " * (width + 4)))
        print()
    if page and not (args.all or args.option):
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
    with foreign_output():
        given, options = nest_dotted(env_id, parse_pairs(pairs, "--option")), {}
    try:
        with foreign_output(), api.make(env_id, **given) as env:
            rows += [
                ["observations", _one_line(env.observation_space)],
                ["actions", _one_line(env.action_space)],
            ]
            options = defaults_in_signature(type(env.unwrapped))
    except Exception as error:
        if given:
            raise
        rows.append(["spaces", f"unknown, since making the env raised {summarize(error)}"])
    with foreign_output():
        described = REGISTRY.call(plugin.hooks, "describe_options", env_id=env_id)
        further = REGISTRY.call(plugin.hooks, "describe_task", env_id=env_id, options=given)
    options = {**(described or options), **(further or {})}
    for kind, always in (("wrapper", []), ("view", ["default"])):
        names = sorted(
            REGISTRY.names(kind), key=lambda name: not name.startswith(f"{plugin.name}/")
        )
        rows.append([f"{kind}s installed", ", ".join([*always, *names]) or "none"])
    print_table(rows)
    print()
    print_table([["OPTION", "DEFAULT"], *([k, _one_line(repr(v))] for k, v in options.items())])


def _one_line(value: object) -> str:
    return " ".join(str(value).split())
