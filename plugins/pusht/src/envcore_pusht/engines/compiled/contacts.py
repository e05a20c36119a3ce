"""The narrow phase: where one part of the block touches the agent or a wall."""

import numpy as np

from envcore_pusht.engines.compiled.layout import (
    AGENT,
    FIRST_WALL,
    WALL_BOXES,
    WALL_ENDS,
)
from envcore_pusht.engines.compiled.separation import Pair, farthest_corner, measure, nearest_edge
from envcore_pusht.engines.compiled.vectors import (
    TINY,
    Box,
    Vec,
    add,
    box_at,
    center,
    clamp,
    cross,
    dot,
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
from envcore_pusht.engines.jit import inlined, inner
from envcore_pusht.engines.scene import MOST_CONTACTS
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Record

# The outward normal of the edge that ends at each corner.
_EDGE_NORMALS = np.array([(-1.0, 0.0), (0.0, -1.0), (1.0, 0.0), (0.0, 1.0)])
_MARGIN = 1e-3  # pixels; far above any rounding, so that shortcuts change no result


@inlined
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
    """A contact between the same features as a recent one inherits its impulse."""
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
    age = body.clock - body.touched_at[part, memory]
    contact.persists = age == 1
    contact.impulse = 0.0
    if age <= world.CONTACT_MEMORY:
        for old in range(2):
            if body.features[part, memory, old] == feature:
                contact.impulse = body.impulses[part, memory, old]


@inlined
def in_block_frame(scene: Record, body: Record, point: Vec) -> Vec:
    return rotate(sub(point, (scene.block_x, scene.block_y)), body.cos, -body.sin)


@inlined
def _gap(scene: Record, part: int, local: Vec) -> Vec:
    """From the nearest point of a part to a point in the block's frame."""
    x0, y0, x1, y1 = box_at(scene.parts, part)
    return local[0] - clamp(local[0], x0, x1), local[1] - clamp(local[1], y0, y1)


@inlined
def agent_is_clear(scene: Record, part: int, local: Vec) -> bool:
    gap = _gap(scene, part, local)
    reach: float = scene.agent_radius + _MARGIN
    return dot(gap, gap) > reach * reach


@inlined
def _edge_faced(scene: Record, part: int, local: Vec) -> int:
    """The first corner of the edge that a point plainly lies across from, or -1."""
    (x0, y0, x1, y1), (x, y) = box_at(scene.parts, part), local
    if x0 + _MARGIN < x < x1 - _MARGIN:
        return 0 if y < y0 - _MARGIN else 2 if y > y1 + _MARGIN else -1
    if y0 + _MARGIN < y < y1 - _MARGIN:
        return 3 if x < x0 - _MARGIN else 1 if x > x1 + _MARGIN else -1
    return -1


@inner
def _facing_edge(body: Record, part: int, direction: Vec) -> int:
    """The first corner of the part's edge that faces most nearly in a direction."""
    corner = farthest_corner(body.corners[part], direction)
    before = rotate(vec_at(_EDGE_NORMALS, corner), body.cos, body.sin)
    after = rotate(vec_at(_EDGE_NORMALS, (corner + 1) & 3), body.cos, body.sin)
    return (corner + 3) & 3 if dot(direction, before) > dot(direction, after) else corner


@inner
def _level_with(start: Vec, end: Vec, point: Vec, normal: Vec) -> Vec:
    """The point of an edge that lies across from `point`, looking along the normal."""
    offset = cross(start, normal)
    inverse_span = 1.0 / (cross(end, normal) - offset + TINY)
    share = clamp((cross(point, normal) - offset) * inverse_span, 0.0, 1.0)
    return mix(start, 1.0 - share, end, share)


@inner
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
    agent = (scene.agent_x, scene.agent_y)
    pair = (agent, agent, body.corners[part])
    corner = _edge_faced(scene, part, local)
    if corner >= 0:  # where every search would end
        first, second = 4 + (corner + 1 & 3), 4 + corner
    else:
        first, second = _search(body, work, pair, part, box_at(body.boxes, AGENT), hint)
    distance, normal, middle, on_block = measure(pair, first, second)
    if distance <= scene.agent_radius:
        on_agent = add(middle, scale(normal, scene.agent_radius))
        _add_contact(scene, body, work, part, AGENT, 0, 0, normal, on_agent, on_block)
    return 8 * first + second


@inner
def _touch_wall(scene: Record, body: Record, work: Record, part: int, wall: int, hint: int) -> int:
    ends = WALL_ENDS[wall - FIRST_WALL]
    pair = (vec_at(ends, 0), vec_at(ends, 1), body.corners[part])
    first, second = _search(body, work, pair, part, box_at(WALL_BOXES, wall - FIRST_WALL), hint)
    distance, normal, _, _ = measure(pair, first, second)
    if distance <= world.WALL_RADIUS:
        _add_wall_contacts(scene, body, work, part, wall, normal)
    return 8 * first + second


@inlined
def collide(scene: Record, body: Record, work: Record, part: int, obstacle: int, hint: int) -> int:
    """Add the pair's contacts to `work`. Returns the hint for the pair's next search."""
    box = box_at(body.boxes, part)
    if obstacle == AGENT:
        local = in_block_frame(scene, body, (scene.agent_x, scene.agent_y))
        if not agent_is_clear(scene, part, local) and overlaps(box, box_at(body.boxes, AGENT)):
            return _touch_agent(scene, body, work, part, local, widen(hint))
    elif overlaps(box, box_at(WALL_BOXES, obstacle - FIRST_WALL)):
        return _touch_wall(scene, body, work, part, widen(obstacle), widen(hint))
    return hint
