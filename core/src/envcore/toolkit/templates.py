"""Writes a new plugin from a folder of templates."""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path
from string import Template

from envcore._host.extras import EXTRAS
from envcore._host.registry import REGISTRY
from envcore.errors import OptionError
from envcore.toolkit.atomic import atomic_folder

__all__ = ["write_plugin"]


def write_plugin(
    given_name: str, given_folder: str | None, templates: Path, places: Mapping[str, str]
) -> None:
    """Write an installable plugin, and print what to do next.

    Args:
        given_name: Its namespace, as the user typed it.
        given_folder: The folder to create; by default `envcore-NAME`.
        templates: Holds `FILE.in` for each file. `$name`, `$Name` and `$distribution` are filled.
        places: For each file, its folder in the plugin, which may hold `{name}`.

    Raises:
        OptionError: The name is unusable, or taken.
        OutputError: The folder exists, or cannot be written.
    """
    name = given_name.replace("-", "_")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name):
        raise OptionError(
            f"A plugin's name is lower-case words, such as maze or grid_world, not {given_name!r}."
        )
    if name in EXTRAS or any(plugin.name == name for plugin in REGISTRY.plugins):
        raise OptionError(f"The name {name!r} already belongs to a plugin. Choose another.")
    words = {
        "name": name,
        "distribution": f"envcore-{name.replace('_', '-')}",
        "Name": name.title().replace("_", ""),
    }
    folder = Path(given_folder or words["distribution"])
    with atomic_folder(folder) as draft:
        for file, place in places.items():
            target = draft / place.format(name=name) / file
            target.parent.mkdir(parents=True, exist_ok=True)
            text = Template((templates / f"{file}.in").read_text("utf-8")).substitute(words)
            target.write_text(text, "utf-8")
    as_typed = subprocess.list2cmdline if os.name == "nt" else shlex.join
    install = as_typed(["pip", "install", "-e", str(folder.absolute())])
    print(f"Wrote {folder}. Next:\n  {install}\n  envcore check {name}")
