"""95% intervals of a mean, of a share, and of the difference between two paired shares."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Values: TypeAlias = Sequence[float] | NDArray[np.float64]

_Z = 1.959963984540054
_SMALL_T = (12.706205, 4.302653, 3.182446, 2.776445)  # Student's t, from one degree of freedom


def _student_t(freedom: int) -> float:
    """Return the 97.5% point, by Fisher's expansion where that is good to three decimals."""
    if freedom <= len(_SMALL_T):
        return _SMALL_T[freedom - 1]
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return _Z + sum(term / float(freedom**power) for power, term in enumerate(terms, 1))


def mean_interval(values: Values) -> list[float] | None:
    """Return Student's 95% interval of a mean, or `None` for fewer than two values."""
    if len(values) < 2:
        return None
    half = _student_t(len(values) - 1) * np.std(values, ddof=1) / math.sqrt(len(values))
    return [float(np.mean(values) - half), float(np.mean(values) + half)]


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
