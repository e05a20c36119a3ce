"""Finds an OpenGL back end that works here."""

import contextlib
import ctypes.util
import functools
import importlib
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from envcore.errors import SetupError

__all__ = ["has_mujoco", "variables_for_drawing"]

_PROBE_SECONDS = 60
_PROBE = """
import sys
sys.path[:] = filter(None, sys.path)  # the current folder may hold a mujoco.py
import mujoco
context = mujoco.GLContext(8, 8)
context.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 100).free()
context.free()
"""
_REMEDY = "On Debian or Ubuntu, run: apt-get install libosmesa6"


def _candidates() -> list[str]:
    # PyOpenGL keeps its first choice, and scripts set MUJOCO_GL after importing MuJoCo.
    if "OpenGL" in sys.modules and os.environ.get("PYOPENGL_PLATFORM") in ("egl", "osmesa"):
        return [os.environ["PYOPENGL_PLATFORM"]]
    if chosen := os.environ.get("MUJOCO_GL", "").strip().lower():
        return [chosen]
    if sys.platform != "linux":
        return ["cgl" if sys.platform == "darwin" else "glfw"]
    headless = [
        name
        for name, library in (("egl", "EGL"), ("osmesa", "OSMesa"))
        if ctypes.util.find_library(library)
    ]
    return [*headless, "glfw"] if os.environ.get("DISPLAY") else headless


def _failure(backend: str, python: str) -> str | None:
    """Return why a back end does not work, or `None` if it does.

    It is tried in another process: a failure can abort, and PyOpenGL keeps its first choice.
    """
    try:
        done = subprocess.run(
            [python, "-c", _PROBE],
            env={**os.environ, "MUJOCO_GL": backend},
            capture_output=True,
            text=True,
            timeout=_PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"no answer in {_PROBE_SECONDS} s"
    return (done.stderr.strip().splitlines() or ["it crashed"])[-1] if done.returncode else None


@functools.cache
def working_backend(python: str) -> str:
    """Name the back end in `MUJOCO_GL`, or else the first of EGL, OSMesa and GLFW that works."""
    failures = []
    for backend in _candidates():
        if (failure := _failure(backend, python)) is None:
            return backend
        failures.append(f"{backend}: {failure}")
    unset = ", and unset MUJOCO_GL" if os.environ.get("MUJOCO_GL") else ""
    raise SetupError(
        f"Drawing needs an OpenGL library, and none works ({'; '.join(failures) or 'none found'}). "
        f"{_REMEDY}{unset}."
    )


def has_mujoco(python: Path) -> bool:
    """Tell whether another Python has MuJoCo, without importing it.

    Args:
        python: The Python of an environment.
    """
    code = "import importlib.util as u, sys; sys.exit(not u.find_spec('mujoco'))"
    with contextlib.suppress(subprocess.TimeoutExpired):
        done = subprocess.run(
            [python, "-I", "-c", code], capture_output=True, timeout=_PROBE_SECONDS
        )
        return done.returncode == 0
    return False


def variables_for_drawing(python: Path, draws: bool = True) -> dict[str, str]:
    """Choose the variables with which MuJoCo imports, and draws, in another Python.

    Args:
        python: The Python of an environment that has MuJoCo.
        draws: If not, OpenGL is left out, and need not be installed.

    Raises:
        SetupError: It draws, and no back end works.
    """
    backend = working_backend(str(python)) if draws else "disable"
    # On macOS it is MuJoCo's default, and dm_control and Gymnasium refuse its name.
    return {} if backend == "cgl" else {"MUJOCO_GL": backend}


def new_context(width: int, height: int) -> Any:
    """Make an OpenGL context, whichever back end `mujoco` chose when it was imported."""
    try:
        backend = working_backend(sys.executable)
    except SetupError as error:
        raise SetupError(f'{error} With obs_quality="traced", none is needed.') from None
    module = f"mujoco.{backend if backend in ('egl', 'osmesa', 'cgl') else 'glfw'}"
    return importlib.import_module(module).GLContext(width, height)


@contextlib.contextmanager
def current(context: Any) -> Iterator[None]:
    """Make a context current for a block.

    EGL and GLFW let only one thread hold a context, so it is given up again afterwards.
    """
    context.make_current()
    try:
        yield
    finally:
        backend = working_backend(sys.executable)
        if backend == "egl":
            importlib.import_module("mujoco.egl").EGL.eglReleaseThread()
        elif backend not in ("osmesa", "cgl"):
            importlib.import_module("glfw").make_context_current(None)
