"""Files and folders that appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from envcore.errors import EnvcoreError, OutputError

PathLike: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def reporting_write_errors(path: PathLike) -> Iterator[None]:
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
    target = Path(path).expanduser().resolve()
    return target, target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")


def check_writable(path: PathLike) -> None:
    """Fail now if `atomic_file` would, before the work that fills the file."""
    target, draft = _draft_beside(path)
    with reporting_write_errors(path):
        if target.exists() and not target.is_file():
            raise OutputError(f"Cannot write {path}: it is not a plain file. Give a file's name.")
        draft.touch(exist_ok=False)
        draft.unlink()


@contextlib.contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yield an empty draft, which replaces `path` if the block ends without an error."""
    check_writable(path)
    target, draft = _draft_beside(path)
    with reporting_write_errors(path):
        draft.touch(exist_ok=False)
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yield an empty draft folder, which becomes `path`. Never replaces anything."""
    target, draft = _draft_beside(path)
    with reporting_write_errors(path):
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise OutputError(f"{path} already exists, and is left as it is. Choose another path.")
        draft.mkdir()
        try:
            yield draft
            draft.replace(target)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def write_text(path: PathLike, text: str) -> None:
    with atomic_file(path) as draft:
        draft.write_text(text, encoding="utf-8")
