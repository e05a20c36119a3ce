"""Steps several envs side by side in the most usual case: the block rests, and is not touched."""

from envcore_pusht.engines.compiled import physics
from envcore_pusht.engines.compiled.broadphase import padded, refit_agent
from envcore_pusht.engines.compiled.contacts import is_clear
from envcore_pusht.engines.compiled.lane_tables import (
    chosen_box,
    column,
    enter,
    move_agents,
    set_column,
    set_rows,
    wide_box,
    write_agent,
)
from envcore_pusht.engines.compiled.layout import AGENT
from envcore_pusht.engines.compiled.vectors import (
    box_at,
    contains,
    lowest_bit,
    rotate,
    sub,
    wide_vec,
    widen,
)
from envcore_pusht.engines.jit import inlined
from envcore_pusht.engines.wide import bits, lane_numbers, load, store, where
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record


@inlined
def _fly(lanes: Record, most_parts: int) -> int:
    """Move the agents through one step, and return the lanes whose agent came near the block."""
    near, strays, radius = 0, lane_numbers() * 0, load(lanes.traits[3], 0)
    origin, (cos, sin) = wide_vec(lanes.pose, 0), wide_vec(lanes.pose, 2)
    box = wide_box(lanes.padded_boxes[AGENT])
    for substep in range(world.SUBSTEPS):
        move_agents(lanes)
        agent = wide_vec(lanes.agent, 0)
        reach, local = physics.box_round(agent, radius), rotate(sub(agent, origin), cos, -sin)
        stays = contains(box, reach)
        box = chosen_box(stays, box, padded(reach, wide_vec(lanes.agent, 2)))
        set_rows(lanes.trail[substep], box)
        strays = strays | where(stays, 0, 1 << substep)
        for part in range(most_parts):
            present = load(lanes.part_count, 0) > part
            near |= bits(present & ~is_clear(wide_box(lanes.parts[part]), local, radius))
    store(lanes.strays, 0, strays)
    return near


@inlined
def coast(scenes: Array, bodies: Array, rows: Array, work: Record) -> int:
    """Step envs whose blocks rest. Return the lanes that may push, which are left unstepped."""
    lanes, most_parts = work.lanes, 0
    for lane in range(len(rows)):
        scene, body = scenes[rows[lane]], bodies[rows[lane]]
        enter(scene, lanes, lane)
        set_column(lanes.pose, lane, (scene.block_x, scene.block_y, body.cos, body.sin))
        set_column(lanes.padded_boxes[AGENT], lane, box_at(body.padded_boxes, AGENT))
        most_parts = max(most_parts, scene.part_count)
    near = _fly(lanes, most_parts)
    for lane in range(len(rows)):
        if not near >> lane & 1:
            scene, body = scenes[rows[lane]], bodies[rows[lane]]
            write_agent(scene, body, lanes, lane)
            strays = widen(lanes.strays[lane])
            while strays:
                substep, strays = lowest_bit(strays), strays & strays - 1
                refit_agent(scene, body, work, column(lanes.trail[substep], lane))
            body.clock += world.SUBSTEPS
            physics.end_step(scene, body, work, False)
    return near
