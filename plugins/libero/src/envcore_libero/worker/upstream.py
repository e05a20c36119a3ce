"""Imports LIBERO so that it prints and downloads nothing, and reads its files with no torch."""

import codecs
import contextlib
import ctypes
import io
import os
import pickle
import sys
import types
import zipfile
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

# MuJoCo has chosen its OpenGL by now. robosuite would choose again, and needs none here.
os.environ["MUJOCO_GL"] = "disable"
sys.modules["robosuite.macros_private"] = _macros = types.ModuleType("robosuite.macros_private")
vars(_macros)["MUJOCO_GPU_RENDERING"] = False
mujoco.set_mju_user_warning(print)  # MuJoCo would write a log into the current folder

with contextlib.redirect_stdout(io.StringIO()):  # it announces its configuration file
    import libero.libero as _libero

_HOME = Path(_libero.__file__).parent
_ARRAY_PARTS = {
    ("numpy.core.multiarray", "_reconstruct"): np.zeros(0).__reduce__()[0],
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    ("_codecs", "encode"): codecs.encode,
}


def _disable_asset_cache() -> None:
    """Stop MuJoCo from keeping 500 MB of earlier tasks' files. Its bindings have no way to."""
    library = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("libmujoco.*"))))
    library.mj_globalCache.restype = ctypes.c_void_p
    library.mj_setCacheSize(ctypes.c_void_p(library.mj_globalCache()), ctypes.c_size_t(0))


_disable_asset_cache()


def use_assets(folder: str) -> None:
    """Have LIBERO read its assets from a folder. Its own lookup downloads what it cannot find."""
    _libero._assets_path_cache = folder


def problem_file(suite: str, name: str) -> str:
    """Return the path of a task's BDDL file."""
    return str(_HOME / "bddl_files" / f"libero_{suite}" / f"{name}.bddl")


class _ArrayReader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ARRAY_PARTS:
            raise pickle.UnpicklingError(f"A file of starts holds {module}.{name}, and no array.")
        return _ARRAY_PARTS[module, name]


def stored_starts(suite: str, name: str) -> Any:
    """Read a task's 50 starts. Their file is torch's, and may name nothing but an array's parts."""
    with zipfile.ZipFile(_HOME / "init_files" / f"libero_{suite}" / f"{name}.pruned_init") as file:
        (member,) = (one for one in file.namelist() if one.endswith("/data.pkl"))
        return _ArrayReader(file.open(member)).load()
