"""The `playground/...` ids.

## Actions
One number per actuator, clipped to [-1, 1].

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
import warnings
from typing import Any

from envcore.batching import BATCH_OPTIONS, batch_options
from envcore.hookspecs import AnyEnv
from envcore.jax_batch import JaxEnv, JaxOptions, JaxVectorEnv, find_device
from envcore.options import parse_options
from envcore_playground import upstream
from envcore_playground.settings import TaskOptions, warn_of_idle_switches
from envcore_playground.tasks import TASKS

_KNOWN = [field.name for cls in (TaskOptions, JaxOptions) for field in dataclasses.fields(cls)]


def make_env(name: str, num_envs: int | None, given: dict[str, Any]) -> AnyEnv:
    known = [*_KNOWN, *(() if num_envs is None else BATCH_OPTIONS)]
    task_options, options = (
        parse_options(TaskOptions, given, name, known),
        parse_options(JaxOptions, given, name, known),
    )
    warn_of_idle_switches(name, task_options)
    _, task, steps = upstream.load(name, task_options, find_device(options.device))
    registered = TASKS[name].steps
    if num_envs is not None:
        episodes = batch_options(given)
        if episodes.get("max_episode_steps", registered) == registered:
            episodes["max_episode_steps"] = steps
        return JaxVectorEnv(task, num_envs, options, **episodes)
    if steps > registered:
        warnings.warn(
            f"Gymnasium ends a single {name} after {registered} steps, unless you also pass "
            f"max_episode_steps={steps}.",
            stacklevel=2,
        )
    return JaxEnv(task, options, None if steps == registered else steps)
