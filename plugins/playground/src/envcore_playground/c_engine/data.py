"""Stands in for `mjx.Data`, with only the fields that a task uses."""

from collections.abc import Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import mujoco
import numpy as np

from envcore import OptionError
from envcore.toolkit.aliases import AnyArray
from envcore_playground.c_engine.host import STATE

_IF_USED = ("qfrc_applied", "xfrc_applied", "eq_active", "userdata")


class Layout:
    """The names of the fields that a task uses. It learns them in a dry run, until `is_settled`."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._blank = mujoco.MjData(model)
        self._names = set(STATE) - set(_IF_USED)
        self.is_settled = False

    @property
    def state(self) -> list[str]:
        """The used fields that a physics step starts from."""
        return [name for name in STATE if name in self._names]

    @property
    def derived(self) -> list[str]:
        """The used fields that the engine computes."""
        return sorted(self._names - set(STATE))

    def note(self, name: str) -> None:
        """Record that the task uses a field, or refuse one that this engine cannot give."""
        blank = getattr(self._blank, name, None)
        if name.startswith("_") or (self.is_settled and name not in self._names):
            raise AttributeError(name)
        if name not in self._names and getattr(blank, "dtype", None) != np.float64:
            raise OptionError(f'This task uses data.{name}, which needs impl="jax".')
        self._names.add(name)

    def initial(self, name: str) -> jax.Array:
        """Return a field's first value as MJX has it: matrices are 3 x 3, and derived fields 0."""
        value = np.array(getattr(self._blank, name), np.float32)
        value = value if name in STATE else np.zeros_like(value)
        return jnp.asarray(value.reshape(-1, 3, 3) if name.endswith("mat") else value)


@jax.tree_util.register_pytree_node_class
class Data:
    """One env's physics fields, as a pytree with the attributes of `mjx.Data`."""

    def __init__(self, layout: Layout, fields: Mapping[str, AnyArray]) -> None:
        self._layout, self._fields = layout, fields

    @classmethod
    def blank(cls, layout: Layout) -> Self:
        """Make the data of a model that has not been stepped."""
        return cls(layout, {name: layout.initial(name) for name in layout.state + layout.derived})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._layout.note(name)
        return self._fields[name] if name in self._fields else self._layout.initial(name)

    def replace(self, **changes: AnyArray) -> Self:
        """Return a copy with some fields changed."""
        for name in changes:
            self._layout.note(name)
        changed = {
            name: jnp.asarray(changes[name], jnp.float32).reshape(old.shape)
            for name, old in self._fields.items()
            if name in changes
        }
        return type(self)(self._layout, {**self._fields, **changed})

    def tree_flatten(self) -> tuple[tuple[dict[str, AnyArray]], Layout]:
        """Split into arrays and layout, for JAX."""
        return (dict(self._fields),), self._layout

    @classmethod
    def tree_unflatten(cls, layout: Layout, children: tuple[dict[str, AnyArray]]) -> Self:
        """Rebuild from what `tree_flatten` gave."""
        return cls(layout, children[0])
