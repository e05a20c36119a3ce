"""Stands in for `mjx.Data`, with only the fields that a task uses."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx

from envcore import OptionError
from envcore.toolkit.aliases import AnyArray
from envcore_playground.c_engine.host import STATE
from envcore_playground.upstream_types import MjxData

_IF_USED = ("qfrc_applied", "xfrc_applied", "eq_active", "userdata")
_NOT_COMPUTED = ("_impl", "qfrc_inverse", "plugin_state")
_SERVED = {field.name for field in dataclasses.fields(mjx.Data)} - set(_NOT_COMPUTED)


class UnservedFieldError(OptionError):
    """A task uses a field of MJX's data that the C engine does not give."""


class Layout:
    """Names the fields that data holds, by default all, and notes which of them are `used`."""

    def __init__(self, model: mujoco.MjModel, names: Collection[str] | None = None) -> None:
        self._blank = mujoco.MjData(model)
        self._names = {name for name in names or _SERVED if hasattr(self._blank, name)}
        self.used = set(STATE) - set(_IF_USED)

    @property
    def state(self) -> list[str]:
        """The fields that a physics step starts from."""
        return [name for name in STATE if name in self._names]

    @property
    def derived(self) -> list[str]:
        """The fields that the engine computes."""
        return sorted(self._names - set(STATE))

    def note(self, name: str) -> None:
        """Record that the task uses a field, or refuse one that this engine cannot give."""
        if name in self._names:
            self.used.add(name)
        elif name in _SERVED or not (name in _NOT_COMPUTED or hasattr(self._blank, name)):
            raise AttributeError(f"The C engine's data has no field {name!r}.")
        else:
            raise UnservedFieldError(f'This task uses data.{name}, which needs impl="jax".')

    def initial(self, name: str) -> jax.Array:
        """Return a field's first value as MJX has it: matrices are 3 x 3, and derived fields 0."""
        value = np.array(getattr(self._blank, name), np.float32)
        value = value if name in STATE else np.zeros_like(value)
        return jnp.asarray(value.reshape(-1, 3, 3) if name.endswith("mat") else value)


@jax.tree_util.register_pytree_with_keys_class
class Data:
    """One env's physics fields, as a pytree with the attributes of `mjx.Data`.

    Made from keywords alone, it has no layout, and holds any values. Upstream's training script
    collects a film's poses in that way, and takes the names from `__annotations__`.
    """

    def __init__(
        self, layout: Any = None, fields: Mapping[str, AnyArray] | None = None, /, **loose: AnyArray
    ) -> None:
        self._layout, self._fields = layout, loose if fields is None else fields

    @classmethod
    def blank(cls, layout: Layout) -> Self:
        """Make the data of a model that has not been stepped."""
        return cls(layout, {name: layout.initial(name) for name in layout.state + layout.derived})

    @classmethod
    def of(cls, layout: Layout, data: MjxData) -> Self:
        """Convert MJX's own data, such as a task makes when it is constructed. Keep ours."""
        if isinstance(data, cls):
            return data
        layout.used.update(STATE)
        blank = cls.blank(layout)
        return blank.with_fields({name: getattr(data, name) for name in blank._fields})

    def __getattr__(self, name: str) -> Any:
        if name == "__annotations__":
            return dict.fromkeys(sorted(_SERVED), jax.Array)
        if name.startswith("_") and name != "_impl":
            raise AttributeError(name)
        if self._layout:
            self._layout.note(name)
        elif name not in self._fields:
            raise AttributeError(name)
        return self._fields[name]

    def replace(self, **changes: AnyArray) -> Self:
        """Return a copy with some fields changed."""
        if not self._layout:
            return type(self)(**{**self._fields, **changes})
        for name in changes:
            self._layout.note(name)
        return self.with_fields(changes)

    def tree_replace(self, changes: Mapping[str, AnyArray]) -> Self:
        """Return a copy with some fields changed, which are given as a dict."""
        return self.replace(**{name.partition(".")[0]: value for name, value in changes.items()})

    def with_fields(self, changes: Mapping[str, AnyArray]) -> Self:
        """Change some fields, without counting them as used by the task."""
        changed = {}
        for name, value in changes.items():
            new, old = jnp.asarray(value, jnp.float32), self._fields[name]
            if new.size != old.size:
                hint = " Check its action_size." if name == "ctrl" else ""
                raise OptionError(
                    f"This task gives data.{name} {new.size} number(s), but its model has "
                    f"{old.size}.{hint}"
                )
            changed[name] = new.reshape(old.shape)
        return type(self)(self._layout, {**self._fields, **changed})

    def held(self) -> tuple[Layout, Mapping[str, AnyArray]]:
        """Return the layout and the fields, without counting them as used by the task."""
        return self._layout, self._fields

    def tree_flatten_with_keys(self) -> tuple[list[tuple[object, AnyArray]], tuple[Any, ...]]:
        """Split into named arrays, and the layout with their names, for JAX."""
        names = sorted(self._fields)
        named = [(jax.tree_util.GetAttrKey(name), self._fields[name]) for name in names]
        return list(named), (self._layout, *names)

    @classmethod
    def tree_unflatten(cls, fixed: tuple[Any, ...], children: Collection[AnyArray]) -> Self:
        """Rebuild from what `tree_flatten_with_keys` gave."""
        return cls(fixed[0], dict(zip(fixed[1:], children, strict=True)))
