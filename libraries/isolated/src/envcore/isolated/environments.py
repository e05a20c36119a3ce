"""Builds Python environments in envcore's cache, with uv. No build leaves a partial one."""

import contextlib
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import uv

from envcore.errors import OptionError, SetupError, WaitTimeoutError
from envcore.isolated.kept_process import kept_process, stop
from envcore.isolated.requirements import parse_requirement
from envcore.isolated.uv_settings import plain_variables, variables_for_uv, without_failed_source
from envcore.toolkit.atomic import atomic_folder, reporting_write_errors, user_path, write_text
from envcore.toolkit.cache import cache_folder
from envcore.toolkit.redaction import secrets_in, without_secrets

_ALWAYS = ("gymnasium>=0.29", "numpy")
_BUILD_SECONDS = 1800
_PYTHON, _REQUESTED = "bin/python", "requested.txt"


class Environment:
    """The environment that some requirements get. Equal ones share it."""

    def __init__(
        self,
        name: str,
        requires: Sequence[str],
        without: Sequence[str],
        python: str | None,
        overrides: Sequence[str] = (),
    ) -> None:
        self._name, self._without, self._overrides = name, list(without), list(overrides)
        self._requires = list(map(parse_requirement, requires))
        self._python = python or str(Path(sys.executable).resolve())
        version = python or "{}.{}".format(*sys.version_info)
        self._texts = [one.text for one in self._requires]
        self._secret = [text for text in self._texts if any(secrets_in(text))]
        stamps = [stamp for one in self._requires if (stamp := one.stamp())]
        identity = (self._texts, stamps, self._without, version, platform.machine(), *overrides)
        digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
        own = _home() / f"{name if name.isidentifier() else 'env'}-{digest}"
        self.folder = own if own.exists() else min(_home().glob(f"*-{digest}"), default=own)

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
        if self._secret:
            _hide_addresses(self.folder)  # which release 1.4 left in what it built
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
        wanted = ", ".join(without_secrets(self._texts))
        print(f"Installing {wanted} into {self.folder}, once.", file=sys.stderr, flush=True)
        for leftover in [self.folder, *self.folder.parent.glob(f".{self.folder.name}.*.part")]:
            shutil.rmtree(leftover, ignore_errors=True)
        with atomic_folder(self.folder) as draft:
            mode = draft.stat().st_mode
            draft.chmod(0o700)  # until it holds no secret
            self._uv(draft, ["venv", "--relocatable", f"--python={self._python}", "."])
            (draft / _REQUESTED).write_text(wanted, encoding="utf-8")
            report = self._install(draft)
            _hide_addresses(draft)
            draft.chmod(mode)
        installed = [line[3:] for line in report.splitlines() if line.startswith(" + ")]
        print(f"Installed {', '.join(without_secrets(installed))}.", file=sys.stderr, flush=True)

    def _install(self, draft: Path) -> str:
        """Install the requirements, and return what uv says of them."""
        with tempfile.TemporaryDirectory(dir=draft) as folder:
            scratch = Path(folder)
            variables, words = variables_for_uv(scratch)
            words += [f"--python={_PYTHON}", "--compile-bytecode", *_ALWAYS]
            words += [one.argument for one in self._requires if one.text not in self._secret]
            # In a file, since every user of the machine can read a command's arguments.
            files = {"requirements": self._secret, "excludes": self._without}
            for flag, lines in {**files, "overrides": self._overrides}.items():
                (file := scratch / f"{flag}.txt").write_text("\n".join(lines), encoding="utf-8")
                words += [f"--{flag}={file}"] if lines else []
            if self._secret:  # uv would keep their addresses
                variables["UV_CACHE_DIR"] = str(scratch / "cache")
            return self._uv(draft, ["pip", "install", *words], variables)

    def _uv(self, draft: Path, words: list[str], variables: dict[str, str] | None = None) -> str:
        """Run uv in the draft, and return what it prints."""
        variables = variables or plain_variables()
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
        if process.returncode == 0:
            return report
        if fewer := without_failed_source(variables, report):
            return self._uv(draft, words, fewer)
        reason = " ".join(without_secrets(word) for word in report.split())
        if "No interpreter found" in reason:
            raise SetupError(
                f"{self._name} needs Python {self._python}, and none was found. Install one, such "
                "as with pyenv, conda or `uv python install`, and put it on your PATH."
            )
        raise SetupError(
            f"Cannot build the environment of {self._name}. uv says: {reason} Nothing was "
            "kept. Fix the requirements, or on a node with no network, run envcore prepare ID "
            "elsewhere with the same cache."
        )


def _hide_addresses(folder: Path) -> None:
    """Take logins and tokens out of an environment's records of where its packages came from."""
    for file in folder.glob("lib/*/site-packages/*.dist-info/direct_url.json"):
        with contextlib.suppress(OSError, ValueError):  # it is another user's
            if (hidden := without_secrets(kept := json.loads(file.read_bytes()))) != kept:
                write_text(file, json.dumps(hidden))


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
