"""Files and folders that appear whole or not at all."""

import contextlib
import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from envcore.errors import EnvcoreError, OptionError, OutputError

__all__ = [
    "PathLike",
    "atomic_file",
    "atomic_folder",
    "check_writable",
    "drafted_file",
    "remove_drafts",
    "reporting_write_errors",
    "user_path",
    "write_text",
]

PathLike: TypeAlias = str | os.PathLike[str]


def user_path(path: PathLike) -> Path:
    """Return a path that a user gave, with its `~` expanded.

    Args:
        path: It need not exist.

    Raises:
        OptionError: It names the home of no user, or its links form a loop.
    """
    try:
        expanded = Path(path).expanduser()
    except RuntimeError:
        raise OptionError(
            f"Cannot find the home folder that {path} begins with. Write the whole path."
        ) from None
    try:
        expanded.stat()
    except ValueError as error:
        raise OptionError(f"{path!r} is no path ({error}). Give another.") from None
    except OSError as error:  # any other is for the caller to explain
        if error.errno == errno.ELOOP:
            raise OptionError(f"The links of {path} form a loop. Fix or remove them.") from None
    return expanded


@contextlib.contextmanager
def reporting_write_errors(path: PathLike) -> Iterator[None]:
    """Turn an `OSError` in the block into an `OutputError`. Put only writing in the block.

    Args:
        path: What the block writes, for the message.

    Raises:
        OutputError: In place of the `OSError`.
    """
    try:
        yield
    except OSError as error:
        if isinstance(error, EnvcoreError):
            raise
        raise OutputError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Choose a path in an existing, writable folder with free space."
        ) from error


def _draft_beside(path: PathLike) -> tuple[Path, Path]:
    """Return a path with its links resolved, and a hidden name beside it for a draft."""
    target = user_path(path).resolve()
    return target, target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")


def remove_drafts(folder: Path) -> None:
    """Delete the drafts that killed writers left in a folder.

    Args:
        folder: One whose lock the caller holds.
    """
    with reporting_write_errors(folder):
        for draft in folder.glob(f".*.{'[0-9a-f]' * 8}.part"):
            if draft.is_file():
                draft.unlink()


def check_writable(path: PathLike) -> None:
    """Fail now if `atomic_file` would, before the work that fills the file.

    Args:
        path: The file.

    Raises:
        OutputError: It cannot be written.
    """
    target, draft = _draft_beside(path)
    with reporting_write_errors(path):
        if target.exists() and not target.is_file():
            raise OutputError(f"Cannot write {path}: it is not a plain file. Give a file's name.")
        draft.touch(exist_ok=False)
        draft.unlink()


@contextlib.contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yield an empty draft, which replaces a file if the block ends without an error.

    Args:
        path: The file. If it exists, it keeps its permissions.

    Raises:
        OutputError: It cannot be written, or the block raised an `OSError`.
    """
    with drafted_file(path) as draft, reporting_write_errors(path):
        yield draft


@contextlib.contextmanager
def drafted_file(path: PathLike) -> Iterator[Path]:
    """Yield a draft as `atomic_file` does, but let the block's own errors pass unchanged.

    Args:
        path: The file.
    """
    check_writable(path)
    target, draft = _draft_beside(path)
    try:
        with reporting_write_errors(path):
            mode = _mode_of(target)
            # No more open to others than the file, even while it is written.
            draft.touch(0o666 if mode is None else mode | 0o600, exist_ok=False)
        yield draft
        with reporting_write_errors(path):
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            _take_place(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _mode_of(path: Path) -> int | None:
    return stat.S_IMODE(path.stat().st_mode) if path.exists() else None


def _take_place(draft: Path, target: Path) -> None:
    """Rename a draft to its target, with the group and permissions that the target had."""
    if (mode := _mode_of(target)) is not None:
        with contextlib.suppress(AttributeError, OSError):  # only a member may give it a group
            os.chown(draft, -1, target.stat().st_gid)
        draft.chmod(mode)
        if os.name == "nt" and target.is_dir():  # Windows replaces no folder, even an empty one
            target.rmdir()
    draft.replace(target)


@contextlib.contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yield an empty draft folder, which takes its place if the block ends without an error.

    Args:
        path: A folder that is empty or does not exist.

    Raises:
        OutputError: It holds something or cannot be written, or the block raised an
            `OSError`.
    """
    target, draft = _draft_beside(path)
    with reporting_write_errors(path):
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise OutputError(f"{path} already exists, and is left as it is. Choose another path.")
        draft.mkdir((_mode_of(target) or 0o777) | 0o700)
        try:
            yield draft
            _take_place(draft, target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def write_text(path: PathLike, text: str) -> None:
    """Write a UTF-8 file atomically.

    Args:
        path: The file.
        text: All that it is to hold.

    Raises:
        OutputError: It cannot be written.
    """
    with atomic_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
