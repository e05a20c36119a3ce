"""Devices, and the guard against forks."""

import functools
import os

import jax

from envcore.errors import OptionError, SetupError
from envcore.jax_batch.compile_cache import use_cache
from envcore.jax_batch.task import Device


@functools.cache
def _start() -> int:
    """Set up the cache once, and return the id of the process that did so."""
    use_cache()
    return os.getpid()


def prepare_jax() -> None:
    """Set up the compile cache. Call it before any work in JAX.

    Raises:
        SetupError: This process was forked from one that uses JAX, and would hang.
    """
    if _start() != os.getpid():
        raise SetupError(
            "JAX would hang in this process, which was forked from one that uses it. Use the "
            'plugin\'s own vector env, or start workers with context="spawn".'
        )


def find_device(device: Device | int | str | None) -> Device:
    """Find the `jax.Device` that a user means.

    Args:
        device: `None` for JAX's default, an index, a name such as "cpu" or "cuda:1", or a
            device.

    Raises:
        OptionError: It is not of that form.
        SetupError: JAX has no such device.
    """
    prepare_jax()
    if isinstance(device, jax.Device):
        return device
    if device is None:
        chosen = jax.config.values["jax_default_device"]
        return find_device(chosen) if chosen else jax.devices()[0]
    platform, _, index = (f":{device}" if isinstance(device, int) else str(device)).partition(":")
    if not (index or "0").isdigit():
        raise OptionError(f'device must be like "cpu", "gpu" or "gpu:1", not {device!r}.')
    try:
        return jax.devices(platform or None)[int(index or 0)]
    except (RuntimeError, IndexError) as error:
        found = ", ".join(f"{one.platform}:{one.id}" for one in jax.devices())
        raise SetupError(
            f"JAX has no device {device!r}; it has {found}. Choose one of those, or for an NVIDIA "
            'GPU run pip install "jax[cuda12]".'
        ) from error
