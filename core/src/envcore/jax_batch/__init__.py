"""Gymnasium envs over any simulator with pure JAX `reset` and `step`. Importing it loads JAX."""

from envcore.catalog import KitSetup
from envcore.jax_batch.envs import JaxEnv, JaxOptions, JaxVectorEnv
from envcore.jax_batch.task import JaxTask

# XLA rounds differently at each batch size, and a contact solver in float32 magnifies that.
KIT_SETUP = KitSetup(tolerance=1e-2, seconds=1800)

__all__ = ["KIT_SETUP", "JaxEnv", "JaxOptions", "JaxTask", "JaxVectorEnv"]
