"""The exact share of the goal that the block covers.

In the goal's frame the goal is a few upright boxes. The area of a polygon inside such a box is the
sum, over its edges, of the signed area under the edge once that is clamped to the box.
"""

import math

import numpy as np

from envcore_pusht.engines.compiled.layout import MOST_EDGES
from envcore_pusht.engines.compiled.vectors import (
    Box,
    add,
    box_at,
    clamp,
    greatest,
    least,
    rotate,
    scale,
)
from envcore_pusht.engines.jit import apart, inlined
from envcore_pusht.engines.wide import WIDTH, Wide, load, store, where
from envcore_pusht.task.array_types import Record
from envcore_pusht.task.shapes import OUTLINE_SIZES, OUTLINES

_ROUNDING = 1e-13  # edges that cancel leave about this much; shapes that are apart score 0


# Each shape's edges: the x and y of their starts, and of their ends.
_EDGES = np.zeros((len(OUTLINES), 4, MOST_EDGES))
for _edges, _outline, _size in zip(_EDGES, OUTLINES, OUTLINE_SIZES, strict=True):
    _edges[:, :_size] = np.vstack([np.roll(_outline[:_size].T, 1, axis=1), _outline[:_size].T])


@inlined
def _mean_height(y0: Wide, y1: Wide, ceiling: float) -> Wide:
    """The mean of a height that runs evenly from `y0` to `y1`, clamped to [0, ceiling]."""
    low, high = least(y1, y0), greatest(y1, y0)
    inside_low, inside_high = clamp(low, 0.0, ceiling), clamp(high, 0.0, ceiling)
    inside = 0.5 * (inside_low + inside_high) * (inside_high - inside_low)
    mean = (inside + ceiling * (high - inside_high)) / (high - low)
    return where(inside_low == inside_high, inside_low, mean)


@inlined
def _area_under(a: tuple[Wide, Wide], b: tuple[Wide, Wide], box: Box) -> Wide:
    """Compute the signed area under each edge from `a` to `b`, within a box."""
    x0, x1 = clamp(a[0], box[0], box[2]), clamp(b[0], box[0], box[2])
    slope = (b[1] - a[1]) / (b[0] - a[0])
    y0, y1 = a[1] + slope * (x0 - a[0]), a[1] + slope * (x1 - a[0])
    return where(x0 == x1, 0.0, (x0 - x1) * _mean_height(y0 - box[1], y1 - box[1], box[3] - box[1]))


@apart
def coverage(scene: Record, body: Record, work: Record) -> float:
    """Compute the share of the goal that the block covers."""
    turn, edges = work.goal_turn, _EDGES[scene.block_shape]
    if turn[0] != scene.goal[2]:
        turn[0], turn[1], turn[2] = scene.goal[2], math.cos(scene.goal[2]), math.sin(scene.goal[2])
    offset = (scene.block_x - scene.goal[0], scene.block_y - scene.goal[1])
    origin = rotate(offset, turn[1], -turn[2])
    cos, sin = rotate((body.cos, body.sin), turn[1], -turn[2])
    for first in range(0, OUTLINE_SIZES[scene.block_shape], WIDTH):
        start = load(edges[0], first), load(edges[1], first)
        end = load(edges[2], first), load(edges[3], first)
        start = add(origin, rotate(scale(start, scene.block_scale), cos, sin))
        end = add(origin, rotate(scale(end, scene.block_scale), cos, sin))
        for part in range(scene.part_count):
            store(work.areas[part], first, _area_under(start, end, box_at(scene.parts, part)))
    total = 0.0
    for edge in range(OUTLINE_SIZES[scene.block_shape]):
        for part in range(scene.part_count):
            total += work.areas[part, edge]
    share: float = total / scene.area
    return min(share, 1.0) if share > _ROUNDING else 0.0
