"""The `playground/...` ids.

## Actions
One number per actuator. The 54 stock ids clip it to [-1, 1], unless `clip_actions=False`.

## Observations, reward
Upstream's, in float32: a Box, or a Dict of `state` and `privileged_state`. Metrics are in `info`.

## Start
Seed s gives upstream's start for `PRNGKey(s)`; later episodes get new keys.

## End
Terminated where upstream is done. Truncated at the config's length, or on going non-finite.

## Options
The fields of `TaskOptions` and of `JaxOptions`.
"""

import dataclasses
from typing import Any

from envcore import OptionError
from envcore.batching import BATCH_OPTIONS
from envcore.hookspecs import AnyEnv
from envcore.jax_batch import JaxOptions, env_with_length, find_device
from envcore.options import parse_options, require_int
from envcore.toolkit.aliases import OptionDict, Unchecked
from envcore_playground import upstream
from envcore_playground.definitions import define
from envcore_playground.settings import TaskOptions, refuse_idle_switches

_KNOWN = [field.name for cls in (TaskOptions, JaxOptions) for field in dataclasses.fields(cls)]


def make_env(
    task: Unchecked, num_envs: int | None, given: OptionDict, registered_steps: int | None = None
) -> AnyEnv:
    """Make a task as a Gymnasium env, or as a batch. Only a stock id has `registered_steps`."""
    definition = define(task)
    known = [*_KNOWN, *(() if num_envs is None else BATCH_OPTIONS)]
    task_options, options = (
        parse_options(TaskOptions, given, definition.name, known),
        parse_options(JaxOptions, given, definition.name, known),
    )
    refuse_idle_switches(definition, task_options)
    on_cpu = task_options.impl == "mujoco" and options.device is None
    options = dataclasses.replace(options, device="cpu") if on_cpu else options
    size = 1 if num_envs is None else require_int("num_envs", num_envs, minimum=1)
    _, loaded, steps = upstream.load(definition, task_options, find_device(options.device), size)
    env: Any = env_with_length(loaded, num_envs, options, given, steps, registered_steps)
    if options.clip_actions is None and registered_steps is not None:
        env.clip_actions = True
    try:
        if task_options.command is not None:
            env.command = task_options.command
    except OptionError:
        env.close()
        raise
    return env  # type: ignore[no-any-return]
