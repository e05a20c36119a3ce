"""The order in which contacts are found, and so solved.

Ten solver iterations do not converge in a squeeze, so the order decides where the block goes. In
pymunk 6 it falls out of Chipmunk's bounding-box tree. For a few moving shapes, that comes to:

- Each has a padded box. One that leaves its box gets a new box and a new place in `order`.
- Shapes are visited in `order`. One that just moved meets the walls, then the shapes before it,
  the nearest branch first.
- A meeting is remembered by the later shape, which repeats its meetings newest first until either
  partner moves.

`order` lists the tree's leaves from left to right. `depths[i]` ranks the node that joins leaf i to
leaf i + 1: the least is the root.
"""

from envcore_pusht.engines.compiled.layout import AGENT, FIRST_WALL, MOVERS, WALL_BOXES
from envcore_pusht.engines.compiled.vectors import (
    Box,
    Vec,
    area,
    box_at,
    contains,
    greatest,
    least,
    merge,
    overlaps,
    set_box,
    widen,
)
from envcore_pusht.engines.jit import apart, inlined, inner
from envcore_pusht.task.array_types import Record

_WALL_ORDER = (3, 2, 1, 0)  # left to right in the tree of static shapes
# Share of a box's size, and seconds of its motion. Chipmunk's is a float32, and that decides at
# which physics step a block at a steady speed leaves its box.
_PADDING = 0.10000000149011612


@inlined
def padded(box: Box, velocity: Vec) -> Box:
    """Enlarge a box by a share of its size, and further in the direction of its motion."""
    x0, y0, x1, y1 = box
    pad_x, pad_y = (x1 - x0) * _PADDING, (y1 - y0) * _PADDING
    ahead_x, ahead_y = velocity[0] * _PADDING, velocity[1] * _PADDING
    return (
        x0 + least(-pad_x, ahead_x),
        y0 + least(-pad_y, ahead_y),
        x1 + greatest(pad_x, ahead_x),
        y1 + greatest(pad_y, ahead_y),
    )


@inner
def _pad(body: Record, shape: int, velocity: Vec) -> None:
    set_box(body.padded_boxes, shape, padded(box_at(body.boxes, shape), velocity))


@inner
def _remoteness(a: Box, b: Box) -> float:
    """Measure how far apart the middles of two boxes are, as Chipmunk does to break ties."""
    return abs(a[0] + a[2] - b[0] - b[2]) + abs(a[1] + a[3] - b[1] - b[3])


@inner
def _box_round(body: Record, start: int, stop: int) -> Box:
    """Return the box round the leaves from `start` to `stop`."""
    box = box_at(body.padded_boxes, body.order[start])
    for place in range(start + 1, stop):
        box = merge(box, box_at(body.padded_boxes, body.order[place]))
    return box


@apart
def _insert(body: Record, shape: int, count: int) -> None:
    """Add a shape to a tree of `count` leaves, taking at each node the side with smaller boxes."""
    own, start, stop, depth = box_at(body.padded_boxes, shape), 0, count, 0
    while stop - start > 1:
        node = start
        for other in range(start + 1, stop - 1):
            node = other if body.depths[other] < body.depths[node] else node
        a, b = _box_round(body, start, node + 1), _box_round(body, node + 1, stop)
        with_a, with_b = area(b) + area(merge(a, own)), area(a) + area(merge(b, own))
        if with_a == with_b:
            with_a, with_b = _remoteness(a, own), _remoteness(b, own)
        start, stop = (node + 1, stop) if with_b < with_a else (start, node + 1)
        depth = body.depths[node] + 1
    for place in range(count, start, -1):
        body.order[place], body.depths[place] = body.order[place - 1], body.depths[place - 1]
    body.order[start], body.depths[start] = shape, depth


@inner
def _remove(body: Record, shape: int, count: int) -> None:
    """Take a leaf out, with the deeper of the two nodes beside it, which is its parent."""
    found = 0
    for place in range(count):
        found = place if body.order[place] == shape else found
    if 0 < found < count - 1:
        body.depths[found - 1] = min(body.depths[found - 1], body.depths[found])
    for place in range(found, count - 1):
        body.order[place], body.depths[place] = body.order[place + 1], body.depths[place + 1]


@inner
def _forget(body: Record, shape: int) -> None:
    """Drop every remembered meeting of a shape."""
    body.partner_count[shape] = 0
    for other in range(MOVERS):
        kept = 0
        for index in range(body.partner_count[other]):
            if body.partners[other, index] != shape:
                body.partners[other, kept] = body.partners[other, index]
                kept += 1
        body.partner_count[other] = kept


@inner
def _remember(body: Record, shape: int, partner: int) -> None:
    """Record that a shape has met a partner."""
    body.partners[shape, body.partner_count[shape]] = partner
    body.partner_count[shape] += 1
    body.search_hints[min(shape, partner), max(shape, partner) - AGENT] = 0


@inner
def _may_touch(body: Record, shape: int, other: int) -> bool:
    return (shape == AGENT) != (other == AGENT) and overlaps(
        box_at(body.padded_boxes, shape), box_at(body.padded_boxes, other)
    )


@inner
def add_pair(work: Record, part: int, obstacle: int, has_met: bool) -> None:
    """List a part and an obstacle that may touch. `has_met` says that they met before."""
    pair = work.pairs[work.pair_count]
    pair[0], pair[1], pair[2] = part, obstacle, has_met
    work.pair_count += 1


@apart
def _meet_afresh(body: Record, work: Record, place: int, count: int) -> None:
    """List the pairs of a shape that has just moved in the tree, in Chipmunk's order."""
    shape = widen(body.order[place])
    if shape != AGENT:
        for wall in _WALL_ORDER:
            if overlaps(box_at(body.padded_boxes, shape), box_at(WALL_BOXES, wall)):
                _remember(body, shape, FIRST_WALL + wall)
                add_pair(work, shape, FIRST_WALL + wall, False)
    for later in range(place + 1, count):
        if _may_touch(body, shape, widen(body.order[later])):
            _remember(body, widen(body.order[later]), shape)
    start = place
    while start:  # up the tree: each branch to the left, from its own left
        start, stop = start - 1, start
        while start and body.depths[start - 1] > body.depths[stop - 1]:
            start -= 1
        for earlier in range(start, stop):
            other = widen(body.order[earlier])
            if _may_touch(body, shape, other):
                if not work.moved[other]:
                    _remember(body, shape, other)
                add_pair(work, min(shape, other), AGENT, False)


@inner
def start_broadphase(scene: Record, body: Record, work: Record) -> None:
    """Build the tree by adding the agent, then each part, from the boxes in `body.boxes`."""
    for shape in range(MOVERS):
        body.partner_count[shape] = work.moved[shape] = 0
    _pad(body, AGENT, (0.0, 0.0))
    body.order[0] = AGENT
    for part in range(scene.part_count):
        _pad(body, part, (0.0, 0.0))
        _insert(body, part, part + 1)
        for place in range(part + 2):
            if body.order[place] == part:
                work.pair_count = 0
                _meet_afresh(body, work, place, part + 2)


@apart
def _reinsert(scene: Record, body: Record, shape: int) -> None:
    _remove(body, shape, scene.part_count + 1)
    _insert(body, shape, scene.part_count)
    _forget(body, shape)


@inlined
def refit(scene: Record, body: Record, work: Record) -> bool:
    """Move each shape that has left its padded box. Returns whether any has."""
    has_any = False
    for index in range(scene.part_count + 1):
        shape = index if index < scene.part_count else AGENT
        moved = not contains(box_at(body.padded_boxes, shape), box_at(body.boxes, shape))
        work.moved[shape] = moved
        if moved:
            velocity = (scene.agent_vx, scene.agent_vy) if shape == AGENT else (body.vx, body.vy)
            _pad(body, shape, velocity)
            _reinsert(scene, body, shape)
            has_any = True
    return has_any


@apart
def list_pairs(scene: Record, body: Record, work: Record) -> None:
    """List the pairs that may touch, in the order in which they are solved. Call `refit` first."""
    count, work.pair_count = scene.part_count + 1, 0
    for place in range(count):
        shape = widen(body.order[place])
        if work.moved[shape]:
            _meet_afresh(body, work, place, count)
            continue
        for index in range(body.partner_count[shape] - 1, -1, -1):
            partner = widen(body.partners[shape, index])
            add_pair(work, min(shape, partner), max(shape, partner), True)


@inlined
def refit_agent(scene: Record, body: Record, work: Record, padded_box: Box) -> None:
    """Do `refit` and `list_pairs`, for an agent that alone has left its box and has a new one."""
    for shape in range(MOVERS):
        work.moved[shape] = shape == AGENT
    set_box(body.padded_boxes, AGENT, padded_box)
    _reinsert(scene, body, AGENT)
    list_pairs(scene, body, work)
