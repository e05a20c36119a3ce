"""Domain randomisation, with the kind of function that Brax and Playground take."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from envcore.errors import EnvcoreError, OptionError
from envcore.jax_batch.contract import blame

_MODEL_STREAM = 2**31 - 1  # folded into an env's key, apart from the keys of its starts
_USAGE = "A randomizer takes a model and a batch of keys, and returns the models and their in_axes."


def random_fields(
    randomizer: Callable[..., Any], model: Any, keys: jax.Array
) -> dict[str, jax.Array]:
    """Run a randomiser, and return the fields that it changes, by dotted name, a row per key.

    Args:
        randomizer: `randomizer(model, keys)` gives the models, and their axes for `vmap`.
        model: A pytree of arrays.
        keys: One for each env.

    Raises:
        OptionError: It raises, or returns something else.
    """
    try:
        models, axes = _called(
            randomizer, model, jax.vmap(jax.random.fold_in, (0, None))(keys, _MODEL_STREAM)
        )
    except EnvcoreError:
        raise
    except Exception as error:
        raise OptionError(f"The randomizer failed with {blame(error)}. {_USAGE}") from error
    structure: object = jax.tree.structure(model)
    if structure != jax.tree.structure(models):
        raise OptionError(f"The randomizer may change only the model's JAX arrays. {_USAGE}")
    batched, fields = named_leaves(axes), {}
    for (name, old), new in zip(named_leaves(model).items(), jax.tree.leaves(models), strict=True):
        rows = (len(keys), *jnp.shape(old))
        if jnp.shape(new) != (rows if name in batched else rows[1:]):
            raise OptionError(
                f"The randomizer gives {name} the shape {jnp.shape(new)} and the axis "
                f"{batched.get(name)}. For {len(keys)} key(s), give it the shape {rows} and axis 0."
            )
        if new is not old:
            fields[name] = jnp.broadcast_to(new, rows)
    return fields


def _called(randomizer: Callable[..., Any], model: Any, keys: jax.Array) -> Any:
    """Call a randomiser. Upstream does so eagerly, so it may index NumPy's arrays with JAX's."""
    try:
        return randomizer(model, keys)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError):
        with jax.ensure_compile_time_eval():  # slower, since each operation compiles alone
            return randomizer(model, keys)


def varied_fields(models: Any, axes: Any) -> dict[str, jax.Array]:
    """Pick from a randomiser's result the fields that have a row per env, by dotted name."""
    batched = named_leaves(axes)
    return {name: leaf for name, leaf in named_leaves(models).items() if name in batched}


def named_leaves(tree: object) -> dict[str, Any]:
    """List the leaves of a pytree by dotted name, such as `opt.gravity`.

    Args:
        tree: A model, say.
    """
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path).removeprefix("."): leaf for path, leaf in leaves}
