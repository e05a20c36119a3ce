"""What `envcore doctor` finds out about one plugin, and pieces for plugins' own `diagnose`."""

import importlib
from collections.abc import Iterator
from typing import Literal

from importlib_metadata import PackageNotFoundError, version

from envcore import api
from envcore.catalog import Finding
from envcore.errors import SetupError, summarize
from envcore.registry import REGISTRY


def installed_version(distribution: str) -> str | None:
    try:
        return version(distribution)
    except PackageNotFoundError:
        return None


def import_finding(module: str, distribution: str | None = None) -> Finding:
    distribution = distribution or module
    try:
        importlib.import_module(module)
    except Exception as error:
        return Finding(
            "error", f"{module} does not import ({summarize(error)}). Reinstall {distribution}."
        )
    return Finding("ok", f"{module} {installed_version(distribution) or ''}".strip() + " imports")


def mujoco_findings(simulator: str, distribution: str) -> Iterator[Finding]:
    """For plugins on JAX and MuJoCo: versions, imports, devices and the GL back end."""
    mujoco, mjx = installed_version("mujoco") or "0", installed_version("mujoco-mjx") or "0"
    remedy = 'Run: pip install "mujoco<4" "mujoco-mjx<4"'
    if max(int(one.split(".")[0]) for one in (mujoco, mjx)) >= 4:
        yield Finding(
            "error",
            f"{distribution} does not work with mujoco {mujoco} and mujoco-mjx {mjx}. {remedy}",
        )
    elif mujoco.split(".")[:2] != mjx.split(".")[:2]:
        yield Finding(
            "warning", f"mujoco {mujoco} and mujoco-mjx {mjx} should match. {remedy} --upgrade"
        )
    yield (found := import_finding("jax"))
    if found.level == "ok":
        devices = importlib.import_module("jax").devices()
        yield Finding("ok", "devices: " + ", ".join(f"{one.platform}:{one.id}" for one in devices))
    yield import_finding(simulator, distribution)

    from envcore.mujoco_drawing.gl import working_backend

    try:
        yield Finding("ok", f"GL back end: {working_backend()}")
    except SetupError as error:
        yield Finding("warning", str(error))


def diagnose_here(namespace: str) -> list[tuple[str, str]]:
    """Without a `diagnose` hook, making the plugin's first env shows that its simulator imports."""
    findings = []
    try:
        plugin = REGISTRY.plugin(namespace)
        assert plugin is not None
        own = REGISTRY.call(plugin.hooks, "diagnose")
        for finding in own or ():
            findings.append((finding.level, finding.text))
        if own is None and plugin.catalog.envs:
            findings.append(_try_to_make(plugin.catalog.envs[0].id))
    except Exception as error:
        findings.append(("error", f"its checks raised {summarize(error)}"))
    return [(str(level), str(text)) for level, text in findings]


def _try_to_make(env_id: str) -> tuple[Literal["ok", "warning", "error"], str]:
    try:
        api.make(env_id).close()
    except ImportError as error:
        return "error", f"its simulator does not import: {summarize(error)}"
    except Exception as error:
        return "warning", f"{env_id} cannot be made with no options: {summarize(error)}"
    return "ok", f"{env_id} can be made"
