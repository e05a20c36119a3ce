"""The narrow phase: where one part of the block touches the agent or a wall."""

import numpy as np

from envcore_pusht.engines.compiled.broadphase import add_pair, list_pairs, refit
from envcore_pusht.engines.compiled.layout import AGENT, FIRST_WALL, WALL_BOXES, WALL_ENDS
from envcore_pusht.engines.compiled.separation import Pair, farthest_corner, measure, nearest_edge
from envcore_pusht.engines.compiled.vectors import (
    TINY,
    Box,
    Vec,
    add,
    box_at,
    center,
    clamp,
    contains,
    cross,
    dot,
    lowest_bit,
    mix,
    neg,
    overlaps,
    perp,
    rotate,
    scale,
    sub,
    vec_at,
    widen,
)
from envcore_pusht.engines.jit import apart, inlined, inner
from envcore_pusht.engines.scene import MOST_CONTACTS
from envcore_pusht.engines.wide import Wide, where
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Record

# The outward normal of the edge that ends at each corner.
_EDGE_NORMALS = np.array([(-1.0, 0.0), (0.0, -1.0), (1.0, 0.0), (0.0, 1.0)])
OPEN_FLOOR = (8.0, 8.0, 503.0, 503.0)  # a pixel clear of the walls
_MARGIN = 1e-3  # pixels; far above any rounding, so that shortcuts change no result


@inlined
def recall(body: Record, part: int, memory: int, feature: int) -> tuple[bool, float]:
    """Return whether a pair touched one physics step ago, and its remembered impulse."""
    age, impulse = body.clock - body.touched_at[part, memory], 0.0
    for old in range(2):
        is_same = (age <= world.CONTACT_MEMORY) & (body.features[part, memory, old] == feature)
        impulse = where(is_same, body.impulses[part, memory, old], impulse)
    return age == 1, impulse


@inner
def _add_contact(
    scene: Record,
    body: Record,
    work: Record,
    part: int,
    obstacle: int,
    slot: int,
    feature: int,
    normal: Vec,
    on_obstacle: Vec,
    on_block: Vec,
) -> None:
    """Add a contact for the solver, starting from the impulse that it last had."""
    if work.contact_count == MOST_CONTACTS:
        return
    contact = work.contacts[work.contact_count]
    work.contact_count += 1
    is_agent = obstacle == AGENT
    origin = (scene.agent_x, scene.agent_y) if is_agent else (0.0, 0.0)
    memory = obstacle - AGENT
    contact.part, contact.obstacle, contact.slot, contact.feature = part, memory, slot, feature
    contact.normal_x, contact.normal_y = normal
    contact.origin_x, contact.origin_y = origin
    contact.obstacle_arm_x, contact.obstacle_arm_y = sub(on_obstacle, origin)
    contact.arm_x, contact.arm_y = sub(on_block, (body.x, body.y))
    contact.obstacle_vx = scene.agent_vx if is_agent else 0.0
    contact.obstacle_vy = scene.agent_vy if is_agent else 0.0
    contact.persists, contact.impulse = recall(body, part, memory, feature)


@inlined
def in_block_frame(scene: Record, body: Record, point: Vec) -> Vec:
    """Convert a point from world coordinates to the block's."""
    return rotate(sub(point, (scene.block_x, scene.block_y)), body.cos, -body.sin)


@inlined
def is_clear(box: Box, local: Vec, radius: float) -> Wide:
    """Return whether an agent, given in the block's frame, is surely too far to touch a part."""
    gap = sub(local, (clamp(local[0], box[0], box[2]), clamp(local[1], box[1], box[3])))
    return dot(gap, gap) > (radius + _MARGIN) * (radius + _MARGIN)


@inlined
def edge_faced(box: Box, local: Vec) -> Wide:
    """Return the first corner of the edge that a point lies squarely across from, or -1."""
    (x0, y0, x1, y1), (x, y) = box, local
    level = where(y < y0 - _MARGIN, 0, where(y > y1 + _MARGIN, 2, -1))
    upright = where(x < x0 - _MARGIN, 3, where(x > x1 + _MARGIN, 1, -1))
    upright = where((y0 + _MARGIN < y) & (y < y1 - _MARGIN), upright, -1)
    return where((x0 + _MARGIN < x) & (x < x1 - _MARGIN), level, upright)


@inlined
def edge_vertices(corner: int) -> tuple[int, int]:
    """Number the two ends of an edge as `separation` numbers vertices."""
    return 4 + (corner + 1 & 3), 4 + corner


@inner
def _facing_edge(body: Record, part: int, direction: Vec) -> int:
    """Return the first corner of the part's edge that faces most nearly in a direction."""
    corner = farthest_corner(body.corners[part], direction)
    before = rotate(vec_at(_EDGE_NORMALS, corner), body.cos, body.sin)
    after = rotate(vec_at(_EDGE_NORMALS, (corner + 1) & 3), body.cos, body.sin)
    return (corner + 3) & 3 if dot(direction, before) > dot(direction, after) else corner


@inner
def _level_with(start: Vec, end: Vec, point: Vec, normal: Vec) -> Vec:
    """Find the point of an edge that lies across from `point`, looking along the normal."""
    offset = cross(start, normal)
    inverse_span = 1.0 / (cross(end, normal) - offset + TINY)
    share = clamp((cross(point, normal) - offset) * inverse_span, 0.0, 1.0)
    return mix(start, 1.0 - share, end, share)


@apart
def _add_wall_contacts(
    scene: Record, body: Record, work: Record, part: int, wall: int, normal: Vec
) -> None:
    """Clip the wall and the part's facing edge against each other: up to two contacts."""
    ends = WALL_ENDS[wall - FIRST_WALL]
    first_end = 0 if cross(normal, sub(vec_at(ends, 1), vec_at(ends, 0))) > 0.0 else 1
    first_corner = _facing_edge(body, part, neg(normal))
    corners = body.corners[part]
    wall_a, wall_b = vec_at(ends, first_end), vec_at(ends, 1 - first_end)
    edge_a, edge_b = vec_at(corners, first_corner), vec_at(corners, (first_corner + 1) & 3)
    for slot in range(2):
        end, corner = first_end ^ slot, (first_corner + 1 - slot) & 3
        on_axis = _level_with(wall_a, wall_b, vec_at(corners, corner), normal)
        on_wall = add(scale(normal, world.WALL_RADIUS), on_axis)
        on_block = _level_with(edge_a, edge_b, vec_at(ends, end), normal)
        if dot(sub(on_block, on_wall), normal) <= 0.0:
            feature = 4 * end + corner
            _add_contact(scene, body, work, part, wall, slot, feature, normal, on_wall, on_block)


@inner
def _search(
    body: Record, work: Record, pair: Pair, part: int, box: Box, hint: int
) -> tuple[int, int]:
    axis = perp(sub(center(box), center(box_at(body.boxes, part))))
    return nearest_edge(pair, hint, axis, work.hulls)


@inner
def _touch_agent(
    scene: Record, body: Record, work: Record, part: int, local: Vec, hint: int
) -> int:
    """Add the contact of a part with the agent, if they touch. Return the next search's hint."""
    agent = (scene.agent_x, scene.agent_y)
    pair = (agent, agent, body.corners[part])
    corner = edge_faced(box_at(scene.parts, part), local)
    if corner >= 0:  # where every search would end
        first, second = edge_vertices(corner)
    else:
        first, second = _search(body, work, pair, part, box_at(body.boxes, AGENT), hint)
    distance, normal, middle, on_block = measure(pair, first, second)
    if distance <= scene.agent_radius:
        on_agent = add(middle, scale(normal, scene.agent_radius))
        _add_contact(scene, body, work, part, AGENT, 0, 0, normal, on_agent, on_block)
    return 8 * first + second


@apart
def _touch_wall(scene: Record, body: Record, work: Record, part: int, wall: int, hint: int) -> int:
    """Add the contacts of a part with a wall, if they touch. Return the next search's hint."""
    ends = WALL_ENDS[wall - FIRST_WALL]
    pair = (vec_at(ends, 0), vec_at(ends, 1), body.corners[part])
    first, second = _search(body, work, pair, part, box_at(WALL_BOXES, wall - FIRST_WALL), hint)
    distance, normal, _, _ = measure(pair, first, second)
    if distance <= world.WALL_RADIUS:
        _add_wall_contacts(scene, body, work, part, wall, normal)
    return 8 * first + second


@inlined
def extent_of(body: Record) -> Box:
    """Return the box round the whole block."""
    return body.extent[0], body.extent[1], body.extent[2], body.extent[3]


@inlined
def is_in_the_open(body: Record) -> bool:
    """Return whether the block is clear of every wall."""
    return contains(OPEN_FLOOR, extent_of(body))


@inlined
def find_contacts(scene: Record, body: Record, work: Record) -> None:
    """Fill `work.contacts` with all the contacts of this physics step, in Chipmunk's order."""
    work.contact_count = work.pair_count = 0
    local = in_block_frame(scene, body, (scene.agent_x, scene.agent_y))
    near = 0  # a bit for each part that the agent may touch
    for part in range(scene.part_count):
        reaches = overlaps(box_at(body.boxes, part), box_at(body.boxes, AGENT))
        near |= (reaches & ~is_clear(box_at(scene.parts, part), local, scene.agent_radius)) << part
    if refit(scene, body, work) or near & near - 1 or not is_in_the_open(body):
        list_pairs(scene, body, work)
    elif near:  # the usual case, which has no order to find
        add_pair(work, lowest_bit(near), AGENT, True)
    for index in range(work.pair_count):
        part, obstacle = widen(work.pairs[index, 0]), widen(work.pairs[index, 1])
        hint = widen(body.search_hints[part, obstacle - AGENT])
        if obstacle == AGENT:
            if near >> part & 1:
                hint = _touch_agent(scene, body, work, part, local, hint)
        elif overlaps(box_at(body.boxes, part), box_at(WALL_BOXES, obstacle - FIRST_WALL)):
            hint = _touch_wall(scene, body, work, part, obstacle, hint)
        if work.pairs[index, 2]:
            body.search_hints[part, obstacle - AGENT] = hint
