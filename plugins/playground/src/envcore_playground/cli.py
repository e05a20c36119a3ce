"""The `envcore-playground` command."""

import argparse
from collections.abc import Sequence

from envcore.toolkit.commands import add_command, dispatch
from envcore_playground import menagerie


def _fetch_assets(args: argparse.Namespace) -> None:
    """Download MuJoCo Menagerie (over 500 MB) into the user's cache."""
    folder = menagerie.fetch(args.url, args.commit, args.timeout)
    print(f"MuJoCo Menagerie is in {folder}")
    if args.commit != menagerie.COMMIT:
        print(
            f"That is not Playground's commit. To use it, set {menagerie.VARIABLE} to the folder."
        )


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit code."""
    parser = argparse.ArgumentParser(prog="envcore-playground")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add = add_command(commands, "fetch-assets", _fetch_assets).add_argument
    add("--url", default=menagerie.URL, help="a mirror, or a local repository")
    add("--commit", default=menagerie.COMMIT, help="default: the one that Playground pins")
    add("--timeout", type=float, default=menagerie.FETCH_SECONDS, help="in seconds")
    return dispatch(parser, argv)
