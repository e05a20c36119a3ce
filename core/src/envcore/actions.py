"""The check that every env makes of an action before it changes any state."""

import math

import numpy as np
from numpy.typing import DTypeLike

from envcore._host.arguments import IS_TRACED
from envcore.errors import ActionError, summarize
from envcore.toolkit.aliases import Action, DType, NumpyArray

__all__ = ["check_shape", "checked_action"]

_FEW = 32  # up to this many numbers, Python checks them faster than NumPy


def check_shape(found: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Check an action that should stay on its device.

    Args:
        found: The action's shape.
        shape: The shape that the env takes.

    Raises:
        ActionError: They differ.
    """
    if found != shape:
        raise ActionError(f"Expected an action of shape {shape}, but got shape {found}.")


def checked_action(
    action: Action, shape: tuple[int, ...], dtype: DTypeLike = np.float64, batched: bool = False
) -> NumpyArray:
    """Return a checked, contiguous copy of an action. Call it before `step` changes anything.

    Args:
        action: What `step` was given.
        shape: The shape that the env takes.
        dtype: The copy's type. Numbers too large for a float type are clipped to it.
        batched: Whether the first axis counts envs, so that an error can name one.

    Raises:
        ActionError: It is not numbers, is misshapen, or is not finite; or an integer `dtype`
            cannot hold it exactly.
    """
    try:
        given = np.asarray(action)
    except (TypeError, ValueError, RuntimeError) as error:
        if type(error).__name__.startswith("Tracer"):
            raise ActionError(f"The action {IS_TRACED}") from None
        raise ActionError(
            f"Expected an action of numbers with shape {shape}: {summarize(error)}"
        ) from error
    if given.dtype.kind not in "fiu":
        raise ActionError(f"Expected an action of numbers with shape {shape}, not {action!r:.80}.")
    check_shape(given.shape, shape)
    surely_finite = given.ndim == 1 and given.size <= _FEW and math.isfinite(sum(given.tolist()))
    if not surely_finite and not (finite := np.isfinite(given)).all():
        if not batched:
            raise ActionError(f"The action {given} is not finite. The env is unchanged.")
        env = int(np.argwhere(~finite)[0, 0])
        raise ActionError(
            f"The action {given[env]} for env {env} is not finite. The batch is unchanged."
        )
    if given.dtype == dtype or np.can_cast(given.dtype, dtype):
        return given.astype(dtype, order="C")
    return _narrowed(given, np.dtype(dtype), batched)


def _narrowed(given: NumpyArray, dtype: DType, batched: bool) -> NumpyArray:
    """Convert an action to a type that may not hold all of its values."""
    if dtype.kind == "f":
        largest = np.finfo(dtype).max
        wide = given if given.dtype.kind == "f" else given.astype(np.float64)
        return wide.clip(-largest, largest).astype(dtype, order="C")  # not to become infinite
    with np.errstate(invalid="ignore"):
        narrow = given.astype(dtype, order="C")
    if (changed := narrow != given).any():
        place = tuple(np.argwhere(changed)[0])
        whose = f" for env {place[0]}" if batched else ""
        raise ActionError(
            f"The action{whose} holds {given[place]}, which {dtype} cannot hold. "
            "The env is unchanged."
        )
    return narrow
