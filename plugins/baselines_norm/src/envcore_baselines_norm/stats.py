"""A running mean and variance."""

import math
from typing import Any, Self, TypeAlias

import numpy as np

from envcore import DataError, EnvcoreError
from envcore.toolkit.aliases import AnyArray, Unchecked
from envcore.toolkit.trees import to_numpy
from envcore_baselines_norm import arrays

START_COUNT = 1e-4
_LEAST_SPREAD = 1e-3  # variance, as a share of the mean square

Moments: TypeAlias = tuple[Any, Any, float]  # mean, population variance, count


class NonFiniteError(EnvcoreError, ValueError):
    """An env gave a value that would ruin the statistics. They are unchanged."""


def batch_moments(batch: AnyArray, counted: AnyArray = None) -> Moments:
    """Compute the mean, variance and count of a batch's rows, or of those that `counted` marks."""
    xp = arrays.namespace(batch)
    if xp is np:
        rows = arrays.scratch_copy(batch if counted is None else batch[to_numpy(counted)])
        mean = arrays.mean_of_rows(rows, 1)
        if rows.size >= arrays.LARGE:  # skip the centring pass, if that loses few digits
            squares = arrays.mean_of_rows(rows, 2)
            if np.isfinite(squares).all() and (mean * mean <= squares * (1 - _LEAST_SPREAD)).all():
                return mean, squares - mean * mean, len(rows)
        arrays.apply_by_row(np.subtract, rows, mean)
        return mean, arrays.mean_of_rows(rows, 2), len(rows)
    batch, weights, count = arrays.detached(arrays.widen(batch)), 1.0, batch.shape[0]
    if counted is not None:  # weights keep every shape fixed, which JAX needs to stay fast
        weights = xp.reshape(arrays.like(counted, batch), (-1, *[1] * (batch.ndim - 1)))
        count = int(xp.sum(weights))
    mean = xp.sum(batch * weights, axis=0) / max(count, 1)
    return mean, xp.sum((batch - mean) ** 2 * weights, axis=0) / max(count, 1), count


class RunningStats:
    """A running mean and variance, kept in the library and on the device of the latest data."""

    def __init__(self, shape: tuple[int, ...] = ()) -> None:
        self.mean: AnyArray = np.zeros(shape)
        self.var: AnyArray = np.ones(shape)
        self.count: float = START_COUNT

    @classmethod
    def copy_of(
        cls, other: Unchecked, shape: tuple[int, ...] | None = None, name: str = "The statistics"
    ) -> Self:
        """Check and copy any object that has `mean`, `var` and `count`."""
        try:
            mean, var = (np.array(to_numpy(a), np.float64) for a in (other.mean, other.var))
            count = float(other.count)
        except (AttributeError, TypeError, ValueError) as error:
            raise DataError(f"{name} must have numbers as mean, var and count: {error}") from error
        shape = mean.shape if shape is None else shape
        if mean.shape != shape or var.shape != shape:
            raise DataError(
                f"{name} have shapes {mean.shape} and {var.shape}, but this env needs {shape}. "
                "They belong to another env."
            )
        if not (np.isfinite([mean, var]).all() and (var >= 0).all() and 0 <= count < math.inf):
            raise DataError(f"{name} must be finite, with no negative var or count.")
        stats = cls()
        stats.mean, stats.var, stats.count = mean, var, count
        return stats

    def joined_with(self, moments: Moments) -> Moments:
        """Return these moments combined with others, by Chan's formula. Nothing changes."""
        mean, var, count = moments
        own_mean, own_var = arrays.like(self.mean, mean), arrays.like(self.var, mean)
        total = self.count + count
        new = count / total if count else 0.0
        delta = mean - own_mean
        return (
            own_mean + delta * new,
            (own_var + delta * delta * new) * (1 - new) + var * new,
            total,
        )

    def set(self, moments: Moments) -> None:
        """Replace the mean, variance and count."""
        self.mean, self.var, self.count = moments

    def update(self, batch: AnyArray) -> None:
        """Count each row of a batch."""
        batch = arrays.widen(arrays.as_array(batch))
        if tuple(batch.shape[1:]) != tuple(self.mean.shape) or not batch.ndim:
            raise DataError(
                f"Expected rows of shape {tuple(self.mean.shape)}, not {batch.shape[1:]}."
            )
        if not (
            arrays.all_finite(batch)
            and arrays.all_finite((joined := self.joined_with(batch_moments(batch)))[1])
        ):
            raise NonFiniteError("The batch is not finite. The statistics are unchanged.")
        self.set(joined)

    def merge(self, other: Unchecked) -> Self:
        """Add what another worker has seen, as if one had seen it all.

        Both began with the same start values, which are kept once.
        """
        theirs = RunningStats.copy_of(other, tuple(self.mean.shape))
        self.set(self.joined_with((theirs.mean, theirs.var, theirs.count)))
        if min(theirs.count, self.count - theirs.count) >= START_COUNT * (1 - 1e-6):
            start = RunningStats(theirs.mean.shape)
            mean, var, count = self.joined_with((start.mean, start.var, -START_COUNT))
            self.set((mean, np.maximum(var, 0), count))
        return self

    def __repr__(self) -> str:
        return f"RunningStats(mean={self.mean}, var={self.var}, count={self.count})"
