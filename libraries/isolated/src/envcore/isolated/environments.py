"""Builds Python environments in envcore's cache, with uv. One that is there is whole."""

import contextlib
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import uv

from envcore.errors import OptionError, SetupError, WaitTimeoutError
from envcore.isolated.kept_process import kept_process, stop
from envcore.isolated.pip_settings import variables_for_uv
from envcore.toolkit.atomic import atomic_folder, reporting_write_errors, user_path
from envcore.toolkit.cache import cache_folder
from envcore.toolkit.redaction import without_secrets

_ALWAYS = ("gymnasium>=0.29", "numpy")
_BUILD_SECONDS = 1800
_PYTHON, _REQUESTED = "bin/python", "requested.txt"


class Environment:
    """The environment that some requirements get. Equal ones share it."""

    def __init__(
        self, name: str, requires: Sequence[str], without: Sequence[str], python: str | None
    ) -> None:
        self._name, self._without = name, list(without)
        self._requires = list(map(_located, requires))
        self._python = python or str(Path(sys.executable).resolve())
        version = python or "{}.{}".format(*sys.version_info)
        # A file that is built again under its old name is another requirement.
        written = [Path(one).stat().st_mtime_ns for one in self._requires if _is_local(one, "file")]
        identity = (self._requires, written, self._without, version, platform.machine())
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
        self.folder = _home() / f"{name if name.isidentifier() else 'env'}-{digest}"

    @property
    def is_built(self) -> bool:
        """Whether it is there, and the Python that it was built on too."""
        return (self.folder / _PYTHON).exists()

    def interpreter(self) -> Path:
        """Return its Python. If that is missing, build it, or wait for the process that does."""
        if not self.is_built:
            with self._alone():
                if not self.is_built:
                    self._build()
        return self.folder / _PYTHON

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        lock = filelock.FileLock(self.folder.with_name(f".{self.folder.name}.lock"))
        with reporting_write_errors(self.folder):
            self.folder.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(filelock.Timeout):
                lock.acquire(timeout=2 * _BUILD_SECONDS)
        if not lock.is_locked:
            raise WaitTimeoutError(f"Another process is still building {self.folder}. End it.")
        try:
            yield
        finally:
            lock.release()

    def _build(self) -> None:
        wanted = ", ".join(without_secrets(self._requires))
        print(f"Installing {wanted} into {self.folder}, once.", file=sys.stderr, flush=True)
        for leftover in [self.folder, *self.folder.parent.glob(f".{self.folder.name}.*.part")]:
            shutil.rmtree(leftover, ignore_errors=True)
        variables, options = variables_for_uv()
        with atomic_folder(self.folder) as draft:
            self._uv(draft, variables, "venv", "--relocatable", f"--python={self._python}", ".")
            (draft / _REQUESTED).write_text(wanted, encoding="utf-8")
            (draft / "excluded.txt").write_text("\n".join(self._without), encoding="utf-8")
            options += [f"--python={_PYTHON}", "--compile-bytecode"]
            options += ["--excludes=excluded.txt"] if self._without else []
            # A folder is installed in place, so that the environment follows its edits.
            named = [f"--editable={r}" if _is_local(r, "dir") else r for r in self._requires]
            report = self._uv(draft, variables, "pip", "install", *options, *named, *_ALWAYS)
        installed = [line[3:] for line in report.splitlines() if line.startswith(" + ")]
        print(f"Installed {', '.join(without_secrets(installed))}.", file=sys.stderr, flush=True)

    def _uv(self, draft: Path, variables: dict[str, str], *words: str) -> str:
        """Run uv in the draft, where no project's settings apply, and return what it prints."""
        process = kept_process([uv.find_uv_bin(), *words], variables, draft)
        try:
            report = process.communicate(timeout=_BUILD_SECONDS)[0].decode(errors="replace")
        except subprocess.TimeoutExpired:
            raise WaitTimeoutError(
                f"uv did not build the environment of {self._name} in {_BUILD_SECONDS} s. "
                "Nothing was kept. Check the network, and try again."
            ) from None
        finally:
            stop(process)
        if process.returncode:
            reason = " ".join(without_secrets(word) for word in report.split())
            raise SetupError(
                f"Cannot build the environment of {self._name}. uv says: {reason} Nothing was "
                "kept. Mend the requirements, or on a node with no network, run envcore prepare ID "
                "elsewhere with the same cache."
            )
        return report


def existing_interpreter(python: str | None) -> Path:
    """Find the Python of an environment that exists, from its path, its folder or its name."""
    given = user_path(python or "")
    found = given / _PYTHON if given.is_dir() else given
    if not (python and (path := shutil.which(found) or shutil.which(found.absolute()))):
        raise OptionError(
            f"python must be the Python of an environment that exists, such as venv/bin/python, "
            f"not {python!r}. To have one built, give requires."
        )
    return Path(path).absolute()  # not resolved: a virtual environment's is a link


def built_environments() -> Iterator[tuple[Path, str, int]]:
    """Yield each environment in the cache: its folder, what was asked for, and its bytes."""
    for listing in sorted(_home().glob(f"[!.]*/{_REQUESTED}")):
        files = (Path(at, name) for at, _, names in os.walk(listing.parent) for name in names)
        size = sum(file.lstat().st_size for file in files)
        yield listing.parent, listing.read_text(encoding="utf-8"), size


def _home() -> Path:
    return cache_folder().absolute() / "environments"


def _located(requirement: object) -> str:
    """Check a requirement. One that is a path is made absolute, since uv runs elsewhere."""
    text = os.fspath(requirement) if isinstance(requirement, os.PathLike) else requirement
    if not isinstance(text, str) or text.lstrip()[:1] in ("", "-"):
        raise OptionError(f'requires takes requirements such as "numpy<2", not {requirement!r}.')
    is_path = (
        text.startswith((".", "~")) or text.endswith((".whl", ".tar.gz", ".zip")) or "/" in text
    )
    return (
        str(user_path(text).absolute()) if is_path and ":" not in text and "@" not in text else text
    )


def _is_local(requirement: str, kind: str) -> bool:
    return requirement.startswith("/") and getattr(Path(requirement), f"is_{kind}")()
