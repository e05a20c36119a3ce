"""Keeps compiled kernels on disk, under names that do not depend on where the package lies."""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numba

from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.cache import cache_folder

if TYPE_CHECKING:
    from numba.core.base import BaseContext
    from numba.core.typing import Signature

try:
    from numba.core.caching import IndexDataCacheFile
    from numba.core.compiler import CompileResult
    from numba.core.serialize import dumps

    _HAS_PRIVATE_NAMES = hasattr(CompileResult, "_rebuild") and hasattr(CompileResult, "_reduce")
except ImportError:
    _HAS_PRIVATE_NAMES = False

_PACKAGE = Path(__file__).parents[1]
# Numba notices a change to a kernel's own file only, not to what it calls or reads.
_SOURCES = sorted(
    path
    for layer in ("task", "engines", "simulation")
    for path in _PACKAGE.glob(f"{layer}/**/*.py")
)
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


folders_used: set[Path | None] = set()  # by this process; `None` for a kernel that none would take


def cache_folders() -> list[Path]:
    """List the folders to look in for kernels. One is saved in the first that can be written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "envcore_pusht")]
    return [_PACKAGE / "__pycache__", cache_folder() / "pusht"]


@functools.cache
def _say_compiling() -> None:
    print(
        "Compiling Push-T's kernels, which takes some seconds. They are cached for later runs; "
        "`envcore-pusht warm-up` does this ahead of time.",
        file=sys.stderr,
        flush=True,
    )


def cached_kernel(function: Callable[..., Any], options: OptionDict) -> Callable[..., Any]:
    """Apply `numba.njit` with these options, and with our cache if this Numba can take it."""
    compiled = numba.njit(**options)(function)
    if _HAS_PRIVATE_NAMES and hasattr(compiled, "_cache"):
        compiled._cache = KernelCache(function)
        return cast(Callable[..., Any], compiled)
    function.__qualname__ += f"_{_DIGEST[:16]}"  # Numba names its files after this
    try:
        compiled = numba.njit(**options, cache=True)(function)
        folders_used.add(Path(compiled.stats.cache_path))
    except RuntimeError:  # it found no folder that it can write
        folders_used.add(None)
    return cast(Callable[..., Any], compiled)


class KernelCache:
    """The cache of one kernel, with the methods that Numba's dispatcher calls.

    A folder that cannot be read or written costs a compilation, and never an error. Each
    entry has a checksum, since damaged machine code would run, and give other numbers or crash.
    """

    cache_path = None

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__name__

    def _entry(self, folder: Path, signature: "Signature", codegen: Any) -> Any:
        """Open the files of one signature of this kernel.

        Each has an index of its own, since processes that add to a shared one can swap their files.
        """
        versions = _DIGEST, numba.__version__, sys.implementation.cache_tag
        key = repr((self._module, signature, codegen.magic_tuple(), versions))
        name = f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:20]}"
        return IndexDataCacheFile(str(folder), name, _DIGEST)

    def flush(self) -> None:
        """Do nothing: an entry's name changes whenever its code would."""

    def load_overload(self, signature: "Signature", context: "BaseContext") -> Any:
        """Return the stored kernel for a signature, or `None` if it must be compiled."""
        context.refresh()
        for folder in cache_folders():
            with contextlib.suppress(Exception):  # a cut or empty file raises any of a dozen types
                if stored := self._entry(folder, signature, context.codegen()).load(None):
                    checksum, code = stored
                    if hashlib.sha256(code).digest() != checksum:
                        continue
                    compiled = CompileResult._rebuild(context, *pickle.loads(code))
                    folders_used.add(folder)
                    return compiled
        _say_compiling()
        return None

    def save_overload(self, signature: "Signature", compiled: Any) -> None:
        """Store a compiled kernel in the first folder that takes it."""
        assert not compiled.library.has_dynamic_globals, "it holds addresses in this process"
        code = dumps(compiled._reduce())
        for folder in cache_folders():
            with contextlib.suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                entry = self._entry(folder, signature, compiled.codegen)
                entry.flush()
                entry.save(None, (hashlib.sha256(code).digest(), code))
                folders_used.add(folder)
                return
        folders_used.add(None)
