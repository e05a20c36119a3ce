"""One env as pure functions, with the interface of Brax's `Env`: what `envcore.make_jax` gives."""

import contextlib
import dataclasses
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from envcore.actions import check_shape
from envcore.errors import OptionError
from envcore.jax_batch.dynamics import KEY
from envcore.jax_batch.replication import restore_device_put_replicated
from envcore.jax_batch.runtime import prepare_jax
from envcore.jax_batch.task import OWN_MODEL, JaxTask, Observation, Params, State


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class PureState:
    """The state of a simulator that has no such class of its own. `data` is opaque."""

    data: Any
    obs: Observation
    reward: jax.Array
    done: jax.Array
    metrics: dict[str, jax.Array]
    info: dict[str, Any]

    @property
    def pipeline_state(self) -> Any:
        """Brax's name for `data`."""
        return self.data

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        if "pipeline_state" in changes:
            changes["data"] = changes.pop("pipeline_state")
        return dataclasses.replace(self, **changes)


def raw_keys(keys: ArrayLike, ndim: int) -> jax.Array:
    """Check one key, or with an `ndim` of 2 a key per env, and return their two words each."""
    keys = jnp.asarray(keys)
    if jnp.issubdtype(keys.dtype, jax.dtypes.prng_key):
        keys = jax.random.key_data(keys)
    if keys.ndim != ndim or keys.shape[-1] != 2 or keys.dtype != KEY.dtype:
        wanted = "a key for each env, as jax.random.split gives"
        raise OptionError(
            f"reset takes {wanted if ndim > 1 else 'one jax.random.PRNGKey'}, not {keys.dtype} of "
            f"shape {keys.shape}."
        )
    return keys


class PureEnv:
    """One env, whose `reset` and `step` work under `jit`, `vmap` and `scan`.

    It continues past an episode's end, and does not repeat actions: see `wrap_for_training`. Other
    attributes, such as `mj_model` or `sys`, are those of upstream's env.

    Args:
        task: The simulator.
        max_episode_steps: How many actions an episode has, if there is a limit.
        command: What the task's joystick is held at.
        clip_actions: Whether actions are clipped to [-1, 1]; by default as the task says.

    Attributes:
        action_size: How many numbers an action has.
        action_repeat: How many steps the task's trainers take for each action.
        dt: The seconds that one step lasts.
        episode_length: The steps in an episode, counting each repeat; `None` for no limit.
    """

    def __init__(
        self,
        task: JaxTask,
        max_episode_steps: int | None,
        command: ArrayLike | None = None,
        clip_actions: bool | None = None,
    ) -> None:
        prepare_jax()
        restore_device_put_replicated()
        self.task, self._command, source = task, command, task.source
        functions: Any = source.whole() if source and source.whole else (task.reset, task.step)
        self._reset: Callable[..., State] = functions[0]
        self._step: Callable[..., State] = functions[1]
        self._clips = task.clip_actions if clip_actions is None else clip_actions
        self.action_size, self.action_repeat = task.action_size, task.action_repeat
        self.dt = task.seconds_per_step / task.action_repeat
        self.episode_length = max_episode_steps and max_episode_steps * task.action_repeat
        weakref.finalize(self, task.release)

    def __getattr__(self, name: str) -> Any:
        source = vars(self)["task"].source if "task" in vars(self) else None
        if source is None or name.startswith("__"):
            raise AttributeError(f"This pure env has no attribute {name!r}.")
        if name == source.model_name:
            return source.model
        if name in source.attributes:
            return source.attributes[name]()
        return getattr(source.env, name)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # it has no state

    @property
    def unwrapped(self) -> Self:
        """This env. Upstream's wrappers call it directly, and must not get around its engine."""
        return self

    @functools.cached_property
    def observation_size(self) -> Any:
        """The length of a flat observation; else its shape, or a dict of shapes."""
        obs = jax.eval_shape(self.reset, KEY).obs
        if isinstance(obs, dict) or obs.ndim != 1:
            return jax.tree.map(lambda leaf: leaf.shape, obs)
        return obs.shape[0]

    def reset(self, rng: ArrayLike) -> State:
        """Start an episode. `PRNGKey(s)` gives the start that `envcore.make` has for seed s."""
        key = raw_keys(rng, 1)
        params = jax.tree.map(lambda rows: rows[0], dict(self.task.randomize(key[None])))
        with self._conditions(params):
            state = _as_upstreams(self._reset(key))
        info = {**state.info, **({OWN_MODEL: params} if params else {})}
        state = state.replace(info=info, done=jnp.asarray(state.done, float))
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)

    def step(self, state: State, action: ArrayLike) -> State:
        """Take one step, and return a new state of the same shapes and types."""
        action = jnp.atleast_1d(jnp.asarray(action, float))  # rejax squeezes a single number
        check_shape(action.shape, (self.action_size,))
        if self._clips:
            action = action.clip(-1, 1)
        given = jax.tree.map(lambda leaf: leaf, state)  # tasks write into a state's dicts
        is_wrapped = isinstance(given, PureState) and hasattr(given.data, "obs")
        with self._conditions(state.info.get(OWN_MODEL, {})):
            new = _as_upstreams(self._step(given.data if is_wrapped else given, action))
        # Wrappers and trainers keep entries of their own in both.
        new = new.replace(metrics={**state.metrics, **new.metrics}, info={**state.info, **new.info})
        return jax.tree.map(lambda leaf, old: jnp.asarray(leaf, jnp.result_type(old)), new, state)

    @contextlib.contextmanager
    def _conditions(self, params: Params) -> Iterator[None]:
        task, source = self.task, self.task.source
        with contextlib.ExitStack() as stack:
            if source and source.model_name in vars(self):  # a wrapper has assigned it
                stack.enter_context(source.using_model(vars(self)[source.model_name]))
            stack.enter_context(task.use_params(params))
            if task.joystick and self._command is not None:
                stack.enter_context(task.joystick.holding(jnp.asarray(self._command)))
            yield


def _as_upstreams(state: State) -> State:
    """Keep a state that has what upstream's wrappers need, and wrap any other."""
    has_physics = hasattr(state, "data") or hasattr(state, "pipeline_state")
    if has_physics and hasattr(state, "replace") and hasattr(state, "info"):
        return state
    return PureState(state, state.obs, state.reward, state.done, dict(state.metrics), {})
