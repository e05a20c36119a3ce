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
`backend`, `action_repeat`, the fields of `JaxOptions`, and the arguments of upstream's task.
"""

import dataclasses

import jax

from envcore.batching import BATCH_OPTIONS
from envcore.hookspecs import AnyEnv
from envcore.jax_batch import JaxOptions, env_with_length, find_device
from envcore.toolkit.aliases import OptionDict
from envcore_brax import upstream
from envcore_brax.config import EPISODE_STEPS, BraxConfig

_SHARED = [field.name for field in dataclasses.fields(JaxOptions)]


def make_env(config: BraxConfig, num_envs: int | None, given: OptionDict) -> AnyEnv:
    """Make one of Brax's tasks as a Gymnasium env, or as a batch."""
    ours = ["backend", "action_repeat", *_SHARED, *(() if num_envs is None else BATCH_OPTIONS)]
    options = JaxOptions(**{name: given[name] for name in _SHARED if name in given})
    theirs = {name: value for name, value in given.items() if name not in ours}
    config = dataclasses.replace(config, action_repeat=given.get("action_repeat", 1))
    with jax.default_device(find_device(options.device)):
        _, task = upstream.load(dataclasses.replace(config, options=theirs), ours)
    return env_with_length(task, num_envs, options, given, config.episode_steps, EPISODE_STEPS)
