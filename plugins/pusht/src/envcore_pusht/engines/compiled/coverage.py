"""The exact share of the goal that the block covers.

In the goal's frame the goal is a few upright boxes. The area of a polygon inside such a box is the
sum, over its edges, of the signed area under the edge once that is clamped to the box.
"""

import math

from envcore_pusht.engines.compiled.vectors import (
    Box,
    Vec,
    add,
    box_at,
    clamp,
    rotate,
    scale,
    vec_at,
)
from envcore_pusht.engines.jit import inner
from envcore_pusht.task.array_types import Record
from envcore_pusht.task.shapes import OUTLINE_SIZES, OUTLINES

_ROUNDING = 1e-13  # edges that cancel leave about this much; shapes that are apart score 0


@inner
def _mean_height(y0: float, y1: float, ceiling: float) -> float:
    """The mean of a height that runs evenly from `y0` to `y1`, clamped to [0, ceiling]."""
    low, high = min(y0, y1), max(y0, y1)
    inside_low, inside_high = clamp(low, 0.0, ceiling), clamp(high, 0.0, ceiling)
    if inside_low == inside_high:
        return inside_low
    inside = 0.5 * (inside_low + inside_high) * (inside_high - inside_low)
    return (inside + ceiling * (high - inside_high)) / (high - low)


@inner
def _area_under(a: Vec, b: Vec, box: Box) -> float:
    x0, x1 = clamp(a[0], box[0], box[2]), clamp(b[0], box[0], box[2])
    if x0 == x1:
        return 0.0
    slope = (b[1] - a[1]) / (b[0] - a[0])
    y0, y1 = a[1] + slope * (x0 - a[0]), a[1] + slope * (x1 - a[0])
    return (x0 - x1) * _mean_height(y0 - box[1], y1 - box[1], box[3] - box[1])


@inner
def coverage(scene: Record, body: Record) -> float:
    goal_cos, goal_sin = math.cos(scene.goal[2]), math.sin(scene.goal[2])
    offset = (scene.block_x - scene.goal[0], scene.block_y - scene.goal[1])
    origin = rotate(offset, goal_cos, -goal_sin)
    cos, sin = rotate((body.cos, body.sin), goal_cos, -goal_sin)
    total = 0.0
    outline, size = OUTLINES[scene.block_shape], OUTLINE_SIZES[scene.block_shape]
    start = add(origin, rotate(scale(vec_at(outline, size - 1), scene.block_scale), cos, sin))
    for corner in range(size):
        end = add(origin, rotate(scale(vec_at(outline, corner), scene.block_scale), cos, sin))
        for part in range(scene.part_count):
            total += _area_under(start, end, box_at(scene.parts, part))
        start = end
    share: float = total / scene.area
    return min(share, 1.0) if share > _ROUNDING else 0.0
