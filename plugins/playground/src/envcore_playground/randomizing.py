"""Domain randomisation: a task's randomiser, as the fields that differ between envs."""

import dataclasses
import functools
import types
from collections.abc import Collection

import jax
import numpy as np

from envcore import OptionError
from envcore.jax_batch import JaxTask, random_fields
from envcore_playground.definitions import Randomizer
from envcore_playground.task_models import using_fields
from envcore_playground.upstream_types import MjxModel, UpstreamEnv

_TRIAL_DRAWS = 64


def randomized(task: JaxTask, env: UpstreamEnv, randomizer: Randomizer) -> JaxTask:
    """Give each env of a task a model of its own, drawn from its seed."""
    draw = functools.partial(random_fields, for_env(randomizer, env), env.mjx_model)
    if not is_upstreams(randomizer):  # a test checks those
        task.check_params(draw(jax.random.split(jax.random.PRNGKey(0), _TRIAL_DRAWS)))
    return dataclasses.replace(
        task, randomize=draw, use_params=functools.partial(using_fields, env)
    )


def is_upstreams(randomizer: Randomizer) -> bool:
    """Tell whether a randomiser is one of Playground's own."""
    return getattr(randomizer, "__module__", "").startswith("mujoco_playground.")


def for_env(randomizer: Randomizer, env: UpstreamEnv) -> Randomizer:
    """Keep the hands' randomisers from loading their task again, only to look up names."""
    if not (is_upstreams(randomizer) and isinstance(randomizer, types.FunctionType)):
        return randomizer
    loaders = {one.__name__: lambda: env for one in type(env.unwrapped).__mro__[:-1]}
    names = randomizer.__globals__ | loaders
    return types.FunctionType(
        randomizer.__code__, names, None, randomizer.__defaults__, randomizer.__closure__
    )


def refuse_overwritten(
    env: UpstreamEnv, unedited: MjxModel, randomizer: Randomizer, edited: Collection[str]
) -> None:
    """Refuse an edit of a field that the randomiser sets outright, since it would be lost."""
    draw, keys = for_env(randomizer, env), jax.random.PRNGKey(0)[None]
    before, after = (random_fields(draw, model, keys) for model in (unedited, env.mjx_model))
    for name in sorted(after.keys() & set(edited)):
        old, new = (
            functools.reduce(getattr, name.split("."), m) for m in (unedited, env.mjx_model)
        )
        if np.any((np.array(old) != np.array(new)) & (before[name][0] == after[name][0])):
            raise OptionError(
                f"The randomizer overwrites what model= or model_scale= sets in {name}. Change "
                "it in a randomizer of your own, or leave randomisation off."
            )
