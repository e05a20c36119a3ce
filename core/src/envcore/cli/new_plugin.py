"""The command `envcore new-plugin`, which writes a plugin from a template."""

import argparse
from pathlib import Path

from envcore.toolkit.commands import Subcommands, add_command
from envcore.toolkit.templates import write_plugin

_TEMPLATES = Path(__file__).parent / "template"
_PLACES = {
    "pyproject.toml": ".",
    "README.md": ".",
    "test_plugin.py": "tests",
    **dict.fromkeys(["__init__.py", "plugin.py", "env.py", "additions.py"], "src/envcore_{name}"),
    "pages.toml": "src/envcore_{name}",
}


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add = add_command(commands, "new-plugin", _new_plugin).add_argument
    add("name", help="its namespace, such as maze")
    add("--dir", help="the folder to create (default: envcore-NAME)")


def _new_plugin(args: argparse.Namespace) -> None:
    """Write an installable plugin with an env, a wrapper, a view and a test."""
    write_plugin(args.name, args.dir, _TEMPLATES, _PLACES)
