"""A batch of a pure env, with a time limit and restarts, as Brax's trainers take it."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from envcore.actions import check_shape
from envcore.errors import OptionError
from envcore.jax_batch.dynamics import zeros
from envcore.jax_batch.program import NO_LIMIT, Carry, Command, Program, Result
from envcore.jax_batch.pure import PureEnv, raw_keys
from envcore.jax_batch.randomizers import random_fields, varied_fields
from envcore.jax_batch.replication import restore_device_put_replicated
from envcore.jax_batch.task import CURRICULUM, JaxTask, Observation
from envcore.options import require_int
from envcore.toolkit.patching import patched


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class TrainingState:
    """The state of a training batch, with a row per env in each array. `carry` is opaque.

    Where `done` is 1, `obs` is the next episode's first, and all else is of the one that ended.
    """

    carry: Carry
    obs: Observation
    reward: jax.Array
    done: jax.Array
    metrics: dict[str, jax.Array]
    info: dict[str, Any]

    def replace(self, **changes: Any) -> Self:
        """Return a copy with some fields changed."""
        return dataclasses.replace(self, **changes)


def wrap_for_training(
    env: Any,
    episode_length: int | None = None,
    action_repeat: int | None = None,
    randomization_fn: Callable[[Any], Any] | None = None,
) -> "TrainingBatch":
    """Batch a pure env, for Brax's `wrap_env_fn` or for a loop of your own.

    Each episode has a new start. An env that diverges is truncated, and shows nothing non-finite.

    Args:
        env: From `envcore.make_jax`, or any env with the interface of Brax's.
        episode_length: The time limit, counting each repeat; by default the env's own.
        action_repeat: How many steps each action is taken for; by default the env's own.
        randomization_fn: From the env's model to a model for each env, and their `in_axes`.

    Raises:
        OptionError: An argument is unusable.
    """
    restore_device_put_replicated()
    if isinstance(env, TrainingBatch) or not hasattr(env, "action_size"):
        raise OptionError(
            f"wrap_for_training takes one env from envcore.make_jax, not a {type(env).__name__}."
        )
    own_repeat, own_length = getattr(env, "action_repeat", 1), getattr(env, "episode_length", 1000)
    repeat = require_int("action_repeat", own_repeat if action_repeat is None else action_repeat, 1)
    if episode_length is None:
        length = own_length
    else:
        length = require_int("episode_length", episode_length, 1)
    inner = getattr(env, "unwrapped", env)
    task = JaxTask(
        type(inner).__name__, env.reset, env.step, env.action_size, 1, action_repeat=repeat
    )
    task = dataclasses.replace(task, is_told_steps=True, lasting_info=(CURRICULUM, "time_out"))
    if isinstance(inner, PureEnv):
        never_ends = env is inner and not inner.task.ends_early
        task = dataclasses.replace(task, name=inner.task.name, ends_early=not never_ends)
    if randomization_fn is not None:
        task = _randomized(task, inner, randomization_fn)
    return TrainingBatch(env, task, length)


def _randomized(task: JaxTask, inner: Any, randomization_fn: Callable[[Any], Any]) -> JaxTask:
    name = next((name for name in ("_mjx_model", "sys") if hasattr(inner, name)), None)
    if name is None:
        raise OptionError(f"{task.name} has no model for randomization_fn to change.")
    model = getattr(inner, name)
    with jax.ensure_compile_time_eval():  # a trainer may call this while it is being traced
        models = randomization_fn(model)
    if isinstance(inner, PureEnv):
        inner.task.check_params(varied_fields(*models))
    return dataclasses.replace(
        task,
        randomize=functools.partial(random_fields, lambda *_: models, model),
        use_params=lambda fields: patched(inner, name, model.tree_replace(dict(fields))),
    )


class TrainingBatch:
    """What `wrap_for_training` gives. Other attributes are those of its `env`."""

    def __init__(self, env: Any, task: JaxTask, episode_length: int | None) -> None:
        self.env, self.episode_length, self.action_repeat = env, episode_length, task.action_repeat
        self._limit = min(math.ceil((episode_length or NO_LIMIT) / task.action_repeat), NO_LIMIT)
        self._program = functools.cache(lambda num_envs: Program(task, num_envs, None, False, True))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def reset(self, rng: ArrayLike) -> TrainingState:
        """Start an episode for each key. Each env's later starts follow from its key too."""
        keys = raw_keys(rng, 2)
        program = self._program(len(keys))
        carry, actions = zeros((program.carry_shapes, program.dynamics.action_shape))
        carry, result = program.call(carry, actions, self._command(False, keys))
        nothing = jnp.zeros(len(keys), jnp.float32)
        metrics = self._metrics(result.metrics)
        info = {
            **dict.fromkeys(["steps", "truncation", "episode_done", "time_out"], nothing),
            **program.dynamics.read_lasting(carry.worlds),
            "episode_metrics": dict.fromkeys(["sum_reward", "length", *metrics], nothing),
            "final_obs": result.obs,
            "diverged": result.diverged,
        }
        return TrainingState(carry, result.obs, nothing, nothing, metrics, info)

    def step(self, state: TrainingState, action: ArrayLike) -> TrainingState:
        """Step every env, and restart those whose episodes end."""
        keys, action = state.carry.keys, jnp.asarray(action, jnp.float32)
        program = self._program(len(keys))
        check_shape(action.shape, program.dynamics.action_shape.shape)
        steps = jnp.where(state.info["episode_done"], 0, state.info["steps"])  # APG writes them
        worlds = program.dynamics.with_lasting(state.carry.worlds, state.info)
        carry = state.carry._replace(worlds=worlds, steps=self._actions_taken(steps))
        carry, result = program.call(carry, action, self._command(True, keys))
        truncation = (result.truncated & ~result.terminated).astype(jnp.float32)
        done = (result.terminated | result.truncated).astype(jnp.float32)
        metrics = self._metrics(jnp.where(result.diverged, 0, result.last_metrics))
        info = {
            **state.info,
            "steps": steps + self.action_repeat,
            "truncation": truncation,
            "time_out": truncation,  # unless the task has its own, which comes next
            **program.dynamics.read_lasting(carry.worlds),
            "episode_done": done,
            "episode_metrics": self._totals(state, result, metrics),
            "final_obs": result.last_obs,
            "diverged": result.diverged,
        }
        return TrainingState(carry, result.obs, result.reward, done, state.metrics | metrics, info)

    def _actions_taken(self, steps: jax.Array) -> jax.Array:
        """Convert steps to actions, rounded so that the limit falls where Brax's wrapper has it."""
        repeat = self.action_repeat
        unused = -(self.episode_length or 0) % repeat  # of the last action's repeats
        return (steps.astype(jnp.int32) + unused) // repeat

    def _command(self, is_step: bool, keys: jax.Array) -> Command:
        restart = np.full(len(keys), not is_step)
        settings: dict[str, Any] = {
            "is_step": is_step,
            "next_step": False,
            "same_step": True,
            "fresh_starts": True,
            "limit": np.int32(self._limit),
            "clips": False,
            "reset": restart,
            "reseed": restart,
            "first_steps": np.zeros(len(keys), np.int32),
        }
        return Command(keys=keys, **settings)

    def _metrics(self, table: jax.Array) -> dict[str, jax.Array]:
        names = self._program(table.shape[1]).dynamics.metric_names
        return dict(zip(names, jnp.where(jnp.isfinite(table), table, 0), strict=True))

    def _totals(
        self, state: TrainingState, result: Result, metrics: dict[str, jax.Array]
    ) -> dict[str, jax.Array]:
        """Add this step to each episode's sums, which Brax's PPO logs."""
        gained = {**metrics, "sum_reward": result.reward, "length": self.action_repeat}
        goes_on = 1 - state.info["episode_done"]
        totals = state.info["episode_metrics"].items()
        return {name: total * goes_on + gained.get(name, 0) for name, total in totals}
