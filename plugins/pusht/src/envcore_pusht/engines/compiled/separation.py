"""How far a segment is from one part of the block, or how deep inside it (GJK, then EPA).

The agent's centre counts as a segment of length zero. A simpler test would give the same answer
to within rounding, but a squeeze against a wall magnifies rounding until episodes part, so this
takes Chipmunk's steps in Chipmunk's order.

A *vertex* is a point of the Minkowski difference, numbered `4 * end + corner`.
"""

import math
from typing import TypeAlias

from envcore_pusht.engines.compiled.layout import MOST_SEARCH_STEPS
from envcore_pusht.engines.compiled.vectors import (
    TINY,
    Vec,
    clamp,
    dot,
    mix,
    neg,
    perp,
    scale,
    sub,
    vec_at,
    widen,
)
from envcore_pusht.engines.jit import apart, inlined, inner
from envcore_pusht.engines.wide import Wide, sqrt, where
from envcore_pusht.task.array_types import Array

Pair: TypeAlias = tuple[Vec, Vec, Array]  # the segment's ends, and the part's corners
ORIGIN = (0.0, 0.0)


@inner
def farthest_corner(corners: Array, direction: Vec) -> int:
    """Find the corner that lies farthest in a direction."""
    best, best_reach = 0, -math.inf
    for corner in range(4):
        reach = dot(vec_at(corners, corner), direction)
        if reach > best_reach:
            best, best_reach = corner, reach
    return best


@inlined
def _farthest_vertex(pair: Pair, direction: Vec) -> int:
    end = 0 if dot(pair[0], neg(direction)) > dot(pair[1], neg(direction)) else 1
    return 4 * end + farthest_corner(pair[2], direction)


@inlined
def _end(pair: Pair, vertex: int) -> Vec:
    return pair[0] if vertex < 4 else pair[1]


@inlined
def _point(pair: Pair, vertex: int) -> Vec:
    return sub(vec_at(pair[2], vertex & 3), _end(pair, vertex))


@inner
def _is_beyond(a: Vec, b: Vec, point: Vec) -> bool:
    return (b[1] - a[1]) * (a[0] + b[0] - 2 * point[0]) > (b[0] - a[0]) * (
        a[1] + b[1] - 2 * point[1]
    )


@inlined
def _nearest_place(a: Vec, b: Vec) -> Wide:
    """Where an edge is nearest to the origin, from -1 at `a` to 1 at `b`."""
    along = sub(b, a)
    length_squared = dot(along, along)
    place = -clamp(dot(along, (a[0] + b[0], a[1] + b[1])) / length_squared, -1.0, 1.0)
    return where(length_squared == 0.0, 0.0, place)


@inlined
def at_place(a: Vec, b: Vec, place: float) -> Vec:
    """Return the point of an edge at `place`, from -1 at `a` to 1 at `b`."""
    return mix(a, 0.5 - 0.5 * place, b, 0.5 + 0.5 * place)


@inner
def _distance_squared(a: Vec, b: Vec) -> float:
    nearest = at_place(a, b, _nearest_place(a, b))
    return dot(nearest, nearest)


@apart
def _shallowest_edge(pair: Pair, hulls: Array) -> tuple[int, int]:
    """Grow the triangle in `hulls[0]`, which holds the origin, to the nearest true edge."""
    hull, grown, count, steps = hulls[0], hulls[1], 3, 1
    while True:
        nearest, least = 0, math.inf
        for index in range(count):
            previous = (index + count - 1) % count
            distance = _distance_squared(_point(pair, hull[previous]), _point(pair, hull[index]))
            if distance < least:
                nearest, least = previous, distance
        first, second = widen(hull[nearest]), widen(hull[(nearest + 1) % count])
        a, b = _point(pair, first), _point(pair, second)
        new = _farthest_vertex(pair, perp(sub(b, a)))
        is_known = (new == first) | (new == second)
        if is_known or not _is_beyond(a, b, _point(pair, new)) or steps >= MOST_SEARCH_STEPS:
            return first, second
        grown[0], kept = new, 1
        for offset in range(1, count + 1):
            vertex = hull[(nearest + offset) % count]
            following = hull[(nearest + offset + 1) % count] if offset < count else new
            before, after = _point(pair, grown[kept - 1]), _point(pair, following)
            if _is_beyond(before, after, _point(pair, vertex)):
                grown[kept] = vertex
                kept += 1
        hull, grown, count, steps = grown, hull, kept, steps + 1


@apart
def nearest_edge(pair: Pair, hint: int, axis: Vec, hulls: Array) -> tuple[int, int]:
    """Find the edge of the Minkowski difference that is nearest to the origin.

    The search starts from the edge `hint` (`8 * first + second`) or, if that is 0, along `axis`.
    """
    if hint:
        first, second = hint >> 3, hint & 7
    else:
        first, second = _farthest_vertex(pair, axis), _farthest_vertex(pair, neg(axis))
    for _ in range(MOST_SEARCH_STEPS):
        a, b = _point(pair, first), _point(pair, second)
        if _is_beyond(b, a, ORIGIN):
            first, second, a, b = second, first, b, a
        place = _nearest_place(a, b)
        direction = perp(sub(b, a)) if -1.0 < place < 1.0 else neg(at_place(a, b, place))
        new = _farthest_vertex(pair, direction)
        point = _point(pair, new)
        if _is_beyond(point, a, ORIGIN) and _is_beyond(b, point, ORIGIN):
            hulls[0, 0], hulls[0, 1], hulls[0, 2] = first, new, second
            return _shallowest_edge(pair, hulls)
        if dot(point, direction) <= max(dot(a, direction), dot(b, direction)):
            break
        if _distance_squared(a, point) < _distance_squared(point, b):
            second = new
        else:
            first = new
    return first, second


@inlined
def across_edge(a: Vec, b: Vec) -> tuple[float, Vec, Vec]:
    """Return an edge's nearest place to the origin, the point there, and the edge's normal."""
    place, normal = _nearest_place(a, b), neg(perp(sub(b, a)))
    return place, at_place(a, b, place), scale(normal, 1.0 / (sqrt(dot(normal, normal)) + TINY))


@inlined
def measure(pair: Pair, first: int, second: int) -> tuple[float, Vec, Vec, Vec]:
    """Return the signed distance, the normal, and the segment's and the part's nearest points."""
    a, b = _point(pair, first), _point(pair, second)
    place, gap, normal = across_edge(a, b)
    distance = dot(normal, gap)
    if distance > 0.0 and not -1.0 < place < 1.0:  # nearest at a corner
        distance = math.sqrt(dot(gap, gap))
        normal = scale(gap, 1.0 / (distance + TINY))
    on_segment = at_place(_end(pair, first), _end(pair, second), place)
    on_part = at_place(vec_at(pair[2], first & 3), vec_at(pair[2], second & 3), place)
    return distance, normal, on_segment, on_part
