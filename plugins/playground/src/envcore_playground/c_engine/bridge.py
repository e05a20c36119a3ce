"""Answers a task's three calls for physics, while JAX traces it."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from mujoco import mjx
from mujoco_playground._src import mjx_env

from envcore.jax_batch import State, keeping_errors
from envcore.toolkit.aliases import Unchecked
from envcore_playground.c_engine.data import Data, Layout
from envcore_playground.c_engine.host import STATE, Host
from envcore_playground.c_engine.model import as_mjx_reads
from envcore_playground.patching import patched_for_this_thread
from envcore_playground.upstream_types import MjxModel, UpstreamEnv


class OnCEngine:
    """Runs a task's `reset` and `step` with the C engine's physics.

    `varied` names the model's fields that differ between envs.
    """

    def __init__(self, env: UpstreamEnv, varied: Sequence[str], num_threads: int) -> None:
        self._env, self._varied, self._layout = env, varied, Layout(env.mj_model)
        action = jnp.zeros(env.action_size)
        jax.eval_shape(lambda key: self.step(self.reset(key), action), jax.random.PRNGKey(0))
        self._layout.is_settled = True
        self._host = Host(
            as_mjx_reads(env.mj_model),
            self._layout.state,
            self._layout.derived,
            varied,
            num_threads,
        )

    def release(self) -> None:
        """End the engine's threads. Another env that shares it starts them again."""
        self._host.release()

    def reset(self, key: jax.Array) -> State:
        """Run upstream's `reset`, with our answers to its calls for physics."""
        with self._answering():
            return self._env.reset(key)

    def step(self, state: State, action: jax.Array) -> State:
        """Run upstream's `step`, with our answers to its calls for physics."""
        with self._answering():
            return self._env.step(state, action)

    @contextlib.contextmanager
    def _answering(self) -> Iterator[None]:
        with (
            patched_for_this_thread(mjx_env, "make_data", self._make_data),
            patched_for_this_thread(mjx_env, "step", self._step),
            patched_for_this_thread(mjx, "forward", self._compute),
        ):
            yield

    def _make_data(self, model: MjxModel, **given: Unchecked) -> Data:
        """Stand in for `mjx_env.make_data`. The arguments that size Warp's buffers are ignored."""
        values = {name: given[name] for name in STATE if given.get(name) is not None}
        return Data.blank(self._layout).replace(**values)

    def _step(self, model: MjxModel, data: Data, action: jax.Array, n_substeps: int = 1) -> Data:
        return self._compute(model, data.replace(ctrl=action), n_substeps) if n_substeps else data

    def _compute(self, model: MjxModel, data: Data, substeps: int = 0) -> Data:
        """Take some physics steps on the host, or with none, do `mj_forward`."""
        layout = self._layout
        if not layout.is_settled:
            return data
        given = [getattr(data, name) for name in layout.state]
        given += [getattr(model, name) for name in self._varied]
        names = layout.state + layout.derived
        ends = np.cumsum([getattr(data, name).size for name in names])
        row = buffer_callback(
            keeping_errors(functools.partial(self._on_host, substeps)),
            jax.ShapeDtypeStruct((int(ends[-1]),), jnp.float32),
            vmap_method="broadcast_all",
        )(jnp.concatenate([jnp.ravel(part) for part in given], dtype=jnp.float32))
        return data.replace(**dict(zip(names, jnp.split(row, ends[:-1]), strict=True)))

    def _on_host(self, substeps: int, context: object, out: Any, rows: Any) -> None:
        given, results = (np.asarray(part).reshape(-1, part.shape[-1]) for part in (rows, out))
        self._host.run(substeps, given, results)
