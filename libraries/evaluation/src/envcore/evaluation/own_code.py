"""Digests an env's code where that has no version, since it is edited in place."""

import ast
import contextlib
import functools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from envcore.evaluation.digests import text_digest

_MODEL_SUFFIXES = (".xml", ".urdf", ".mjcf", ".sdf", ".bddl")
_KEPT_DIGITS = 16


def code_digests(
    files: Iterable[str], neighbours: Iterable[str] = (), skipped: Collection[str] = ()
) -> dict[str, str]:
    """Digest source files, all that they import, and the robot models in their packages.

    Imports are read from the text, so one inside `step` counts before it has run.

    Args:
        files: Where to begin.
        neighbours: Files of other packages, beside which imports are looked for too.
        skipped: Top-level packages to leave out.

    Returns:
        A digest for each file, by its path from the top of its package.
    """
    waiting = [Path(file) for file in files]
    homes = {_home_of(file) for file in [*waiting, *map(Path, neighbours)]}
    seen, found = set[Path](), dict[str, list[str]]()  # two packages may have one name
    while waiting:
        file = waiting.pop()
        name = file.relative_to(_home_of(file))
        if file in seen or name.parts[0] in skipped or not file.is_file():
            continue
        seen.add(file)
        content = file.read_bytes()
        found.setdefault(name.as_posix(), []).append(text_digest(content)[:_KEPT_DIGITS])
        if file.suffix == ".py":
            waiting += _files_imported(content, file, homes)
        if name.parts[1:] == ("__init__.py",):
            waiting += (one for one in file.parent.rglob("*") if one.suffix in _MODEL_SUFFIXES)
    return {name: "".join(sorted(found[name])) for name in sorted(found)}


@functools.lru_cache(maxsize=4096)
def imports_in(source: bytes | str) -> tuple[tuple[int, str], ...]:
    """List what a module may import: each dotted name, after its number of leading dots."""
    found: list[tuple[int, str]] = []
    with contextlib.suppress(SyntaxError, ValueError):  # it is for another Python
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                found += ((0, one.name) for one in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = f"{node.module}." if node.module else ""
                found += ((node.level, start + one.name) for one in node.names)
    return tuple(found)


def _files_imported(source: bytes, file: Path, homes: Collection[Path]) -> Iterator[Path]:
    for level, name in imports_in(source):
        for place in file.parents[level - 1 : level] if level else homes:
            for part in name.split("."):
                yield from filter(
                    Path.is_file, (place / f"{part}.py", place / part / "__init__.py")
                )
                if not (place := place / part).is_dir():
                    break


def _home_of(file: Path) -> Path:
    """Find the folder that holds a file's top-level package, or the file itself."""
    return next((one for one in file.parents if not (one / "__init__.py").exists()), file.parent)
