"""What `envcore doctor` says of a simulator on JAX and MuJoCo."""

import importlib
import sys
from collections.abc import Iterator

from envcore import Finding
from envcore.errors import SetupError
from envcore.toolkit.diagnosis import import_finding, installed_version
from envcore.toolkit.mujoco_drawing.gl import working_backend

__all__ = ["mujoco_findings"]


def mujoco_findings(
    simulator: str, distribution: str, mujoco_below: int | None = None
) -> Iterator[Finding]:
    """Report on versions, imports, devices and the GL back end.

    Args:
        simulator: The module to try, such as `brax.envs`.
        distribution: The name that pip knows it by.
        mujoco_below: The first major version of MuJoCo that the simulator breaks on, if any.
    """
    mujoco, mjx = installed_version("mujoco") or "0", installed_version("mujoco-mjx") or "0"
    if mujoco_below and max(int(one.split(".")[0]) for one in (mujoco, mjx)) >= mujoco_below:
        remedy = f'Run: pip install "mujoco<{mujoco_below}" "mujoco-mjx<{mujoco_below}"'
        versions = f"mujoco {mujoco} and mujoco-mjx {mjx}"
        yield Finding("error", f"{distribution} does not work with {versions}. {remedy}")
    elif mujoco.split(".")[:2] != mjx.split(".")[:2]:
        remedy = "Run: pip install --upgrade mujoco mujoco-mjx"
        yield Finding("warning", f"mujoco {mujoco} and mujoco-mjx {mjx} should match. {remedy}")
    yield (found := import_finding("jax"))
    if found.level == "ok":
        devices = importlib.import_module("jax").devices()
        yield Finding("ok", "devices: " + ", ".join(f"{one.platform}:{one.id}" for one in devices))
    yield import_finding(simulator, distribution)
    try:
        yield Finding("ok", f"GL back end: {working_backend(sys.executable)}")
    except SetupError as error:
        yield Finding("warning", str(error))
