"""Copies envs between their own records and the tables of `lanes`, which have a column for each."""

from envcore_pusht.engines.compiled.layout import AGENT
from envcore_pusht.engines.compiled.physics import put_agent, steered
from envcore_pusht.engines.compiled.vectors import Box, add, box_at, scale, wide_vec
from envcore_pusht.engines.jit import inlined
from envcore_pusht.engines.wide import WIDTH, Wide, load, store, where
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record


@inlined
def wide_triple(table: Array) -> tuple[Wide, Wide, Wide]:
    """Load the first three rows of a table as vectors."""
    return load(table, 0), load(table, WIDTH), load(table, 2 * WIDTH)


@inlined
def wide_box(table: Array) -> Box:
    """Load a table's four rows as a box of vectors."""
    return wide_vec(table, 0) + wide_vec(table, 2)


@inlined
def set_rows(table: Array, rows: tuple[Wide, ...]) -> None:
    """Store vectors in the first rows of a table."""
    for row in range(len(rows)):
        store(table, row * WIDTH, rows[row])


@inlined
def column(table: Array, lane: int) -> Box:
    """Read one lane of a table's first four rows."""
    return table[0, lane], table[1, lane], table[2, lane], table[3, lane]


@inlined
def set_column(table: Array, lane: int, values: tuple[float, ...]) -> None:
    """Write values into one lane of a table's first rows."""
    for row in range(len(values)):
        table[row, lane] = values[row]


@inlined
def enter(scene: Record, lanes: Record, lane: int) -> None:
    """Copy an env's agent, controller and block geometry into a lane."""
    traits = scene.cog[0], scene.cog[1], scene.moment, scene.agent_radius
    set_column(lanes.traits, lane, traits)
    set_column(lanes.agent, lane, (scene.agent_x, scene.agent_y, scene.agent_vx, scene.agent_vy))
    set_column(lanes.controller, lane, (scene.target[0], scene.target[1], scene.k_p, scene.k_v))
    lanes.part_count[lane] = scene.part_count
    for part in range(scene.part_count):
        set_column(lanes.parts[part], lane, box_at(scene.parts, part))


@inlined
def move_agents(lanes: Record) -> None:
    """Steer and move every lane's agent through one physics step."""
    position, controller = wide_vec(lanes.agent, 0), lanes.controller
    velocity = steered(
        position, wide_vec(lanes.agent, 2), wide_vec(controller, 0), wide_vec(controller, 2)
    )
    set_rows(lanes.agent, add(position, scale(velocity, world.DT)) + velocity)


@inlined
def chosen_box(condition: Wide, a: Box, b: Box) -> Box:
    """Take box `a` in the lanes where the condition holds, and `b` in the others."""
    return (
        where(condition, a[0], b[0]),
        where(condition, a[1], b[1]),
        where(condition, a[2], b[2]),
        where(condition, a[3], b[3]),
    )


@inlined
def read_padded_boxes(scene: Record, body: Record, lanes: Record, lane: int) -> None:
    """Copy an env's padded boxes into its lane."""
    for part in range(scene.part_count):
        set_column(lanes.padded_boxes[part], lane, box_at(body.padded_boxes, part))
    set_column(lanes.padded_boxes[AGENT], lane, box_at(body.padded_boxes, AGENT))


@inlined
def read_block(scene: Record, body: Record, lanes: Record, lane: int) -> None:
    """Copy the pose and motion of an env's block into its lane."""
    set_column(lanes.pose, lane, (body.x, body.y, body.cos, body.sin, scene.angle))
    set_column(lanes.motion, lane, (body.vx, body.vy, body.spin))
    set_column(lanes.bias, lane, (body.bias_vx, body.bias_vy, body.bias_spin))
    read_padded_boxes(scene, body, lanes, lane)


@inlined
def write_agent(scene: Record, body: Record, lanes: Record, lane: int) -> None:
    """Copy a lane's agent back to its env."""
    x, y, scene.agent_vx, scene.agent_vy = column(lanes.agent, lane)
    put_agent(scene, body, (x, y))


@inlined
def write_block(scene: Record, body: Record, lanes: Record, lane: int) -> None:
    """Copy a lane's block back to its env. The outline is left stale."""
    motion, bias = lanes.motion, lanes.bias
    body.x, body.y, body.cos, body.sin = column(lanes.pose, lane)
    scene.angle = lanes.pose[4, lane]
    body.vx, body.vy, body.spin = motion[0, lane], motion[1, lane], motion[2, lane]
    body.bias_vx, body.bias_vy, body.bias_spin = bias[0, lane], bias[1, lane], bias[2, lane]
