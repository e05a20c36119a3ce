"""Points and boxes as tuples, which Numba keeps in registers. Their numbers may be `Wide`."""

from typing import TypeAlias

import numpy as np

from envcore_pusht.engines.jit import inlined
from envcore_pusht.engines.wide import WIDTH, Wide, load, trailing_zeros, where
from envcore_pusht.task.array_types import Array

Vec: TypeAlias = tuple[float, float]
Box: TypeAlias = tuple[float, float, float, float]  # least x, least y, greatest x, greatest y

TINY = 2.2250738585072014e-308  # Chipmunk adds it to divisors


@inlined
def add(a: Vec, b: Vec) -> Vec:
    """Return a + b."""
    return a[0] + b[0], a[1] + b[1]


@inlined
def sub(a: Vec, b: Vec) -> Vec:
    """Return a - b."""
    return a[0] - b[0], a[1] - b[1]


@inlined
def neg(a: Vec) -> Vec:
    """Return -a."""
    return -a[0], -a[1]


@inlined
def scale(a: Vec, factor: float) -> Vec:
    """Multiply a vector by a number."""
    return a[0] * factor, a[1] * factor


@inlined
def dot(a: Vec, b: Vec) -> float:
    """Return the dot product."""
    return a[0] * b[0] + a[1] * b[1]


@inlined
def cross(a: Vec, b: Vec) -> float:
    """Return the z component of the cross product."""
    return a[0] * b[1] - a[1] * b[0]


@inlined
def perp(a: Vec) -> Vec:
    """Turn a vector by a quarter turn."""
    return -a[1], a[0]


@inlined
def rotate(a: Vec, cos: float, sin: float) -> Vec:
    """Turn a vector by the angle that has this cosine and sine."""
    return a[0] * cos - a[1] * sin, a[0] * sin + a[1] * cos


@inlined
def mix(a: Vec, weight_a: float, b: Vec, weight_b: float) -> Vec:
    """Return the weighted sum of two vectors."""
    return add(scale(a, weight_a), scale(b, weight_b))


@inlined
def least(a: Wide, b: Wide) -> Wide:
    """Return the smaller number, in each lane."""
    return where(a < b, a, b)


@inlined
def greatest(a: Wide, b: Wide) -> Wide:
    """Return the larger number, in each lane."""
    return where(a > b, a, b)


@inlined
def clamp(value: Wide, low: Wide, high: Wide) -> Wide:
    """Keep a number between two bounds, in each lane."""
    return least(greatest(value, low), high)


@inlined
def vec_at(table: Array, row: int) -> Vec:
    """Read a row of a table as a vector."""
    return table[row, 0], table[row, 1]


@inlined
def set_vec(table: Array, row: int, a: Vec) -> None:
    """Write a vector to a row of a table."""
    table[row, 0], table[row, 1] = a


@inlined
def box_at(table: Array, row: int) -> Box:
    """Read a row of a table as a box."""
    return table[row, 0], table[row, 1], table[row, 2], table[row, 3]


@inlined
def set_box(table: Array, row: int, box: Box) -> None:
    """Write a box to a row of a table."""
    table[row, 0], table[row, 1], table[row, 2], table[row, 3] = box


@inlined
def overlaps(a: Box, b: Box) -> bool:
    """Return whether two boxes overlap or touch."""
    return (a[0] <= b[2]) & (b[0] <= a[2]) & (a[1] <= b[3]) & (b[1] <= a[3])


@inlined
def contains(outer: Box, box: Box) -> bool:
    """Return whether a box lies wholly inside `outer`."""
    return (outer[0] <= box[0]) & (outer[1] <= box[1]) & (outer[2] >= box[2]) & (outer[3] >= box[3])


@inlined
def merge(a: Box, b: Box) -> Box:
    """Return the smallest box round two boxes."""
    return least(b[0], a[0]), least(b[1], a[1]), greatest(b[2], a[2]), greatest(b[3], a[3])


@inlined
def area(box: Box) -> float:
    """Return the area of a box."""
    return (box[2] - box[0]) * (box[3] - box[1])


@inlined
def center(box: Box) -> Vec:
    """Return the middle of a box."""
    return mix((box[0], box[1]), 0.5, (box[2], box[3]), 0.5)


@inlined
def widen(small: int) -> int:
    """Convert to int64. Numba's `int` keeps a narrow type, for which callees compile again."""
    return int(np.int64(small))


@inlined
def corner_of(box: Box, corner: int) -> Vec:
    """Return a corner of a box, numbered in Chipmunk's order."""
    return where(corner + 1 & 2 != 0, box[2], box[0]), where(corner & 2 != 0, box[3], box[1])


@inlined
def lowest_bit(bits: int) -> int:
    """The place of the lowest bit that is set."""
    place: int = trailing_zeros(bits)
    return place


@inlined
def wide_vec(table: Array, row: int) -> tuple[Wide, Wide]:
    """Load a vector for every lane, from two rows of a table with a column per lane."""
    return load(table, row * WIDTH), load(table, (row + 1) * WIDTH)
