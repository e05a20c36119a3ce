"""The `brax/...` ids.

## Actions
One number in [-1, 1] per actuator. As upstream, they are not clipped.

## Observations, reward
Upstream's, in float32. Its metrics are in `info`.

## Start
Seed s gives upstream's start for `PRNGKey(s)`; later episodes get new keys.

## End
Terminated where upstream is done. Truncated after 1,000 steps, or if the state goes non-finite.

## Options
`backend`, `action_repeat`, `randomizer`, the fields of `JaxOptions`, and the task's own arguments.
"""

import dataclasses
from typing import Any

import jax

from envcore.batching import BATCH_OPTIONS
from envcore.hookspecs import AnyEnv
from envcore.jax_batch import JaxOptions, JaxTask, env_with_length, find_device, named_leaves
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore.toolkit.mujoco_numbers import numbers_of
from envcore_brax import custom, upstream
from envcore_brax.config import BACKENDS, EPISODE_STEPS, BraxConfig

_SHARED = [field.name for field in dataclasses.fields(JaxOptions)]
_OURS = ["backend", "action_repeat", "randomizer", *_SHARED]


def make_env(config: BraxConfig, num_envs: int | None, given: OptionDict) -> AnyEnv:
    """Make one of Brax's tasks as a Gymnasium env, or as a batch."""
    ours = [*_OURS, *(() if num_envs is None else BATCH_OPTIONS)]
    options = JaxOptions(**{name: given[name] for name in _SHARED if name in given})
    config = dataclasses.replace(config, action_repeat=given.get("action_repeat", 1))
    theirs = {name: value for name, value in given.items() if name not in ours}
    with jax.default_device(find_device(options.device)):
        env, task = upstream.load(dataclasses.replace(config, options=theirs), ours)
    return _wrapped(env, task, config, options, num_envs, given)


def make_custom_env(task: Unchecked, num_envs: int | None, given: OptionDict) -> AnyEnv:
    """Make a user's task as a Gymnasium env, or as a batch."""
    factory = custom.find_task(task)
    if name := custom.stock_name(factory):
        return make_env(BraxConfig(name, given.get("backend", BACKENDS[0])), num_envs, given)
    options = JaxOptions(**{name: given[name] for name in _SHARED if name in given})
    config = BraxConfig(action_repeat=given.get("action_repeat", 1))
    with jax.default_device(find_device(options.device)):
        env, loaded = custom.load(factory, _task_options(given), config.action_repeat, _OURS)
    return _wrapped(env, loaded, config, options, num_envs, given)


def described_sources(given: OptionMap) -> OptionDict:
    """List a user's task and randomiser, and the system that stands for its XML and assets."""
    sources: OptionDict = {}
    if given.get("randomizer") is not None:
        sources["randomizer"] = custom.find_definition("randomizer", given["randomizer"])
    if given.get("task") is not None:
        sources["task"] = factory = custom.find_task(given["task"])
        env = custom.construct(factory, _task_options(given), _OURS)
        sources["system (its XML and assets)"] = named_leaves(getattr(env, "sys", None))
        if (model := getattr(getattr(env, "sys", None), "mj_model", None)) is not None:
            sources["model (its XML and assets)"] = numbers_of(model)
    return sources


def _task_options(given: OptionMap) -> OptionDict:
    """Pick the options of a user's task. It has its own default for `backend`."""
    ours = {*_OURS, *BATCH_OPTIONS, "task", "vectorization_mode", "vector_kwargs"} - {"backend"}
    return {name: value for name, value in given.items() if name not in ours}


def _wrapped(
    env: Any,
    task: JaxTask,
    config: BraxConfig,
    options: JaxOptions,
    num_envs: int | None,
    given: OptionDict,
) -> AnyEnv:
    if given.get("randomizer") is not None:
        task = custom.randomized(task, env, given["randomizer"])
    return env_with_length(task, num_envs, options, given, config.episode_steps, EPISODE_STEPS)
