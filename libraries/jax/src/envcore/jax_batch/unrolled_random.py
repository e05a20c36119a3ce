"""JAX's random bits, without the loop that JAX computes them in on a CPU.

Each draw is a loop there, with a dozen kernels and copies of its own. A humanoid's task has fifty
draws, which were the largest part of its compile time, and of its step outside the physics.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

# Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = np.uint32(0x1BD11BDA)


def lower_with_unrolled_random(traced: Any) -> Any:
    """Lower a traced function so that each draw is one kernel. The bits are the same."""
    try:
        from jax.extend.random import threefry2x32_p
        from jax.interpreters import mlir

        rules = ((threefry2x32_p, mlir.lower_fun(threefry, multiple_results=True)),)
        return traced.lower(
            _private_parameters=mlir.LoweringParameters(override_lowering_rules=rules)
        )
    except (ImportError, AttributeError, TypeError):  # without these names it is only slower
        return traced.lower()


def threefry(*words: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Hash two words of a counter under two words of a key, which come first."""
    shape = jnp.broadcast_shapes(*(word.shape for word in words))
    # Flat and stacked, draws of one size are the same kernel, which XLA compiles once.
    stacked = jnp.stack([jnp.broadcast_to(word, shape).ravel() for word in words])
    first_key, second_key, left, right = jax.lax.optimization_barrier(stacked)
    keys = (first_key, second_key, first_key ^ second_key ^ _PARITY)
    left, right = left + first_key, right + second_key
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            left += right
            right = ((right << bits) | (right >> (32 - bits))) ^ left
        left += keys[group % 3]
        right += keys[(group + 1) % 3] + np.uint32(group)
    left, right = jax.lax.optimization_barrier(jnp.stack([left, right]))
    return left.reshape(shape), right.reshape(shape)
