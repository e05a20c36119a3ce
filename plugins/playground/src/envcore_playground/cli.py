"""The `envcore-playground` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from envcore.toolkit.commands import add_command, dispatch
from envcore.toolkit.templates import write_plugin
from envcore_playground import menagerie

_TEMPLATES = Path(__file__).parent / "template"
_PLACES = {
    "pyproject.toml": ".",
    "README.md": ".",
    "test_task.py": "tests",
    **dict.fromkeys(["__init__.py", "task.py", "robot.xml"], "src/envcore_{name}"),
}


def _new_task(args: argparse.Namespace) -> None:
    """Write an installable plugin with a small robot, its task and a test."""
    write_plugin(args.name, args.dir, _TEMPLATES, _PLACES)


def _fetch_assets(args: argparse.Namespace) -> None:
    """Download all of MuJoCo Menagerie (over 500 MB), to use in place of the installed robots."""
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
    add = add_command(commands, "new-task", _new_task).add_argument
    add("name", help="its namespace, such as my_arm")
    add("--dir", help="the folder to create (default: envcore-NAME)")
    return dispatch(parser, argv)
