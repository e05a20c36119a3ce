"""Reads the page that explains an env, for `envcore info` and for a manual."""

import fnmatch
import json
import textwrap
import tomllib
from collections.abc import Iterator
from string import Template

from envcore.errors import DataError, summarize
from envcore.toolkit.aliases import Json, JsonObject
from envcore.toolkit.hosting import REGISTRY

__all__ = ["print_page", "read_page"]

_TITLES = ("Task", "Observation", "Action", "Reward", "End", "Success", "Options", "Cite")
_WIDTH = 100


def read_page(env_id: str) -> dict[str, tuple[str, list[list[str]]]]:
    """Map each section's title to its text and its table. With no page, the result is empty.

    Args:
        env_id: An id of a plugin. Its simulator is not loaded.

    Raises:
        DataError: The plugin's file of pages is malformed.
    """
    file, name = REGISTRY.owner("env", env_id).catalog.pages, env_id.partition("/")[2]
    page: JsonObject = {}
    try:
        for patterns, table in tomllib.loads(file.read_text("utf-8-sig") if file else "").items():
            if any(fnmatch.fnmatchcase(name, f"{one}-v*") for one in patterns.split()):
                page |= table | {k: page.get(k, {}) | table.get(k, {}) for k in ("options", "fill")}
        page = json.loads(Template(json.dumps(page)).safe_substitute(page.get("fill", {})))
        rows = {
            key: list(_indexed(page.get(f"{key}_parts", []))) for key in ("observation", "action")
        }
        rows["options"] = [[key, *one] for key, one in page.pop("options", {}).items() if one]
        found = {one: (page.get(one.lower(), ""), rows.get(one.lower(), [])) for one in _TITLES}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise DataError(f"Cannot read the pages in {file}: {summarize(error)}") from error
    return {title: section for title, section in found.items() if any(section)}


def print_page(env_id: str) -> bool:
    """Print an id's page for a terminal, and tell whether it has one.

    Args:
        env_id: An id of a plugin.
    """
    for title, (text, rows) in (page := read_page(env_id)).items():
        print(textwrap.fill(f"{title}: {text}", _WIDTH, subsequent_indent="  "))
        width = min(max((len(row[0]) for row in rows), default=0), _WIDTH // 4)
        for name, *default, meaning in rows:
            line = f"  {name:{width}}  " + "".join(f"Default {one}. " for one in default) + meaning
            print(textwrap.fill(line, _WIDTH, subsequent_indent=" " * (width + 4)))
        print()
    return bool(page)


def _indexed(parts: Json, key: str = "") -> Iterator[list[str]]:
    """Give each part of a space its indexes, or its shape if it is a whole array."""
    start = 0
    for size, text in parts.items() if isinstance(parts, dict) else parts:
        if isinstance(parts, dict):
            yield from _indexed(text, size)
        elif isinstance(size, list):
            yield [f"{key} {tuple(size)}".strip(), text]
        else:
            first, start = start, start + int(size)
            yield [f"{key}[{first}]" if start == first + 1 else f"{key}[{first}:{start}]", text]
