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

from envcore.batching import BATCH_OPTIONS
from envcore.hookspecs import AnyEnv
from envcore.jax_batch import JaxOptions, env_with_length, find_device
from envcore.options import parse_options, require_int
from envcore.toolkit.aliases import OptionDict
from envcore_playground import upstream
from envcore_playground.settings import TaskOptions, warn_of_idle_switches
from envcore_playground.tasks import TASKS

_KNOWN = [field.name for cls in (TaskOptions, JaxOptions) for field in dataclasses.fields(cls)]


def make_env(name: str, num_envs: int | None, given: OptionDict) -> AnyEnv:
    """Make one of Playground's tasks as a Gymnasium env, or as a batch."""
    known = [*_KNOWN, *(() if num_envs is None else BATCH_OPTIONS)]
    task_options, options = (
        parse_options(TaskOptions, given, name, known),
        parse_options(JaxOptions, given, name, known),
    )
    warn_of_idle_switches(name, task_options)
    on_cpu = task_options.impl == "mujoco" and options.device is None
    options = dataclasses.replace(options, device="cpu") if on_cpu else options
    size = 1 if num_envs is None else require_int("num_envs", num_envs, minimum=1)
    _, task, steps = upstream.load(name, task_options, find_device(options.device), size)
    return env_with_length(task, num_envs, options, given, steps, TASKS[name].steps)
