"""Notes the files that a policy reads, and stops a run if they change under it."""

import contextlib
import copy
import functools
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from envcore.errors import DataError
from envcore.evaluation.digests import MOST_FILES, WEIGHT_SUFFIXES, file_digest
from envcore.toolkit.cache import cache_folder

_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share")
_WRITING = os.O_WRONLY | os.O_RDWR

# For each block that is being watched, whether each path that was opened in it was written.
_listeners: list[dict[str, bool]] = []


def _on_audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _listeners and event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
        path = os.path.abspath(os.fsdecode(arguments[0]))  # noqa: PTH100 (which drops "..")
        for opened in _listeners:
            opened[path] = opened.get(path, False) or bool(arguments[2] & _WRITING)


@functools.cache
def _listen() -> None:
    """Have Python report each file that it opens. Such a hook cannot be removed again."""
    sys.addaudithook(_on_audit)


class WatchedFiles:
    """The files that a run's results depend on.

    Each batch of a run loads them anew, while a trainer may be overwriting them.

    Args:
        notes_reads: Whether `watching` does anything. Only a run with a folder needs it.

    Attributes:
        read: The digest of each file that Python opened for the policy to read, by its path.
        changing: The files that are no part of the policy, since it writes them, or reads anew
            what another program writes.
    """

    def __init__(self, notes_reads: bool = False) -> None:
        self._notes_reads = notes_reads
        self._seen: dict[str, tuple[int, str]] = {}  # the time of writing, and the digest
        self._weights: set[str] = set()
        self.read: dict[str, str] = {}
        self.changing: set[str] = set()

    def add(self, path: Path, written: int, digest: str) -> None:
        """Watch a file, if its name says that it holds weights."""
        if self._seen.get(str(path.absolute()), (0, digest))[1] != digest:
            raise _changed_in_run(str(path))
        if path.suffix.lower() in WEIGHT_SUFFIXES:
            self._seen[str(path.absolute())] = written, digest
            self._weights.add(str(path.absolute()))

    def for_next_task(self) -> "WatchedFiles":
        """Give a watch for one task of a suite. A file must stay the same through all of them."""
        other = copy.copy(self)
        other.read = dict(self.read)
        return other

    def require_unchanged(self) -> None:
        """Raise `DataError` if a watched file of weights now has other content."""
        for path in self._weights:
            if self._has_changed(path):
                raise _changed_in_run(path)

    @contextlib.contextmanager
    def watching(self, is_acting: bool = False) -> Iterator[None]:
        """Digest the files that a block reads. `is_acting` says that it is one call of a policy."""
        if not self._notes_reads:
            yield
            return
        _listen()
        opened: dict[str, bool] = {}
        _listeners.append(opened)
        try:
            yield
        finally:
            _listeners[:] = [other for other in _listeners if other is not opened]
        for path, was_written in opened.items():
            if not path.startswith(_installed_folders()):
                self._note(path, was_written, is_acting)

    def _note(self, path: str, was_written: bool, is_acting: bool) -> None:
        if path.endswith(".pyc"):  # Python reads it in place of the source, and writes it too
            with contextlib.suppress(ValueError):
                self._note(importlib.util.source_from_cache(path), False, is_acting)
            return
        is_known = path in self._seen and path not in self.changing
        if not was_written and is_known and self._has_changed(path):
            if not is_acting or path.lower().endswith(WEIGHT_SUFFIXES):
                raise _changed_in_run(path)
            was_written = True
        if was_written:
            self.changing.add(path)
            self.read.pop(path, None)
        elif path not in self.changing and path not in self.read and len(self.read) <= MOST_FILES:
            with contextlib.suppress(OSError):  # it was opened in vain
                if (file := Path(path)).is_file():
                    self._seen.setdefault(path, (file.stat().st_mtime_ns, file_digest(file)))
                    self.read[path] = self._seen[path][1]

    def _has_changed(self, path: str) -> bool:
        (written, digest), file = self._seen[path], Path(path)
        return file.exists() and file.stat().st_mtime_ns != written and file_digest(file) != digest


def _changed_in_run(path: str) -> DataError:
    return DataError(
        f"{path} changed during the run, so later episodes would be another policy's. Score a copy "
        "that nothing writes to."
    )


@functools.cache
def _installed_folders() -> tuple[str, ...]:
    """List the folders of the system, of installed packages and of our cache."""
    libraries = map(sysconfig.get_path, ("stdlib", "platstdlib", "purelib", "platlib"))
    ours = [
        folder
        for name, module in list(sys.modules.items())
        if name.partition("_")[0] == "envcore" and "." not in name
        for folder in getattr(module, "__path__", ())
    ]
    folders = [*_SYSTEM_FOLDERS, *libraries, *ours, cache_folder()]
    return tuple(f"{Path(folder).absolute()}{os.sep}" for folder in folders)
