"""Domain randomisation: upstream's randomisers, as the fields that differ between envs."""

import contextlib
import dataclasses
import types
from collections.abc import Iterator

import jax

from envcore.toolkit.aliases import AnyArray
from envcore_playground.patching import LOCK, patched
from envcore_playground.settings import randomizer_of
from envcore_playground.upstream_types import MjxModel, UpstreamEnv

_MODEL_STREAM = 2**31 - 1  # folded into an env's key, apart from the keys of its starts


def random_fields(
    name: str, env: UpstreamEnv, model: MjxModel, keys: jax.Array
) -> dict[str, AnyArray]:
    """Run a task's randomiser, and return the model's fields that it varies, with a row per key."""
    theirs = randomizer_of(name)
    # The hands' randomisers load the task again, only to look up names. They get this env instead.
    names = theirs.__globals__ | {type(env).__name__: lambda: env}
    randomizer = types.FunctionType(
        theirs.__code__, names, None, theirs.__defaults__, theirs.__closure__
    )
    models, _ = randomizer(model, jax.vmap(jax.random.fold_in, (0, None))(keys, _MODEL_STREAM))
    fields = {field.name: getattr(models, field.name) for field in dataclasses.fields(model)}
    return {
        key: values
        for key, values in fields.items()
        if isinstance(values, jax.Array) and values.ndim > getattr(model, key).ndim
    }


@contextlib.contextmanager
def using_fields(env: UpstreamEnv, fields: AnyArray) -> Iterator[None]:
    """Give upstream's env a model with these fields, for the length of a block."""
    with LOCK, patched(env, "_mjx_model", env._mjx_model.replace(**fields)):
        yield
