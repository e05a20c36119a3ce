"""95% intervals of a mean, of a share, and of the difference between two paired shares."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special  # `stats` has these too, but takes a second to import

Values: TypeAlias = Sequence[float] | NDArray[np.float64]

_Z = float(special.ndtri(0.975))
_FEWEST_FOR_SKEW = 5  # values; the skew of fewer is noise
_HAZEN = 8.5


def by_start(
    scores: NDArray[np.float64], seeds: Iterable[int], num_starts: int | None
) -> NDArray[np.float64]:
    """Average the scores of the seeds that have the same start, along the last axis."""
    if num_starts is None:
        return scores
    starts = np.array([int(seed) % num_starts for seed in seeds])
    _, firsts, counts = np.unique(np.sort(starts), return_index=True, return_counts=True)
    if len(counts) == len(starts):
        return scores
    in_order = scores[..., np.argsort(starts, kind="stable")]
    lowest, highest, total = (
        one.reduceat(in_order, firsts, axis=-1) for one in (np.minimum, np.maximum, np.add)
    )
    return np.where(lowest == highest, lowest, total / counts)  # equal scores stay equal


def mean_interval(values: Values, corrects_skew: bool = False) -> list[float] | None:
    """Return the 95% interval of a mean, or `None` if the values are all equal.

    Each end is the wider of Student's t and of Hall's (1992) t for skewed values. Student's alone
    covers the mean of Push-T's returns, or of a walker that seldom falls, far too rarely. Few
    values understate their skew; `corrects_skew` raises it by Hazen's factor.
    """
    if len(values) < 2 or np.ptp(values) == 0:
        return None
    count, mean = len(values), float(np.mean(values))
    largest = float(np.abs(np.subtract(values, mean)).max())
    scaled = np.subtract(values, mean) / largest  # so that cubes neither overflow nor vanish
    spread = float(scaled.std(ddof=1))
    skew = 0.0
    if count >= _FEWEST_FOR_SKEW:
        skew = float(np.mean(scaled**3) / scaled.std() ** 3)
        skew *= 1 + corrects_skew * _HAZEN / count
    half = float(special.stdtrit(count - 1, 0.975)) / math.sqrt(count)
    below = max(half, _undo_halls_transform(half, skew, count))
    above = max(half, -_undo_halls_transform(-half, skew, count))
    return [mean - below * spread * largest, mean + above * spread * largest]


def _undo_halls_transform(value: float, skew: float, count: int) -> float:
    """Find the error of a mean, in standard deviations, that Hall's cubic maps to this value."""
    shifted = value - skew / (6 * count)
    root = math.cbrt(1 + skew * shifted)
    return 3 * shifted / (root**2 + root + 1)  # 3 (root - 1) / skew, also where the skew is 0


def share_interval(values: Values) -> list[float]:
    """Return Wilson's 95% interval of a share. It lies in [0, 1], and is never a single point."""
    count, hits = len(values), float(np.sum(values))
    half = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return [
        min(max((hits + _Z**2 / 2 + side) / (count + _Z**2), 0.0), 1.0) for side in (-half, half)
    ]


def paired_share_interval(differences: Values) -> list[float]:
    """Return Bonett and Price's 95% interval for paired differences between -1 and 1.

    It is the normal interval, after one imagined gain and one imagined loss have been added.
    """
    padded = np.append(differences, [1.0, -1.0])
    half = _Z * padded.std() / math.sqrt(len(padded))
    return [max(float(padded.mean() - half), -1.0), min(float(padded.mean() + half), 1.0)]
