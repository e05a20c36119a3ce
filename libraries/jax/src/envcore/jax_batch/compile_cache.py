"""JAX's compiled programs on disk: bounded, written whole, and replaced when damaged."""

import contextlib
import importlib
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache

from envcore.errors import OptionError
from envcore.toolkit.atomic import drafted_file
from envcore.toolkit.cache import cache_folder

_VARIABLE, _DEFAULT_MEGABYTES = "ENVCORE_JAX_CACHE_MB", 2048


class BoundedCache:
    """A folder of compiled programs, with the methods and the file names of JAX's own cache.

    JAX's class never replaces an entry that was cut off, and takes a lock when it is bounded.
    """

    def __init__(self, folder: Path, most_bytes: int, decompress: Callable[[bytes], bytes]) -> None:
        self._path, self._most_bytes, self._decompress = folder, most_bytes, decompress
        self._evict()

    def get(self, key: str) -> bytes | None:
        """Return a stored program, or `None` if it is missing or damaged."""
        file = self._path / f"{key}-cache"
        try:
            entry = file.read_bytes()
            if not self._decompress(entry):
                return None
        except Exception:  # each codec has its own error
            return None
        with contextlib.suppress(OSError):
            os.utime(file)
        return entry

    def put(self, key: str, value: bytes) -> None:
        """Store a program, unless it is too large or cannot be written."""
        if len(value) <= self._most_bytes:
            with contextlib.suppress(OSError), drafted_file(self._path / f"{key}-cache") as draft:
                draft.write_bytes(value)
            self._evict()

    def _evict(self) -> None:
        """Delete the entries that were used longest ago, until the rest fit the bound."""
        with contextlib.suppress(OSError):  # another process is at it too
            files = [file for file in os.scandir(self._path) if file.name.endswith("-cache")]
            total = 0
            for file in sorted(files, key=lambda file: -file.stat().st_mtime):
                total += file.stat().st_size
                if total > self._most_bytes:
                    Path(file).unlink(missing_ok=True)


def _private_cache_module() -> ModuleType | None:
    """Import the module in which JAX keeps its cache, if it has the names that we need."""
    try:
        module = importlib.import_module("jax._src.compilation_cache")
    except ImportError:
        return None
    return module if {"_cache", "decompress_executable"} <= vars(module).keys() else None


def use_cache() -> None:
    """Make JAX keep compiled programs in our folder, unless the user has chosen otherwise."""
    megabytes = os.environ.get(_VARIABLE, "").strip() or str(_DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise OptionError(f"{_VARIABLE} must be a whole number, or 0 for none, not {megabytes!r}.")
    if int(megabytes) == 0 or jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    if not jax.config.values["jax_enable_compilation_cache"]:
        return
    private, most_bytes = _private_cache_module(), int(megabytes) * 2**20
    # JAX's own class keeps further files beside each entry, so it gets another folder.
    folder = cache_folder() / ("jax" if private else "jax/plain")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return  # no cache, which only costs time
    jax.config.update("jax_compilation_cache_dir", str(folder))
    # Loading a model runs a hundred tiny programs, which add up to seconds.
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    reset_cache()  # JAX may have settled on having none
    if private:
        vars(private)["_cache"] = BoundedCache(folder, most_bytes, private.decompress_executable)
    else:
        jax.config.update("jax_compilation_cache_max_size", most_bytes)
