"""LIBERO's meshes and textures: where they are, whether they are right, and their download.

assets.txt has the Git hash, the size and the path of each file at the commit below.
"""

import contextlib
import functools
import hashlib
import http.client
import os
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import filelock

from envcore.errors import DataError, SetupError, WaitTimeoutError
from envcore.toolkit.atomic import atomic_file, remove_drafts, reporting_write_errors, user_path
from envcore.toolkit.cache import cache_folder
from envcore.toolkit.progress import progress_bar
from envcore.toolkit.redaction import without_secrets

FOLDER_VARIABLE, MIRROR_VARIABLE = "ENVCORE_LIBERO_ASSETS", "ENVCORE_LIBERO_MIRROR"
_COMMIT = "8f1084e3132a39270c3a13ebe37270a43ece2a01"
_SOURCE = f"https://raw.githubusercontent.com/Lifelong-Robot-Learning/LIBERO/{_COMMIT}/libero/libero/assets"
_PREPARE = "envcore prepare libero/spatial_0-v0"
_CONNECTIONS, _SILENT_SECONDS, _LOCK_SECONDS = 4, 30, 3600


class Asset(NamedTuple):
    """One file, as upstream's repository has it."""

    git_hash: str
    size: int
    path: str

    def matches(self, content: bytes) -> bool:
        """Tell whether some bytes are this file."""
        digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
        digest.update(content)
        return digest.hexdigest() == self.git_hash

    def is_in(self, folder: Path) -> bool:
        """Tell whether a folder has this file, unchanged."""
        file = folder / self.path
        with contextlib.suppress(OSError):
            return file.stat().st_size == self.size and self.matches(file.read_bytes())
        return False


@functools.cache
def manifest() -> list[Asset]:
    """List the files."""
    lines = Path(__file__).with_name("assets.txt").read_text(encoding="utf-8").splitlines()
    return [Asset(digest, int(size), path) for digest, size, path in map(str.split, lines)]


def home() -> Path:
    """Return this plugin's folder in envcore's cache."""
    return cache_folder().absolute() / "libero"


def _users_folder() -> Path | None:
    given = os.environ.get(FOLDER_VARIABLE)
    return user_path(given).absolute() if given else None


def _own_folder() -> Path:
    return home() / f"assets-{_COMMIT[:7]}"


def are_absent() -> bool:
    """Tell whether the user has neither named a folder nor begun a download."""
    return _users_folder() is None and not _own_folder().exists()


def checked_folder() -> Path:
    """Return the folder of the assets. They are hashed again only when a file has been touched.

    Raises:
        SetupError: Some are missing.
        DataError: Some are cut off or altered.
    """
    folder = _users_folder() or _own_folder()
    if missing := [one for one in manifest() if not os.path.isfile(folder / one.path)]:  # noqa: PTH113 (which never raises)
        raise SetupError(_about_missing(missing, folder))
    stats = ((folder / one.path).stat() for one in manifest())
    state = repr([manifest(), *((s.st_ino, s.st_size, s.st_ctime_ns) for s in stats)])
    receipt = home() / "checked" / hashlib.sha256(state.encode()).hexdigest()
    if not os.path.exists(receipt):  # noqa: PTH110 (nor does this)
        if wrong := [one for one in manifest() if not one.is_in(folder)]:
            raise DataError(
                f"In {folder}, {_named(wrong)} cut off, altered or unreadable, so scores would not "
                f"be LIBERO's. {_remedy(wrong)}"
            )
        with contextlib.suppress(OSError):  # with no cache they are only hashed again
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()
    return folder


def _about_missing(missing: list[Asset], folder: Path) -> str:
    if are_absent():
        return f"LIBERO's meshes and textures have not been downloaded. {_remedy(missing)}"
    return f"In {folder}, {_named(missing)} missing. {_remedy(missing)}"


def _named(assets: list[Asset]) -> str:
    others = len(assets) - 1
    return f"{assets[0].path} and {others} more are" if others else f"{assets[0].path} is"


def _megabytes(assets: list[Asset]) -> str:
    return f"{max(sum(one.size for one in assets) / 1e6, 1):.0f} MB"


def _remedy(needed: list[Asset]) -> str:
    theirs = f"{FOLDER_VARIABLE} to libero/libero/assets in a clone of LIBERO at {_COMMIT[:7]}"
    if _users_folder():
        return f"Set {theirs}. Or unset it, and run: {_PREPARE} ({_megabytes(manifest())})"
    return f"Run: {_PREPARE} (it downloads {_megabytes(needed)}). Or set {theirs}."


def download() -> None:
    """Fetch each file that the cache lacks or has wrong. A user's own folder is left alone.

    Raises:
        SetupError: The server cannot be reached, or breaks off.
        DataError: It sends another file.
        OutputError: The cache cannot be written.
    """
    if _users_folder():
        return
    folder = _own_folder()
    with contextlib.suppress(SetupError, DataError):
        checked_folder()
        return
    with contextlib.ExitStack() as stack:
        with reporting_write_errors(folder):
            home().mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(filelock.Timeout):
                lock = filelock.FileLock(home() / ".assets.lock", timeout=_LOCK_SECONDS)
                stack.enter_context(lock)
        if not lock.is_locked:
            raise WaitTimeoutError(f"Another process is still downloading to {folder}. End it.")
        for parent in {(folder / one.path).parent for one in manifest()}:
            remove_drafts(parent)
        _fetch_all([one for one in manifest() if not one.is_in(folder)], folder)


def _fetch_all(needed: list[Asset], folder: Path) -> None:
    source = (os.environ.get(MIRROR_VARIABLE) or _SOURCE).rstrip("/")
    shown = without_secrets(source)
    print(f"Downloading {_megabytes(needed)} from {shown} into {folder}.", file=sys.stderr)
    pool = ThreadPoolExecutor(_CONNECTIONS)
    try:
        with progress_bar(len(needed), "file") as bar:
            for _ in pool.map(functools.partial(_fetch, source=source, folder=folder), needed):
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)


def _fetch(asset: Asset, source: str, folder: Path) -> None:
    """Download a file, and store it only once it is known to be right."""
    address, again = f"{source}/{asset.path}", "Run the command again: it keeps what it has."
    shown = without_secrets(address)
    try:
        with urllib.request.urlopen(address, timeout=_SILENT_SECONDS) as response:
            content = response.read(asset.size + 1)
    except (OSError, ValueError, http.client.HTTPException) as error:
        reason = type(error).__name__ if shown != address else error  # it may quote a login
        raise SetupError(
            f"Cannot download {shown} ({reason}). {again} With no network, set {FOLDER_VARIABLE} "
            "to a folder that has the files."
        ) from None
    if not asset.matches(content):
        raise DataError(f"{shown} arrived cut off or altered, and was not kept. {again}")
    with reporting_write_errors(file := folder / asset.path):
        file.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(file) as draft:
        draft.write_bytes(content)
