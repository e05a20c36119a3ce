"""Reads where the user's packages come from, out of their settings for pip and for uv.

Both are given under pip's names, such as `index-url`, with a list of values for each.
"""

import ast
import os
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from envcore.errors import SetupError

Sources: TypeAlias = dict[str, list[str]]

LISTS = ("extra-index-url", "find-links", "trusted-host")
_SECONDS = 120
_SECTIONS = ("global", "install", ":env:")  # each wins over those before it
# Set in pip.conf, each of these would make `pip config list` leave settings out.
_PLAIN_LISTING = dict.fromkeys(
    ("PIP_QUIET", "PIP_VERBOSE", "PIP_USER", "PIP_GLOBAL", "PIP_SITE"), "0"
)
_PIPS_NAMES = {"allow-insecure-host": "trusted-host", "https-proxy": "proxy"}


def users_sources() -> Sources:
    """Merge the settings of both programs. Lists add up, and of other values pip's win."""
    merged: Sources = {}
    for key, values in (*_of_uv(), *_of_pip()):
        merged[key] = [*merged.get(key, ()), *values] if key in LISTS else values
    return merged


def _of_pip() -> Iterator[tuple[str, list[str]]]:
    command = [sys.executable, "-P", "-m", "pip", "config", "list"]
    try:
        listed = subprocess.run(
            command,
            env=os.environ | _PLAIN_LISTING,
            capture_output=True,
            text=True,
            timeout=_SECONDS,
        ).stdout
    except subprocess.TimeoutExpired:
        listed = ""
    entries = dict(line.split("=", 1) for line in listed.splitlines() if "=" in line)
    if ":env:.quiet" not in entries:  # so no index is lost unnoticed
        raise SetupError(
            "Cannot read pip's settings, which say where packages come from. To see why, run: "
            "python -m pip config list"
        )
    settings = {
        key.removeprefix(f"{section}."): ast.literal_eval(value)
        for section in _SECTIONS
        for key, value in entries.items()
        if key.startswith(f"{section}.")
    }
    return (
        (key, text.split() if key in LISTS else [text]) for key, text in settings.items() if text
    )


def _of_uv() -> Iterator[tuple[str, list[str]]]:
    """Read the system's `uv.toml` and the user's, but no project's."""
    for file in filter(Path.is_file, _uv_files()):
        try:
            stored = tomllib.loads(file.read_text(encoding="utf-8-sig"))
            settings = {**stored, **stored.get("pip", {})}
            for index in settings.pop("index", ()):
                if not index.get("explicit"):
                    name = f"{index['name']}=" if "name" in index else ""  # logins go by it
                    key = "index-url" if index.get("default") else "extra-index-url"
                    yield key, [name + _beside(file, index["url"])]
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise SetupError(f"Cannot read uv's settings in {file}: {error}. Fix it.") from None
        for key, value in settings.items():
            values = list(map(str, value if isinstance(value, list) else [value]))
            if key in ("index-url", "extra-index-url", "find-links"):
                values = [_beside(file, place) for place in values]
            yield _PIPS_NAMES.get(key, key), values


def _uv_files() -> list[Path]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [Path(chosen).absolute()]
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return []
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    own = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")  # noqa: PTH111 (which never raises)
    return [Path(folder, "uv/uv.toml") for folder in ("/etc", *reversed(shared), own)]


def _beside(file: Path, place: str) -> str:
    return place if "://" in place else str(file.parent / place)
