"""The order in which contacts are found, and so solved.

Ten solver iterations do not converge in a squeeze, so the order decides where the block goes. In
pymunk 6 it falls out of Chipmunk's bounding-box tree. With three moving shapes, that comes to this:

- Each has a padded box. One that leaves its box gets a new box and a new place in `order`.
- Shapes are visited in `order`. One that just moved meets the walls, then the shapes before it.
- A meeting is remembered by the later shape, which repeats its meetings newest first until either
  partner moves.
"""

from envcore_pusht.engines.compiled.contacts import collide
from envcore_pusht.engines.compiled.layout import AGENT, BAR, FIRST_WALL, MOVERS, STEM, WALL_BOXES
from envcore_pusht.engines.compiled.vectors import (
    Box,
    Vec,
    area,
    box_at,
    contains,
    merge,
    overlaps,
    set_box,
    widen,
)
from envcore_pusht.engines.jit import inlined, inner
from envcore_pusht.task.array_types import Record

_WALL_ORDER = (3, 2, 1, 0)  # left to right in the tree of static shapes
_PADDING = 0.1  # share of a box's size, and seconds of its motion


@inner
def _pad(body: Record, shape: int, velocity: Vec) -> None:
    x0, y0, x1, y1 = box_at(body.boxes, shape)
    pad_x, pad_y = (x1 - x0) * _PADDING, (y1 - y0) * _PADDING
    ahead_x, ahead_y = velocity[0] * _PADDING, velocity[1] * _PADDING
    padded = (
        x0 + min(-pad_x, ahead_x),
        y0 + min(-pad_y, ahead_y),
        x1 + max(pad_x, ahead_x),
        y1 + max(pad_y, ahead_y),
    )
    set_box(body.padded_boxes, shape, padded)


@inner
def _remoteness(a: Box, b: Box) -> float:
    return abs(a[0] + a[2] - b[0] - b[2]) + abs(a[1] + a[3] - b[1] - b[3])


@inner
def _reorder(body: Record, shape: int) -> None:
    """Put a shape just before whichever of the others makes the smaller box with it."""
    order = body.order
    first = order[1] if order[0] == shape else order[0]
    last = order[1] if order[2] == shape else order[2]
    own = box_at(body.padded_boxes, shape)
    a, b = box_at(body.padded_boxes, first), box_at(body.padded_boxes, last)
    with_first, with_last = area(b) + area(merge(a, own)), area(a) + area(merge(b, own))
    if with_first == with_last:
        with_first, with_last = _remoteness(a, own), _remoteness(b, own)
    if with_last < with_first:
        order[0], order[1], order[2] = first, shape, last
    else:
        order[0], order[1], order[2] = shape, first, last


@inner
def _forget(body: Record, shape: int) -> None:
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
    body.partners[shape, body.partner_count[shape]] = partner
    body.partner_count[shape] += 1
    body.search_hints[min(shape, partner), max(shape, partner) - AGENT] = 0


@inner
def _may_touch(body: Record, shape: int, other: int) -> bool:
    return (shape == AGENT) != (other == AGENT) and overlaps(
        box_at(body.padded_boxes, shape), box_at(body.padded_boxes, other)
    )


@inner
def _meet_afresh(scene: Record, body: Record, work: Record, place: int) -> None:
    shape = widen(body.order[place])
    if shape != AGENT:
        for wall in _WALL_ORDER:
            if overlaps(box_at(body.padded_boxes, shape), box_at(WALL_BOXES, wall)):
                _remember(body, shape, FIRST_WALL + wall)
                collide(scene, body, work, shape, FIRST_WALL + wall, 0)
    for other_place in range(MOVERS):
        other = widen(body.order[other_place])
        if not _may_touch(body, shape, other):
            continue
        if other_place > place:
            _remember(body, other, shape)
        else:
            if not work.moved[other]:
                _remember(body, shape, other)
            collide(scene, body, work, min(shape, other), AGENT, 0)


@inner
def start_broadphase(body: Record) -> None:
    """The state after adding agent, bar and stem. `body.boxes` must hold their home positions."""
    for shape in range(MOVERS):
        _pad(body, shape, (0.0, 0.0))
        body.partner_count[shape] = 0
    body.order[0], body.order[1], body.order[2] = BAR, AGENT, STEM
    _reorder(body, STEM)
    # At home the agent overlaps the stem alone, and the stem has just been put before it.
    _remember(body, AGENT, STEM)


@inner
def _reinsert(scene: Record, body: Record, shape: int) -> None:
    _pad(body, shape, (scene.agent_vx, scene.agent_vy) if shape == AGENT else (body.vx, body.vy))
    _reorder(body, shape)
    _forget(body, shape)


@inlined
def find_contacts(scene: Record, body: Record, work: Record) -> None:
    work.contact_count = 0
    for shape in range(MOVERS):
        moved = not contains(box_at(body.padded_boxes, shape), box_at(body.boxes, shape))
        work.moved[shape] = moved
        if moved:
            _reinsert(scene, body, shape)
    for place in range(MOVERS):
        shape = widen(body.order[place])
        if work.moved[shape]:
            _meet_afresh(scene, body, work, place)
            continue
        for index in range(body.partner_count[shape] - 1, -1, -1):
            partner = widen(body.partners[shape, index])
            part, obstacle = min(shape, partner), max(shape, partner)
            hint = widen(body.search_hints[part, obstacle - AGENT])
            body.search_hints[part, obstacle - AGENT] = collide(
                scene, body, work, part, obstacle, hint
            )
