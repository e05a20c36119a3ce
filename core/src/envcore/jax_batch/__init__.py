"""Gymnasium envs over any simulator with pure JAX `reset` and `step`. Importing it loads JAX."""

from envcore.jax_batch.envs import JaxEnv, JaxOptions, JaxVectorEnv
from envcore.jax_batch.task import JaxTask

__all__ = ["JaxEnv", "JaxOptions", "JaxTask", "JaxVectorEnv"]
