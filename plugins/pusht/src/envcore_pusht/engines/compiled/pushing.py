"""Steps several envs side by side, one in each lane of a vector, with the numbers of `physics`.

The lanes do the usual physics step: the block is clear of the walls, and the agent pushes one edge
or nothing. For any other, an env is handed to `physics`. Sets of lanes are integers' bits.
"""

import math

from envcore_pusht.engines.compiled import contacts, physics, solver
from envcore_pusht.engines.compiled.broadphase import list_pairs, refit
from envcore_pusht.engines.compiled.lane_tables import (
    chosen_box,
    column,
    enter,
    move_agents,
    read_block,
    read_padded_boxes,
    set_column,
    set_rows,
    wide_box,
    wide_triple,
    write_agent,
    write_block,
)
from envcore_pusht.engines.compiled.layout import AGENT, PARTS
from envcore_pusht.engines.compiled.separation import across_edge, at_place
from envcore_pusht.engines.compiled.vectors import (
    Box,
    Vec,
    add,
    contains,
    corner_of,
    dot,
    greatest,
    least,
    lowest_bit,
    overlaps,
    rotate,
    scale,
    set_box,
    sub,
    wide_vec,
    widen,
)
from envcore_pusht.engines.jit import inlined, inner
from envcore_pusht.engines.wide import Wide, bits, lane_numbers, load, store, where
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record


@inlined
def _move(lanes: Record, live: int) -> int:
    """Move every lane's agent and block, and return the lanes whose block moved."""
    move_agents(lanes)
    (vx, vy, spin), bias = wide_triple(lanes.motion), wide_triple(lanes.bias)
    old, old_angle = wide_vec(lanes.pose, 0), load(lanes.pose[4], 0)
    x, y = add(old, scale((vx + bias[0], vy + bias[1]), world.DT))
    angle = old_angle + (spin + bias[2]) * world.DT
    moves = (x != old[0]) | (y != old[1]) | (angle != old_angle)
    set_rows(lanes.pose, (where(moves, x, old[0]), where(moves, y, old[1])))
    store(lanes.pose[4], 0, where(moves, angle, old_angle))
    for axis in range(3):
        store(lanes.bias[axis], 0, 0.0)
    moved: int = bits(moves) & live
    left = moved
    while left:
        lane, left = lowest_bit(left), left & left - 1
        turn = lanes.pose[4, lane]
        lanes.pose[2, lane], lanes.pose[3, lane] = math.cos(turn), math.sin(turn)
    return moved


@inlined
def _frame(lanes: Record) -> tuple[Vec, Wide, Wide]:
    """Return each block's origin, and the cosine and sine of its angle."""
    cos, sin = wide_vec(lanes.pose, 2)
    return sub(wide_vec(lanes.pose, 0), rotate(wide_vec(lanes.traits, 0), cos, sin)), cos, sin


@inlined
def _corner(part: Box, corner: Wide, frame: tuple[Vec, Wide, Wide]) -> Vec:
    return add(rotate(corner_of(part, corner), frame[1], frame[2]), frame[0])


@inlined
def _box_round(part: Box, frame: tuple[Vec, Wide, Wide]) -> Box:
    """Return the box round a part's corners. It is exact, since rounding keeps numbers in order."""
    (x, y), cos, sin = frame
    x_cos, x_sin = _ordered(part[0] * cos, part[2] * cos), _ordered(part[0] * sin, part[2] * sin)
    y_cos, y_sin = _ordered(part[1] * cos, part[3] * cos), _ordered(part[1] * sin, part[3] * sin)
    low = x_cos[0] - y_sin[1] + x, x_sin[0] + y_cos[0] + y
    return low[0], low[1], x_cos[1] - y_sin[0] + x, x_sin[1] + y_cos[1] + y


@inlined
def _ordered(a: Wide, b: Wide) -> tuple[Wide, Wide]:
    return least(a, b), greatest(a, b)


@inlined
def _survey(lanes: Record) -> tuple[int, int, int]:
    """Compute the boxes, and find the part and edge that each agent is at.

    Returns three sets of lanes: those with such an edge, those in which a shape has left its padded
    box, and those that must be handed to `physics`.
    """
    frame, agent, radius = _frame(lanes), wide_vec(lanes.agent, 0), load(lanes.traits[3], 0)
    local = rotate(sub(agent, frame[0]), frame[1], -frame[2])
    reach = physics.box_round(agent, radius)
    near, strayed, unusual = 0, bits(~contains(wide_box(lanes.padded_boxes[AGENT]), reach)), 0
    for index in range(PARTS):
        present, part = load(lanes.part_count, 0) > index, wide_box(lanes.parts[index])
        if not bits(present):
            break
        box = _box_round(part, frame)
        set_rows(lanes.boxes[index], box)
        strayed |= bits(present & ~contains(wide_box(lanes.padded_boxes[index]), box))
        unusual |= bits(present & ~contains(contacts.OPEN_FLOOR, box))
        is_near = present & overlaps(box, reach) & ~contacts.is_clear(part, local, radius)
        store(lanes.part, 0, where(is_near, index, load(lanes.part, 0)))
        set_rows(lanes.nearest, chosen_box(is_near, part, wide_box(lanes.nearest)))
        unusual |= near & bits(is_near)
        near |= bits(is_near)
    edge = contacts.edge_faced(wide_box(lanes.nearest), local)
    store(lanes.corner, 0, edge)
    return near, strayed, unusual | near & bits(edge < 0)


@inner
def _refit(scene: Record, body: Record, work: Record, lane: int) -> bool:
    """Update one env's tree. Return whether its agent had already met the part that it is at."""
    lanes = work.lanes
    write_agent(scene, body, lanes, lane)
    body.vx, body.vy = lanes.motion[0, lane], lanes.motion[1, lane]
    for part in range(scene.part_count):
        set_box(body.boxes, part, column(lanes.boxes[part], lane))
    refit(scene, body, work)
    list_pairs(scene, body, work)
    read_padded_boxes(scene, body, lanes, lane)
    has_met = False
    for index in range(work.pair_count):
        pair = work.pairs[index]
        has_met |= (pair[0] == lanes.part[lane]) & (pair[1] == AGENT) & (pair[2] == 1)
    return has_met


@inlined
def _measure_edges(lanes: Record) -> int:
    """Fills in a contact with the edge that each agent is at. Returns the lanes that reach it."""
    agent, radius = wide_vec(lanes.agent, 0), load(lanes.traits[3], 0)
    part, corner, frame = wide_box(lanes.nearest), load(lanes.corner, 0), _frame(lanes)
    start, end = _corner(part, corner + 1 & 3, frame), _corner(part, corner, frame)
    place, gap, normal = across_edge(sub(start, agent), sub(end, agent))
    agent_arm = sub(add(at_place(agent, agent, place), scale(normal, radius)), agent)
    arm = sub(at_place(start, end, place), wide_vec(lanes.pose, 0))
    set_rows(lanes.contact, normal + arm + agent_arm)
    reaching: int = bits(dot(normal, gap) <= radius)
    return reaching


@inlined
def _solve(lanes: Record, touching: int) -> None:
    """Solve one contact with the agent in each touching lane, as `solver.solve` would."""
    agent, agent_velocity = wide_vec(lanes.agent, 0), wide_vec(lanes.agent, 2)
    position, agent_arm = wide_vec(lanes.pose, 0), wide_vec(lanes.contact, 4)
    lever = wide_vec(lanes.contact, 0), wide_vec(lanes.contact, 2), 1.0 / load(lanes.traits[2], 0)
    ends = physics.tick_ends(lever[0], add(agent, agent_arm), add(position, lever[1]))
    set_rows(lanes.tick, ends)

    mass, speed = solver.effective_mass(lever), solver.bias_speed(lever, position, agent_arm, agent)
    motion, impulse = wide_triple(lanes.motion), load(lanes.impulse, 0)
    touches = touching >> lane_numbers() & 1 == 1
    warm = solver.pushed(motion, lever, impulse)
    real = _chosen(load(lanes.persists, 0) == 1, warm, motion), impulse
    bias = wide_triple(lanes.bias), where(touches, 0.0, 0.0)
    for _ in range(world.SOLVER_ITERATIONS):
        bias = solver.relax_bias(bias, lever, mass, speed)
        real = solver.relax(real, lever, mass, agent_velocity)
    set_rows(lanes.motion, _chosen(touches, real[0], motion))
    set_rows(lanes.bias, _chosen(touches, bias[0], wide_triple(lanes.bias)))
    store(lanes.impulse, 0, real[1])


@inlined
def _chosen(condition: Wide, a: solver.Motion, b: solver.Motion) -> solver.Motion:
    return where(condition, a[0], b[0]), where(condition, a[1], b[1]), where(condition, a[2], b[2])


@inlined
def _detect_alone(scene: Record, body: Record, work: Record, lane: int, substep: int) -> bool:
    """Find one env's contacts with `physics`, and return whether the lanes can solve them.

    If they cannot, this also ends the env's physics step.
    """
    lanes, one = work.lanes, work.contacts[0]
    _write(scene, body, lanes, lane, substep, True)
    physics.detect(scene, body, work)
    if work.contact_count == 1 and one.obstacle == 0 and not work.solid_walls:
        arms = one.arm_x, one.arm_y, one.obstacle_arm_x, one.obstacle_arm_y
        set_column(lanes.contact, lane, (one.normal_x, one.normal_y) + arms)  # noqa: RUF005
        lanes.part[lane], lanes.persists[lane] = one.part, one.persists
        lanes.impulse[lane] = one.impulse
        read_padded_boxes(scene, body, lanes, lane)
        return True
    physics.resolve(scene, body, work)
    if substep == world.SUBSTEPS:
        physics.keep_ticks(scene, body, work)
    return False


@inlined
def _physics_step(scenes: Array, bodies: Array, rows: Array, work: Record, substep: int) -> int:
    """Take physics step `substep`, counted from 1. Return the lanes whose block moved."""
    lanes, live = work.lanes, (1 << len(rows)) - 1
    moved = _move(lanes, live)
    at_edge, strayed, unusual = _survey(lanes)
    usual = live & ~unusual
    touching, done = _measure_edges(lanes) & at_edge & usual, 0
    left = live & unusual
    while left:
        lane, left = lowest_bit(left), left & left - 1
        if _detect_alone(scenes[rows[lane]], bodies[rows[lane]], work, lane, substep):
            touching |= 1 << lane
        else:
            done |= 1 << lane
    left = (at_edge | strayed) & usual
    while left:
        lane, left = lowest_bit(left), left & left - 1
        scene, body, part = scenes[rows[lane]], bodies[rows[lane]], lanes.part[lane]
        keeps_hint = _refit(scene, body, work, lane) if strayed >> lane & 1 else True
        if at_edge >> lane & 1:
            if keeps_hint:
                first, second = contacts.edge_vertices(widen(lanes.corner[lane]))
                body.search_hints[part, 0] = 8 * first + second
            body.clock = lanes.clock[lane] + substep
            lanes.persists[lane], lanes.impulse[lane] = contacts.recall(body, widen(part), 0, 0)
    for axis in range(3):
        store(lanes.motion[axis], 0, load(lanes.motion[axis], 0) * work.velocity_kept)
    if touching:
        _solve(lanes, touching)
    while touching:
        lane, touching = lowest_bit(touching), touching & touching - 1
        scene, body = scenes[rows[lane]], bodies[rows[lane]]
        solver.remember(body, widen(lanes.part[lane]), 0, 0, 0, lanes.impulse[lane])
        scene.contact_points += 1
        if substep == world.SUBSTEPS:
            physics.add_tick(scene, column(lanes.tick, lane))
    while done:
        lane, done = lowest_bit(done), done & done - 1
        read_block(scenes[rows[lane]], bodies[rows[lane]], lanes, lane)
    return moved


@inlined
def _write(
    scene: Record, body: Record, lanes: Record, lane: int, substep: int, has_moved: bool
) -> None:
    """Copy a lane back to its env, as it is after `substep` physics steps."""
    write_agent(scene, body, lanes, lane)
    write_block(scene, body, lanes, lane)
    body.clock = lanes.clock[lane] + substep
    if has_moved:
        physics.update_outline(scene, body, physics.cog_of(scene))


@inlined
def push(scenes: Array, bodies: Array, rows: Array, work: Record) -> None:
    """Step up to `WIDTH` envs side by side, whatever their contacts are."""
    lanes, moved = work.lanes, 0
    for lane in range(len(rows)):
        enter(scenes[rows[lane]], lanes, lane)
        read_block(scenes[rows[lane]], bodies[rows[lane]], lanes, lane)
        lanes.clock[lane] = bodies[rows[lane]].clock
    for substep in range(1, world.SUBSTEPS + 1):
        moved |= _physics_step(scenes, bodies, rows, work, substep)
    for lane in range(len(rows)):
        scene, body, has_moved = scenes[rows[lane]], bodies[rows[lane]], bool(moved >> lane & 1)
        _write(scene, body, lanes, lane, world.SUBSTEPS, has_moved)
        physics.end_step(scene, body, work, has_moved)
