"""Steps sixteen envs side by side, one in each lane of a vector, with the numbers of `physics`.

The lanes do the usual physics step: the block is clear of the walls, and the agent pushes one edge
or nothing. For any other, an env is handed to `physics.collide`. Sets of lanes are integers' bits.
"""

import math

from envcore_pusht.engines.compiled import contacts, physics, solver
from envcore_pusht.engines.compiled.broadphase import list_pairs, refit
from envcore_pusht.engines.compiled.lane_tables import (
    column,
    enter,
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
    box_at,
    contains,
    corner_of,
    dot,
    lowest_bit,
    merge,
    overlaps,
    rotate,
    scale,
    set_box,
    sub,
    vec_at,
    wide_vec,
    widen,
)
from envcore_pusht.engines.jit import inlined, inner, kernel
from envcore_pusht.engines.wide import WIDTH, Wide, bits, lane_numbers, load, store, where
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record

_SOON, _SLACK = 0.1, 3.0  # seconds and pixels


@inlined
def _move(lanes: Record, live: int) -> int:
    """Returns the lanes whose block moved."""
    position, controller = wide_vec(lanes.agent, 0), lanes.controller
    velocity = physics.steered(
        position, wide_vec(lanes.agent, 2), wide_vec(controller, 0), wide_vec(controller, 2)
    )
    set_rows(lanes.agent, add(position, scale(velocity, world.DT)) + velocity)
    (vx, vy, spin), bias = wide_triple(lanes.motion), wide_triple(lanes.bias)
    old, old_angle = wide_vec(lanes.pose, 0), load(lanes.pose[4], 0)
    x, y = add(old, scale((vx + bias[0], vy + bias[1]), world.DT))
    angle = old_angle + (spin + bias[2]) * world.DT
    moves = (x != old[0]) | (y != old[1]) | (angle != old_angle)
    set_rows(lanes.pose, (where(moves, x, old[0]), where(moves, y, old[1])))
    store(lanes.pose[4], 0, where(moves, angle, old_angle))
    for axis in range(3):
        store(lanes.bias[axis], 0, 0.0)
    moved = left = bits(moves) & live
    while left:
        lane, left = lowest_bit(left), left & left - 1
        turn = lanes.pose[4, lane]
        lanes.pose[2, lane], lanes.pose[3, lane] = math.cos(turn), math.sin(turn)
    return moved


@inlined
def _frame(lanes: Record) -> tuple[Vec, Wide, Wide]:
    """The block's origin, cos and sin."""
    cos, sin = wide_vec(lanes.pose, 2)
    return sub(wide_vec(lanes.pose, 0), rotate(wide_vec(lanes.traits, 0), cos, sin)), cos, sin


@inlined
def _corner(part: Box, corner: Wide, frame: tuple[Vec, Wide, Wide]) -> Vec:
    return add(rotate(corner_of(part, corner), frame[1], frame[2]), frame[0])


@inlined
def _survey(lanes: Record) -> tuple[int, int, int]:
    """Fills in the boxes, and the edge that each agent is at.

    Returns the lanes with such an edge, those in which a shape has left its padded box, and those
    that are not usual.
    """
    frame, agent, radius = _frame(lanes), wide_vec(lanes.agent, 0), load(lanes.traits[3], 0)
    local, reach = (
        rotate(sub(agent, frame[0]), frame[1], -frame[2]),
        physics.box_round(agent, radius),
    )
    at_edge, strayed, unusual = 0, bits(~contains(wide_box(lanes.padded_boxes[AGENT]), reach)), 0
    for index in range(PARTS):
        present, part = load(lanes.part_count, 0) > index, wide_box(lanes.parts[index])
        if not bits(present):
            break
        box = _corner(part, 0, frame) + _corner(part, 0, frame)
        for corner in range(1, 4):
            box = merge(box, _corner(part, corner, frame) + _corner(part, corner, frame))
        set_rows(lanes.boxes[index], box)
        strayed |= bits(present & ~contains(wide_box(lanes.padded_boxes[index]), box))
        unusual |= bits(present & ~contains(contacts.OPEN_FLOOR, box))
        is_near = present & overlaps(box, reach) & ~contacts.is_clear(part, local, radius)
        if bits(is_near):
            edge = contacts.edge_faced(part, local)
            store(lanes.part, 0, where(is_near, index, load(lanes.part, 0)))
            store(lanes.corner, 0, where(is_near, edge, load(lanes.corner, 0)))
            unusual |= at_edge & bits(is_near) | bits(is_near & (edge < 0))
            at_edge |= bits(is_near)
    return at_edge, strayed, unusual


@inner
def _refit(scene: Record, body: Record, work: Record, lane: int) -> bool:
    """Returns whether the agent had met the part that it is at, so that their hint is kept."""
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
def _part_at(lanes: Record, side: int) -> Wide:
    """One of the four numbers of the part that each agent is at."""
    number = load(lanes.parts[0, side], 0)
    for index in range(1, PARTS):
        number = where(load(lanes.part, 0) == index, load(lanes.parts[index, side], 0), number)
    return number


@inlined
def _push_edges(lanes: Record, at_edge: int) -> int:
    """Finds and solves the contacts, from `lanes.impulse`. Returns the lanes that have one."""
    agent, agent_velocity = wide_vec(lanes.agent, 0), wide_vec(lanes.agent, 2)
    position, (inverse_moment, radius) = wide_vec(lanes.pose, 0), wide_vec(lanes.traits, 2)
    part = _part_at(lanes, 0), _part_at(lanes, 1), _part_at(lanes, 2), _part_at(lanes, 3)
    corner, frame = load(lanes.corner, 0), _frame(lanes)
    start, end = _corner(part, corner + 1 & 3, frame), _corner(part, corner, frame)
    place, gap, normal = across_edge(sub(start, agent), sub(end, agent))
    touches = (at_edge >> lane_numbers() & 1 == 1) & (dot(normal, gap) <= radius)
    agent_arm = sub(add(at_place(agent, agent, place), scale(normal, radius)), agent)
    lever = normal, sub(at_place(start, end, place), position), inverse_moment
    set_rows(lanes.tick, physics.tick_ends(normal, add(agent, agent_arm), add(position, lever[1])))

    mass, speed = solver.effective_mass(lever), solver.bias_speed(lever, position, agent_arm, agent)
    motion, impulse = wide_triple(lanes.motion), load(lanes.impulse, 0)
    warm = solver.pushed(motion, lever, impulse)
    real = _chosen(load(lanes.persists, 0) == 1, warm, motion), impulse
    bias = wide_triple(lanes.bias), where(touches, 0.0, 0.0)
    for _ in range(world.SOLVER_ITERATIONS):
        bias = solver.relax_bias(bias, lever, mass, speed)
        real = solver.relax(real, lever, mass, agent_velocity)
    set_rows(lanes.motion, _chosen(touches, real[0], motion))
    set_rows(lanes.bias, _chosen(touches, bias[0], wide_triple(lanes.bias)))
    store(lanes.impulse, 0, real[1])
    touching: int = bits(touches)
    return touching


@inlined
def _chosen(condition: Wide, a: solver.Motion, b: solver.Motion) -> solver.Motion:
    return where(condition, a[0], b[0]), where(condition, a[1], b[1]), where(condition, a[2], b[2])


@inlined
def _collide_usual(
    scenes: Array, bodies: Array, work: Record, at_edge: int, strayed: int, substep: int
) -> None:
    lanes, left = work.lanes, at_edge | strayed
    while left:
        lane, left = lowest_bit(left), left & left - 1
        scene, body, part = scenes[lanes.rows[lane]], bodies[lanes.rows[lane]], lanes.part[lane]
        keeps_hint = _refit(scene, body, work, lane) if strayed >> lane & 1 else True
        if at_edge >> lane & 1:
            if keeps_hint:
                first, second = contacts.edge_vertices(widen(lanes.corner[lane]))
                body.search_hints[part, 0] = 8 * first + second
            body.clock = lanes.clock[lane] + substep
            lanes.persists[lane], lanes.impulse[lane] = contacts.recall(body, widen(part), 0, 0)
    for axis in range(3):
        store(lanes.motion[axis], 0, load(lanes.motion[axis], 0) * work.velocity_kept)
    left = _push_edges(lanes, at_edge) if at_edge else 0
    while left:
        lane, left = lowest_bit(left), left & left - 1
        scene, body = scenes[lanes.rows[lane]], bodies[lanes.rows[lane]]
        solver.remember(body, widen(lanes.part[lane]), 0, 0, 0, lanes.impulse[lane])
        scene.contact_points += 1
        if substep == world.SUBSTEPS:
            physics.add_tick(scene, column(lanes.tick, lane))


@inlined
def _physics_step(scenes: Array, bodies: Array, work: Record, live: int, substep: int) -> int:
    """`substep` counts from 1. Returns the lanes whose block moved."""
    lanes = work.lanes
    moved = _move(lanes, live)
    at_edge, strayed, unusual = _survey(lanes)
    usual = live & ~unusual
    left = live & unusual
    while left:
        lane, left = lowest_bit(left), left & left - 1
        scene, body = scenes[lanes.rows[lane]], bodies[lanes.rows[lane]]
        _write(scene, body, lanes, lane, substep, True)
        physics.collide(scene, body, work)
        if substep == world.SUBSTEPS:
            physics.keep_ticks(scene, body, work)
    _collide_usual(scenes, bodies, work, at_edge & usual, strayed & usual, substep)
    left = live & unusual
    while left:
        lane, left = lowest_bit(left), left & left - 1
        read_block(scenes[lanes.rows[lane]], bodies[lanes.rows[lane]], lanes, lane)
    return moved


@inlined
def _write(
    scene: Record, body: Record, lanes: Record, lane: int, substep: int, has_moved: bool
) -> None:
    write_agent(scene, body, lanes, lane)
    write_block(scene, body, lanes, lane)
    body.clock = lanes.clock[lane] + substep
    if has_moved:
        physics.update_outline(scene, body, physics.cog_of(scene))


@inner
def _advance_group(
    scenes: Array, bodies: Array, rows: Array, actions: Array, work: Record, trace: Array
) -> None:
    lanes = work.lanes
    for lane in range(len(rows)):
        row = lanes.rows[lane] = rows[lane]
        enter(scenes[row], lanes, lane)
        read_block(scenes[row], bodies[row], lanes, lane)
    for step in range(len(actions)):
        for lane in range(len(rows)):
            scene = scenes[rows[lane]]
            target = physics.begin_step(scene, work, vec_at(actions[step], rows[lane]))
            set_column(lanes.controller, lane, (target[0], target[1], scene.k_p, scene.k_v))
            lanes.clock[lane] = bodies[rows[lane]].clock
        moved = 0
        for substep in range(1, world.SUBSTEPS + 1):
            moved |= _physics_step(scenes, bodies, work, (1 << len(rows)) - 1, substep)
        for lane in range(len(rows)):
            row, has_moved = rows[lane], bool(moved >> lane & 1)
            _write(scenes[row], bodies[row], lanes, lane, world.SUBSTEPS, has_moved)
            physics.end_step(scenes[row], bodies[row], work, has_moved)
            if len(trace):
                trace[step, row] = scenes[row]


@inlined
def _may_push(scene: Record, body: Record) -> bool:
    """A guess about the next step, which changes only the speed."""
    ahead = add((scene.agent_x, scene.agent_y), scale((scene.agent_vx, scene.agent_vy), _SOON))
    local, is_clear = contacts.in_block_frame(scene, body, ahead), scene.tick_count == 0
    for part in range(scene.part_count):
        is_clear &= contacts.is_clear(box_at(scene.parts, part), local, scene.agent_radius + _SLACK)
    return not is_clear


@kernel
def advance(
    scenes: Array, bodies: Array, rows: Array, actions: Array, works: Array, trace: Array
) -> None:
    """As `physics.advance`. Envs that may push are grouped, so that the rest solve nothing."""
    work, counts = works[0], works[0].waiting_count
    for index in range(len(rows) + 2):
        if index < len(rows):
            kind = int(_may_push(scenes[rows[index]], bodies[rows[index]]))
            work.waiting[kind, counts[kind]] = rows[index]
            counts[kind] += 1
        else:
            kind = index - len(rows)
        if counts[kind] == WIDTH or index >= len(rows):
            _advance_group(scenes, bodies, work.waiting[kind, : counts[kind]], actions, work, trace)
            counts[kind] = 0
