"""Push-T as pure JAX functions. The compiled batch runs in a callback, on the words of its state.

JAX only carries those words, so the physics keeps float64 while JAX has none.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from envcore import OptionError
from envcore.jax_batch import JaxTask, PureEnv, PureState, keeping_errors
from envcore_pusht.engines.compiled.engine import CompiledEngine
from envcore_pusht.simulation.episodes import Simulation
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.options import Options

_SALT = np.uint32(0x9E3779B9)  # so that a state of zeros fails its checksum
_MOST_IDLE = 4  # batch sizes that are kept


def pure_env(options: Options, max_episode_steps: int | None) -> PureEnv:
    """Make the pure form of an env with these options."""
    if options.engine != "compiled":
        raise OptionError(
            'make_jax needs engine="compiled": pymunk keeps a state that arrays cannot hold.'
        )
    host = _Host(options)
    reset = functools.partial(host.call, host.reset)
    task = JaxTask(
        name="Push-T",
        reset=reset,
        step=lambda state, action: host.call(host.step, state.data, action.astype(jnp.float32)),
        action_size=2,
        seconds_per_step=1 / world.CONTROL_RATE,
        ends_early=options.terminate_on_success,
    )
    return PureEnv(task, max_episode_steps)


class _Host:
    """Runs batches of any size for JAX. It keeps nothing of an env between calls.

    A state's last word is a checksum, since the kernels trust the indexes among the others. An env
    with a wrong one, or with an action that is not finite, gives NaN from then on.
    """

    def __init__(self, options: Options) -> None:
        self._options = options
        self._idle: dict[int, Simulation] = {}
        sample = Simulation(options, 1)
        self._blank = np.hstack(_records(sample))
        sample.reset(sample.everyone, [0])
        self._sound = np.hstack(_records(sample))
        shown = jax.tree.map(_narrowed_shape, sample.observer.read(sample.everyone))
        self._shapes = jax.ShapeDtypeStruct((self._blank.size + 1,), np.uint32), shown

    def call(self, method: Callable[..., None], *arrays: jax.Array) -> PureState:
        """Trace a call of `reset` or `step`, for one env or under `vmap`."""

        def on_host(context: object, out: Any, *given: Any) -> None:
            rows = [np.asarray(one).reshape(-1, one.shape[-1]) for one in given]
            words, shown = jax.tree.map(
                lambda buffer, one: np.asarray(buffer).reshape(-1, *one.shape), out, self._shapes
            )
            if len(words):
                method(words, shown, *rows)

        callback = buffer_callback(
            keeping_errors(on_host), self._shapes, vmap_method="broadcast_all"
        )
        words, (obs, reward, values) = callback(*arrays)
        metrics = {name: value for name, value in values.items() if not value.ndim}
        info = {name: value for name, value in values.items() if value.ndim}
        if method == self.reset:
            return PureState(words, obs, jnp.zeros(()), jnp.zeros(()), metrics, info)
        done = values["is_success"] if self._options.terminate_on_success else jnp.zeros(())
        return PureState(words, obs, reward, done, metrics, info)

    def reset(self, words: Array, shown: Any, keys: Array) -> None:
        """Start an episode for each key, whose two words are a seed's high and low halves."""
        with self._borrowed(len(keys)) as simulation:
            _load(simulation, self._blank)
            simulation.reset(simulation.everyone, [high << 32 | low for high, low in keys.tolist()])
            self._write(simulation, words, shown)

    def step(self, words: Array, shown: Any, states: Array, actions: Array) -> None:
        """Step each state with its action."""
        body = states[:, :-1]
        is_bad = (_checksums(body) != states[:, -1]) | ~np.isfinite(actions).all(axis=1)
        if has_bad := is_bad.any():
            body = np.where(is_bad[:, None], self._sound, body)
            actions = np.where(is_bad[:, None], 0, actions)
        with self._borrowed(len(states)) as simulation:
            _load(simulation, body)
            simulation.step(simulation.everyone, actions.astype(np.float64))
            self._write(simulation, words, shown)
        if has_bad:
            words[is_bad] = 0
            for array in jax.tree.leaves(shown):
                array[is_bad] = np.nan if array.dtype == np.float32 else 0

    @contextlib.contextmanager
    def _borrowed(self, count: int) -> Iterator[Simulation]:
        simulation = self._idle.pop(count, None) or Simulation(self._options, count)
        yield simulation
        if len(self._idle) >= _MOST_IDLE:
            self._idle.clear()
        self._idle[count] = simulation

    def _write(self, simulation: Simulation, words: Array, shown: Any) -> None:
        np.concatenate(_records(simulation), axis=1, out=words[:, :-1])
        words[:, -1] = _checksums(words[:, :-1])
        jax.tree.map(np.copyto, shown, simulation.observer.read(simulation.everyone))


def _records(simulation: Simulation) -> list[Array]:
    assert isinstance(simulation.engine, CompiledEngine)
    return simulation.engine.records()


def _load(simulation: Simulation, words: Array) -> None:
    scenes, bodies = _records(simulation)
    scenes[:], bodies[:] = words[:, : scenes.shape[1]], words[:, scenes.shape[1] :]


def _checksums(words: Array) -> Array:
    return np.asarray(words.sum(axis=1, dtype=np.uint32) ^ _SALT)


def _narrowed_shape(rows: Array) -> Any:
    """Describe one env's row as JAX gets it: pictures stay bytes, and all else is float32."""
    return jax.ShapeDtypeStruct(rows.shape[1:], np.uint8 if rows.dtype == np.uint8 else np.float32)
