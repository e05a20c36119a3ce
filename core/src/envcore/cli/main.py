"""The `envcore` command."""

import argparse
from collections.abc import Sequence

import envcore
from envcore.cli import check, doctor, info, listing, new_plugin, run
from envcore.toolkit.commands import dispatch


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="envcore", description="Run robot-learning simulators.")
    parser.add_argument("--version", action="version", version=f"envcore {envcore.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (listing, info, run, doctor, check, new_plugin):
        command.add_to(commands)
    return dispatch(parser, argv)
