"""The command `envcore new-plugin`, which writes a plugin from a template."""

import argparse
import os
import re
import shlex
import subprocess
from pathlib import Path
from string import Template

from envcore._host.registry import EXTRAS, REGISTRY
from envcore.errors import OptionError
from envcore.toolkit.atomic import atomic_folder
from envcore.toolkit.commands import Subcommands, add_command

_TEMPLATES = Path(__file__).parent / "template"
_PLACES = {
    "pyproject.toml": ".",
    "README.md": ".",
    "test_plugin.py": "tests",
    **dict.fromkeys(["__init__.py", "plugin.py", "env.py", "additions.py"], "src/envcore_{name}"),
}


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    add = add_command(commands, "new-plugin", _new_plugin).add_argument
    add("name", help="its namespace, such as maze")
    add("--dir", help="the folder to create (default: envcore-NAME)")


def _new_plugin(args: argparse.Namespace) -> None:
    """Write an installable plugin with an env, a wrapper, a view and a test."""
    name = args.name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise OptionError(
            f"A plugin's name is lower-case words, such as maze or grid_world, not {args.name!r}."
        )
    if name in EXTRAS or any(plugin.name == name for plugin in REGISTRY.plugins):
        raise OptionError(f"The name {name!r} already belongs to a plugin. Choose another.")
    words = {
        "name": name,
        "distribution": f"envcore-{name.replace('_', '-')}",
        "Name": name.title().replace("_", ""),
    }
    folder = Path(args.dir or words["distribution"])
    with atomic_folder(folder) as draft:
        for file, place in _PLACES.items():
            target = draft / place.format(name=name) / file
            target.parent.mkdir(parents=True, exist_ok=True)
            text = Template((_TEMPLATES / f"{file}.in").read_text("utf-8")).substitute(words)
            target.write_text(text, "utf-8")
    as_typed = subprocess.list2cmdline if os.name == "nt" else shlex.join
    install = as_typed(["pip", "install", "-e", str(folder.absolute())])
    print(f"Wrote {folder}. Next:\n  {install}\n  envcore check {name}")
