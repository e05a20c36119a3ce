"""The `envcore` command."""

import argparse
import os
import warnings
from collections.abc import Sequence

import envcore
from envcore._host.registry import (
    DISABLE_VARIABLE,
    REGISTRY,
    disabled_names,
    disabling,
    installed_entry_points,
)
from envcore._host.trial_import import unfit_plugins
from envcore.cli import check, compare, doctor, info, listing, new_plugin, run
from envcore.cli.output import foreign_output, own_standard_output
from envcore.toolkit.commands import dispatch, exit_code_of


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command in a program that has imported envcore, and so loaded the plugins."""
    return dispatch(_parser(), argv)


def launch() -> int:
    """Run a command as the main program, shielded from plugins that hang, crash or print."""
    parser = _parser()
    args = parser.parse_args()

    def load_and_run() -> int | None:
        _load_plugins(args)
        code: int | None = args.run(args)
        return code

    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    with own_standard_output():
        return exit_code_of(load_and_run)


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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="envcore", description="Run robot-learning simulators.")
    parser.add_argument("--version", action="version", version=f"envcore {envcore.__version__}")
    parser.set_defaults(unfit=[], meanwhile=lambda fit, doubted: None)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (listing, info, run, compare, doctor, check, new_plugin):
        command.add_to(commands)
    return parser
