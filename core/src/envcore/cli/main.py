"""The `envcore` command.

A package adds a command by an entry point in the group `envcore.commands`. It has the command's
name, and names a module with a function `add_to(commands)`, like those beside this one.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

import envcore
from envcore._host.discovery import declared
from envcore._host.extras import EVALUATION_COMMANDS, needs_evaluation
from envcore._host.registry import (
    DISABLE_VARIABLE,
    REGISTRY,
    disabled_names,
    disabling,
    installed_entry_points,
)
from envcore._host.trial_import import unfit_plugins
from envcore.cli import check, doctor, info, listing, new_plugin
from envcore.cli.output import own_standard_output
from envcore.errors import summarize
from envcore.toolkit.commands import dispatch, exit_code_of, foreign_output


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command in a program that has imported envcore, and so loaded the plugins."""
    words = sys.argv[1:] if argv is None else argv
    return dispatch(_parser(words), words)


def launch() -> int:
    """Run a command as the main program, shielded from plugins that hang, crash or print."""
    parser = _parser(sys.argv[1:])
    args = parser.parse_args()

    def load_and_run() -> int | None:
        _load_plugins(args)
        code: int | None = args.run(args)
        return code

    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    with own_standard_output():
        return exit_code_of(load_and_run, sys.argv[1:])


def _load_plugins(args: argparse.Namespace) -> None:
    if REGISTRY.plugins:  # as under runpy, which imports the package in the usual way
        return
    points = installed_entry_points()
    needed = getattr(args, "id", "").removeprefix("envcore:").partition("/")[0]
    disabled = disabled_names(points)
    unfit = unfit_plugins(
        [point for point in points if point.name not in disabled], needed, args.meanwhile
    )
    with foreign_output():
        REGISTRY.discover(unfit)
    args.unfit = [plugin for plugin in REGISTRY.plugins if plugin.entry_point.value in unfit]
    if args.unfit:  # for the processes that the command starts
        os.environ[DISABLE_VARIABLE] = disabling(*(plugin.name for plugin in args.unfit))


def _parser(words: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="envcore", description="Run robot-learning simulators.")
    parser.add_argument("--version", action="version", version=f"envcore {envcore.__version__}")
    parser.set_defaults(unfit=[], meanwhile=lambda fit, doubted: None)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (listing, info, doctor, check, new_plugin):
        command.add_to(commands)
    chosen, added = next(iter(words), ""), declared("envcore.commands")
    names = [point.name for point in added]
    if chosen in commands.choices:
        return parser
    for point in added:
        if point.name == chosen or chosen not in names:  # the help lists them all
            try:
                point.load().add_to(commands)
            except Exception as error:  # one package's fault must not stop the others' commands
                print(f"error: {point.value} does not load: {summarize(error)}", file=sys.stderr)
    if chosen in EVALUATION_COMMANDS and chosen not in names:
        parser.exit(1, f"error: {needs_evaluation(f'envcore {chosen}')}\n")
    return parser
