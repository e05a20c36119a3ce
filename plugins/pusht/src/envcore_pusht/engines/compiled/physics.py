"""Placing and stepping one env at a time, in Chipmunk's order of operations."""

import math

from envcore_pusht.engines.compiled.broadphase import start_broadphase
from envcore_pusht.engines.compiled.contacts import (
    extent_of,
    find_contacts,
    in_block_frame,
    is_clear,
    is_in_the_open,
)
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
from envcore_pusht.engines.jit import apart, inlined, inner, kernel
from envcore_pusht.engines.scene import clip_target, count_step
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record
from envcore_pusht.task.shapes import COGS

_NO_BOX = (math.inf, math.inf, -math.inf, -math.inf)


@inlined
def box_round(position: Vec, radius: float) -> Box:
    """Return the box round a disc."""
    return position[0] - radius, position[1] - radius, position[0] + radius, position[1] + radius


@inlined
def put_agent(scene: Record, body: Record, position: Vec) -> None:
    """Set the agent's position and its box."""
    scene.agent_x, scene.agent_y = position
    set_box(body.boxes, AGENT, box_round(position, scene.agent_radius))


@inlined
def _turn_block(scene: Record, body: Record, angle: float) -> None:
    scene.angle, body.cos, body.sin = angle, math.cos(angle), math.sin(angle)


@inlined
def cog_of(scene: Record) -> Vec:
    """Return the block's centre of gravity, in its own frame."""
    return scene.cog[0], scene.cog[1]


@inner
def _set_block_origin(scene: Record, body: Record, origin: Vec) -> None:
    body.x, body.y = add(rotate(cog_of(scene), body.cos, body.sin), origin)


@inner
def update_outline(scene: Record, body: Record, cog: Vec) -> None:
    """Recompute the block's origin, corners and boxes from its pose."""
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


@apart
def _hold_inside(scene: Record, body: Record) -> None:
    """Shift the block back inside the walls, for the option `solid_walls`."""
    x0, y0, x1, y1 = extent_of(body)
    low, high = world.SOLID_RANGE
    shift = (max(low - x0, 0.0) + min(high - x1, 0.0), max(low - y0, 0.0) + min(high - y1, 0.0))
    if shift[0] != 0.0 or shift[1] != 0.0:
        _set_block_origin(scene, body, add((scene.block_x, scene.block_y), shift))
        update_outline(scene, body, cog_of(scene))


@inlined
def _move(scene: Record, body: Record) -> bool:
    """Move the agent and the block through one physics step. Return whether the block moved."""
    body.clock += 1
    travel = scale((scene.agent_vx, scene.agent_vy), world.DT)
    put_agent(scene, body, add((scene.agent_x, scene.agent_y), travel))
    x = body.x + (body.vx + body.bias_vx) * world.DT
    y = body.y + (body.vy + body.bias_vy) * world.DT
    angle = scene.angle + (body.spin + body.bias_spin) * world.DT
    body.bias_vx = body.bias_vy = body.bias_spin = 0.0
    moved = bool(x != body.x or y != body.y or angle != scene.angle)
    if moved:
        body.x, body.y = x, y
        _turn_block(scene, body, angle)
        update_outline(scene, body, cog_of(scene))
    return moved


@inner
def detect(scene: Record, body: Record, work: Record) -> None:
    """Find the contacts of a physics step. It comes after `_move`, and before `resolve`."""
    if work.solid_walls:
        _hold_inside(scene, body)
    find_contacts(scene, body, work)


@inner
def resolve(scene: Record, body: Record, work: Record) -> None:
    """End a physics step: damp the block's motion, and solve its contacts."""
    body.vx *= work.velocity_kept
    body.vy *= work.velocity_kept
    body.spin *= work.velocity_kept
    if work.contact_count:
        solve(scene, body, work)
        scene.contact_points += work.contact_count


@inlined
def tick_ends(normal: Vec, on_obstacle: Vec, on_block: Vec) -> Box:
    """Return the two ends of the short line that pictures show at a contact."""
    overhang = scale(normal, world.TICK_OVERHANG)
    return sub(on_obstacle, overhang) + add(on_block, overhang)


@inlined
def add_tick(scene: Record, ends: Box) -> None:
    """Add a contact's line to those that the scene shows."""
    set_box(scene.ticks, scene.tick_count, to_pixel(ends[:2]) + to_pixel(ends[2:]))
    scene.tick_count += 1


@inner
def keep_ticks(scene: Record, body: Record, work: Record) -> None:
    """Record the latest physics step's contacts in the scene, for drawing."""
    scene.tick_count = 0
    for index in range(work.contact_count):
        one = work.contacts[index]
        on_obstacle = add((one.origin_x, one.origin_y), (one.obstacle_arm_x, one.obstacle_arm_y))
        on_block = add((body.x, body.y), (one.arm_x, one.arm_y))
        add_tick(scene, tick_ends((one.normal_x, one.normal_y), on_obstacle, on_block))


@apart
def _build_at_home(scene: Record, body: Record, work: Record) -> None:
    """Rebuild the world as the original does, since the order of later contacts depends on it."""
    body.vx = body.vy = body.spin = body.bias_vx = body.bias_vy = body.bias_spin = 0.0
    body.clock = world.CONTACT_MEMORY
    for part in range(PARTS):
        for obstacle in range(MOST_PARTNERS):
            body.touched_at[part, obstacle] = 0
    put_agent(scene, body, world.AGENT_HOME)
    _turn_block(scene, body, 0.0)
    cog = scale(vec_at(COGS, scene.block_shape), scene.block_scale)
    body.x, body.y = add(world.BLOCK_HOME, cog)
    update_outline(scene, body, cog)
    start_broadphase(scene, body, work)
    scene.contact_points = 0


@kernel
def place(
    scenes: Array, bodies: Array, rows: Array, starts: Array, works: Array, afresh: bool
) -> None:
    """Put envs at their starts.

    The first physics step is left to `advance`, so that the solver is compiled only once.
    """
    for index in range(len(rows)):
        scene, body, start = scenes[rows[index]], bodies[rows[index]], starts[index]
        if afresh:
            _build_at_home(scene, body, works[0])
        put_agent(scene, body, (start[0], start[1]))
        scene.agent_vx, scene.agent_vy = start[5], start[6]
        if scene.legacy:
            _set_block_origin(scene, body, (start[2], start[3]))
        _turn_block(scene, body, start[4])
        if not scene.legacy:
            _set_block_origin(scene, body, (start[2], start[3]))
        update_outline(scene, body, cog_of(scene))


@kernel
def score(scenes: Array, bodies: Array, rows: Array, works: Array) -> None:
    """Measure the coverage of some envs."""
    for row in rows:
        scenes[row].coverage = coverage(scenes[row], bodies[row], works[0])


@inlined
def steered(position: Vec, velocity: Vec, target: Vec, gains: Vec) -> Vec:
    """Return the agent's velocity after one physics step of its PD controller."""
    pull, drag = scale(sub(target, position), gains[0]), scale(velocity, gains[1])
    return add(velocity, scale(sub(pull, drag), world.DT))


@inlined
def block_rests_in_the_open(body: Record) -> bool:
    """Return whether the block is still, and clear of every wall."""
    motion = abs(body.vx) + abs(body.vy) + abs(body.spin)
    motion += abs(body.bias_vx) + abs(body.bias_vy) + abs(body.bias_spin)
    return motion == 0.0 and is_in_the_open(body)


@inlined
def _coast(scene: Record, body: Record, target: Vec, most: int) -> int:
    """Take physics steps in which nothing but the agent's motion can change, and count them."""
    position, velocity = (scene.agent_x, scene.agent_y), (scene.agent_vx, scene.agent_vy)
    taken, radius = 0, scene.agent_radius
    while taken < most:
        next_velocity = steered(position, velocity, target, (scene.k_p, scene.k_v))
        next_position = add(position, scale(next_velocity, world.DT))
        local = in_block_frame(scene, body, next_position)
        is_free = contains(box_at(body.padded_boxes, AGENT), box_round(next_position, radius))
        for part in range(scene.part_count):
            is_free &= is_clear(box_at(scene.parts, part), local, radius)
        if not is_free:
            break
        position, velocity, taken = next_position, next_velocity, taken + 1
    put_agent(scene, body, position)
    scene.agent_vx, scene.agent_vy = velocity
    body.clock += taken
    return taken


@inlined
def begin_step(scene: Record, work: Record, action: Vec) -> Vec:
    """Clear the last step's contacts, and return the agent's target for this action."""
    if work.relative_actions:
        action = add((scene.agent_x, scene.agent_y), scale(action, world.RELATIVE_REACH))
    scene.target[0], scene.target[1] = target = clip_target(action[0]), clip_target(action[1])
    scene.contact_points = scene.tick_count = 0
    return target


@inlined
def end_step(scene: Record, body: Record, work: Record, has_moved: bool) -> None:
    """Update the coverage if the block may have moved, and count the step."""
    if has_moved or work.solid_walls:
        scene.coverage = coverage(scene, body, work)
    count_step(scene)


@inlined
def step_alone(scene: Record, body: Record, work: Record, target: Vec) -> None:
    """Take all the physics steps of one env's step, without vectors."""
    has_moved, left = False, world.SUBSTEPS
    work.contact_count = 0
    while left:
        if work.contact_count == 0 and block_rests_in_the_open(body):
            left -= _coast(scene, body, target, left)
            if not left:
                break
        position, velocity = (scene.agent_x, scene.agent_y), (scene.agent_vx, scene.agent_vy)
        scene.agent_vx, scene.agent_vy = steered(position, velocity, target, (scene.k_p, scene.k_v))
        has_moved |= _move(scene, body)
        detect(scene, body, work)
        resolve(scene, body, work)
        left -= 1
    end_step(scene, body, work, has_moved)


@kernel
def advance(
    scenes: Array, bodies: Array, rows: Array, actions: Array, works: Array, trace: Array
) -> None:
    """Step some envs through `actions[step, env]`. Unless `trace` is empty, it gets each scene.

    With no actions, it takes the one physics step that follows `place`.
    """
    for row in rows:
        scene, body, work = scenes[row], bodies[row], works[0]
        for step in range(max(len(actions), 1)):
            if len(actions):
                step_alone(scene, body, work, begin_step(scene, work, vec_at(actions[step], row)))
            else:
                _move(scene, body)
                detect(scene, body, work)
                resolve(scene, body, work)
            keep_ticks(scene, body, work)
            if len(trace):
                trace[step, row] = scene
