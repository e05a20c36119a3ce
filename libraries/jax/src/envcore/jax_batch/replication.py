"""Gives Brax's trainers back a function that they call, and that JAX has removed."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from envcore.jax_batch.task import Device


def restore_device_put_replicated() -> None:
    """Add `jax.device_put_replicated`, only where it is missing."""
    if not hasattr(jax, "device_put_replicated"):
        vars(jax)["device_put_replicated"] = _put_replicated


def _put_replicated(tree: Any, devices: Sequence[Device]) -> Any:
    """Give each array a first axis, with a copy on each device."""
    sharding = NamedSharding(Mesh(np.array(devices), ("copies",)), PartitionSpec("copies"))
    return jax.tree.map(
        lambda leaf: jax.device_put(jnp.stack([leaf] * len(devices)), sharding), tree
    )
