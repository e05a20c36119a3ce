"""Placing and stepping envs, in Chipmunk's order of operations."""

import math

from envcore_pusht.engines.compiled.broadphase import find_contacts, start_broadphase
from envcore_pusht.engines.compiled.contacts import agent_is_clear, in_block_frame
from envcore_pusht.engines.compiled.coverage import coverage
from envcore_pusht.engines.compiled.footprints import to_pixel
from envcore_pusht.engines.compiled.layout import AGENT, MOST_PARTNERS, PARTS
from envcore_pusht.engines.compiled.solver import solve
from envcore_pusht.engines.compiled.vectors import (
    Box,
    Vec,
    add,
    box_at,
    contains,
    corner_of,
    merge,
    rotate,
    scale,
    set_box,
    set_vec,
    sub,
    vec_at,
)
from envcore_pusht.engines.jit import inlined, inner, kernel
from envcore_pusht.engines.scene import clip_target, count_step
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record
from envcore_pusht.task.shapes import COGS

_OPEN_FLOOR = (8.0, 8.0, 503.0, 503.0)  # a pixel clear of the walls
_NO_BOX = (math.inf, math.inf, -math.inf, -math.inf)


@inlined
def _agent_box(scene: Record, position: Vec) -> Box:
    (x, y), radius = position, scene.agent_radius
    return x - radius, y - radius, x + radius, y + radius


@inlined
def _put_agent(scene: Record, body: Record, position: Vec) -> None:
    scene.agent_x, scene.agent_y = position
    set_box(body.boxes, AGENT, _agent_box(scene, position))


@inlined
def _turn_block(scene: Record, body: Record, angle: float) -> None:
    scene.angle, body.cos, body.sin = angle, math.cos(angle), math.sin(angle)


@inlined
def _cog(scene: Record) -> Vec:
    return scene.cog[0], scene.cog[1]


@inlined
def _extent(body: Record) -> Box:
    return body.extent[0], body.extent[1], body.extent[2], body.extent[3]


@inner
def _set_block_origin(scene: Record, body: Record, origin: Vec) -> None:
    body.x, body.y = add(rotate(_cog(scene), body.cos, body.sin), origin)


@inner
def _update_outline(scene: Record, body: Record, cog: Vec) -> None:
    cos, sin = body.cos, body.sin
    origin, extent = sub((body.x, body.y), rotate(cog, cos, sin)), _NO_BOX
    scene.block_x, scene.block_y = origin
    for part in range(scene.part_count):
        local, box = box_at(scene.parts, part), _NO_BOX
        for corner in range(4):
            x, y = add(rotate(corner_of(local, corner), cos, sin), origin)
            set_vec(body.corners[part], corner, (x, y))
            box = merge(box, (x, y, x, y))
        set_box(body.boxes, part, box)
        extent = merge(extent, box)
    body.extent[0], body.extent[1], body.extent[2], body.extent[3] = extent


@inner
def _hold_inside(scene: Record, body: Record) -> None:
    x0, y0, x1, y1 = _extent(body)
    low, high = world.SOLID_RANGE
    shift = (max(low - x0, 0.0) + min(high - x1, 0.0), max(low - y0, 0.0) + min(high - y1, 0.0))
    if shift[0] != 0.0 or shift[1] != 0.0:
        _set_block_origin(scene, body, add((scene.block_x, scene.block_y), shift))
        _update_outline(scene, body, _cog(scene))


@inlined
def _move_block(scene: Record, body: Record, work: Record) -> bool:
    """Returns whether it moved. Most of the time it rests, and nothing need be recomputed."""
    x = body.x + (body.vx + body.bias_vx) * world.DT
    y = body.y + (body.vy + body.bias_vy) * world.DT
    angle = scene.angle + (body.spin + body.bias_spin) * world.DT
    body.bias_vx = body.bias_vy = body.bias_spin = 0.0
    moved = bool(x != body.x or y != body.y or angle != scene.angle)
    if moved:
        body.x, body.y = x, y
        _turn_block(scene, body, angle)
        _update_outline(scene, body, _cog(scene))
    if work.solid_walls:
        _hold_inside(scene, body)
        return True
    return moved


@inner
def _physics_step(scene: Record, body: Record, work: Record) -> bool:
    """Returns whether the block may have moved."""
    body.clock += 1
    travel = scale((scene.agent_vx, scene.agent_vy), world.DT)
    _put_agent(scene, body, add((scene.agent_x, scene.agent_y), travel))
    moved = _move_block(scene, body, work)
    find_contacts(scene, body, work)
    body.vx *= work.velocity_kept
    body.vy *= work.velocity_kept
    body.spin *= work.velocity_kept
    if work.contact_count:
        solve(scene, body, work)
        scene.contact_points += work.contact_count
    return moved


@inner
def _keep_ticks(scene: Record, body: Record, work: Record) -> None:
    scene.tick_count = work.contact_count
    for index in range(work.contact_count):
        contact = work.contacts[index]
        overhang = scale((contact.normal_x, contact.normal_y), world.TICK_OVERHANG)
        origin = (contact.origin_x, contact.origin_y)
        start = sub(add(origin, (contact.obstacle_arm_x, contact.obstacle_arm_y)), overhang)
        end = add(add((body.x, body.y), (contact.arm_x, contact.arm_y)), overhang)
        set_box(scene.ticks, index, to_pixel(start) + to_pixel(end))


@inner
def _build_at_home(scene: Record, body: Record, work: Record) -> None:
    """The world as the original builds it. The order of later contacts depends on this."""
    body.vx = body.vy = body.spin = body.bias_vx = body.bias_vy = body.bias_spin = 0.0
    body.clock = world.CONTACT_MEMORY
    for part in range(PARTS):
        for obstacle in range(MOST_PARTNERS):
            body.touched_at[part, obstacle] = 0
    _put_agent(scene, body, world.AGENT_HOME)
    _turn_block(scene, body, 0.0)
    cog = scale(vec_at(COGS, scene.block_shape), scene.block_scale)
    body.x, body.y = add(world.BLOCK_HOME, cog)
    _update_outline(scene, body, cog)
    start_broadphase(scene, body, work)
    scene.contact_points = 0


@kernel
def place(
    scenes: Array, bodies: Array, rows: Array, starts: Array, works: Array, afresh: bool
) -> None:
    work = works[0]
    for index in range(len(rows)):
        scene, body, start = scenes[rows[index]], bodies[rows[index]], starts[index]
        if afresh:
            _build_at_home(scene, body, work)
        _put_agent(scene, body, (start[0], start[1]))
        scene.agent_vx, scene.agent_vy = start[5], start[6]
        if scene.legacy:
            _set_block_origin(scene, body, (start[2], start[3]))
        _turn_block(scene, body, start[4])
        if not scene.legacy:
            _set_block_origin(scene, body, (start[2], start[3]))
        _update_outline(scene, body, _cog(scene))
        _physics_step(scene, body, work)
        _keep_ticks(scene, body, work)


@kernel
def score(scenes: Array, bodies: Array, rows: Array) -> None:
    for row in rows:
        scenes[row].coverage = coverage(scenes[row], bodies[row])


@inlined
def _steer(scene: Record, position: Vec, velocity: Vec, target: Vec) -> Vec:
    pull, drag = scale(sub(target, position), scene.k_p), scale(velocity, scene.k_v)
    return add(velocity, scale(sub(pull, drag), world.DT))


@inlined
def _block_rests_in_the_open(body: Record) -> bool:
    motion = abs(body.vx) + abs(body.vy) + abs(body.spin)
    motion += abs(body.bias_vx) + abs(body.bias_vy) + abs(body.bias_spin)
    return motion == 0.0 and contains(_OPEN_FLOOR, _extent(body))


@inlined
def _coast(scene: Record, body: Record, target: Vec, most: int) -> int:
    """Take physics steps in which nothing but the agent's motion can change, and count them."""
    position, velocity = (scene.agent_x, scene.agent_y), (scene.agent_vx, scene.agent_vy)
    taken = 0
    while taken < most:
        next_velocity = _steer(scene, position, velocity, target)
        next_position = add(position, scale(next_velocity, world.DT))
        local = in_block_frame(scene, body, next_position)
        is_free = contains(box_at(body.padded_boxes, AGENT), _agent_box(scene, next_position))
        for part in range(scene.part_count):
            is_free &= agent_is_clear(scene, part, local)
        if not is_free:
            break
        position, velocity, taken = next_position, next_velocity, taken + 1
    _put_agent(scene, body, position)
    scene.agent_vx, scene.agent_vy = velocity
    body.clock += taken
    return taken


@inlined
def _step(scene: Record, body: Record, work: Record, action: Vec) -> None:
    if work.relative_actions:
        action = add((scene.agent_x, scene.agent_y), scale(action, world.RELATIVE_REACH))
    target = clip_target(action[0]), clip_target(action[1])
    scene.target[0], scene.target[1] = target
    scene.contact_points = work.contact_count = 0
    moved, left = False, world.SUBSTEPS
    while left:
        if work.contact_count == 0 and _block_rests_in_the_open(body):
            left -= _coast(scene, body, target, left)
            if not left:
                break
        position, velocity = (scene.agent_x, scene.agent_y), (scene.agent_vx, scene.agent_vy)
        scene.agent_vx, scene.agent_vy = _steer(scene, position, velocity, target)
        moved |= _physics_step(scene, body, work)
        left -= 1
    _keep_ticks(scene, body, work)
    if moved:
        scene.coverage = coverage(scene, body)
    count_step(scene)


@kernel
def advance(
    scenes: Array, bodies: Array, rows: Array, actions: Array, works: Array, trace: Array
) -> None:
    """`actions` are by step and env. So is `trace`, which gets the scenes unless it is empty."""
    for row in rows:
        for step in range(len(actions)):
            _step(scenes[row], bodies[row], works[0], vec_at(actions[step], row))
            if len(trace):
                trace[step, row] = scenes[row]
