"""The narrow phase: where one part of the block touches the agent or a wall."""

import numpy as np

from envcore_pusht import world
from envcore_pusht.compiled.layout import (
    AGENT,
    FIRST_WALL,
    MOST_CONTACTS,
    PART_BOXES,
    PART_CORNERS,
    WALL_BOXES,
    WALL_ENDS,
)
from envcore_pusht.compiled.separation import farthest_corner, measure, nearest_edge
from envcore_pusht.compiled.vectors import (
    TINY,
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
)
from envcore_pusht.jit import Record, inner

# The outward normal of the edge that ends at each corner.
_EDGES = PART_CORNERS - np.roll(PART_CORNERS, 1, axis=1)
_EDGE_NORMALS = _EDGES[..., ::-1] * (1, -1) * (1 / np.linalg.norm(_EDGES, axis=-1, keepdims=True))
_CLEAR_OF_AGENT = world.AGENT_RADIUS + 1e-3  # the margin is far above any rounding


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


@inner
def _agent_is_clear(scene: Record, body: Record, part: int) -> bool:
    x, y = rotate(
        (scene.agent_x - scene.block_x, scene.agent_y - scene.block_y), body.cos, -body.sin
    )
    box = box_at(PART_BOXES, part)
    gap = (x - clamp(x, box[0], box[2]), y - clamp(y, box[1], box[3]))
    return dot(gap, gap) > _CLEAR_OF_AGENT**2


@inner
def _facing_edge(body: Record, part: int, direction: Vec) -> int:
    """The first corner of the part's edge that faces most nearly in a direction."""
    corner = farthest_corner(body.corners[part], direction)
    before = rotate(vec_at(_EDGE_NORMALS[part], corner), body.cos, body.sin)
    after = rotate(vec_at(_EDGE_NORMALS[part], (corner + 1) & 3), body.cos, body.sin)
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
def _search(scene: Record, body: Record, work: Record, part: int, obstacle: int, hint: int) -> int:
    if obstacle == AGENT:
        start = end = (scene.agent_x, scene.agent_y)
        box = box_at(body.boxes, AGENT)
    else:
        ends = WALL_ENDS[obstacle - FIRST_WALL]
        start, end = vec_at(ends, 0), vec_at(ends, 1)
        box = box_at(WALL_BOXES, obstacle - FIRST_WALL)
    pair = (start, end, body.corners[part])
    axis = perp(sub(center(box), center(box_at(body.boxes, part))))
    first, second = nearest_edge(pair, hint, axis, work.hulls)
    distance, normal, on_obstacle, on_block = measure(pair, first, second)
    if obstacle == AGENT and distance <= world.AGENT_RADIUS:
        on_agent = add(on_obstacle, scale(normal, world.AGENT_RADIUS))
        _add_contact(scene, body, work, part, AGENT, 0, 0, normal, on_agent, on_block)
    elif obstacle != AGENT and distance <= world.WALL_RADIUS:
        _add_wall_contacts(scene, body, work, part, obstacle, normal)
    return 8 * first + second


@inner
def collide(scene: Record, body: Record, work: Record, part: int, obstacle: int, hint: int) -> int:
    """Add the pair's contacts to `work`. Returns the hint for the pair's next search."""
    box = box_at(body.boxes, part)
    if obstacle == AGENT:
        if not overlaps(box, box_at(body.boxes, AGENT)) or _agent_is_clear(scene, body, part):
            return hint
    elif not overlaps(box, box_at(WALL_BOXES, obstacle - FIRST_WALL)):
        return hint
    return _search(scene, body, work, part, obstacle, hint)
