"""LIBERO as it is, for programs that run in its own Python, which has no torch."""

import os
import pickle
import sys
import types
import zipfile
from pathlib import Path

import libero.libero
from libero.libero.envs import OffScreenRenderEnv as OffScreenRenderEnv


def _load(path, **_):
    with zipfile.ZipFile(path) as file:
        return pickle.loads(file.read(next(one for one in file.namelist() if "data.pkl" in one)))


def problem_file(suite, index):
    task, folder = suite.get_task(index), libero.libero.get_libero_path("bddl_files")
    return str(Path(folder, task.problem_folder, task.bddl_file))


libero.libero._assets_path_cache = os.environ["ENVCORE_LIBERO_ASSETS"]
sys.modules["torch"] = types.SimpleNamespace(load=_load)
benchmark = __import__("libero.libero.benchmark").libero.benchmark
del sys.modules["torch"]  # SciPy would take it for the real one
