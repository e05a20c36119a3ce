"""Pictures of envs: the empty arena, redrawn only round the goal, the block and the agent."""

import math

import numpy as np

from envcore_pusht.engines.compiled.canvas import (
    WHITE,
    Axis,
    Canvas,
    Region,
    copy_region,
    pack,
    resize_region,
    sample_axis,
)
from envcore_pusht.engines.compiled.footprints import (
    Pixel,
    Quad,
    disc_half_widths,
    fill_disc,
    fill_quad,
    smooth_line,
    stroke,
    to_pixel,
)
from envcore_pusht.engines.compiled.layout import MOST_CONTACTS, PART_CORNERS, PARTS, WALL_ENDS
from envcore_pusht.engines.compiled.vectors import Vec, add, rotate, vec_at, widen
from envcore_pusht.engines.jit import inner, kernel
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record

_GOAL, _WALL, _TICK = pack(world.GOAL_COLOR), pack(world.WALL_COLOR), pack(world.TICK_COLOR)
_BLOCK, _BLOCK_EDGE = pack(world.BLOCK_COLOR), pack(world.BLOCK_EDGE_COLOR)
_AGENT, _AGENT_INNER = pack(world.AGENT_COLOR), pack(world.AGENT_INNER_COLOR)
_AGENT_DISC = disc_half_widths(int(world.AGENT_RADIUS))
_AGENT_INNER_DISC = disc_half_widths(world.AGENT_INNER_RADIUS)
_MARGIN = world.STROKE_RADIUS + 1  # how far a mark may reach beyond the points that define it
_CLEAR_OF_WALLS = (9, 502)  # the range of pixels on which no wall is drawn
_FIXED_REGIONS = 2 * PARTS + 1


@inner
def _quad(part: int, origin: Vec, cos: float, sin: float) -> Quad:
    corners = PART_CORNERS[part]
    return (
        to_pixel(add(rotate(vec_at(corners, 0), cos, sin), origin)),
        to_pixel(add(rotate(vec_at(corners, 1), cos, sin), origin)),
        to_pixel(add(rotate(vec_at(corners, 2), cos, sin), origin)),
        to_pixel(add(rotate(vec_at(corners, 3), cos, sin), origin)),
    )


@inner
def _mark_dirty(regions: Array, index: int, points: Quad, margin: int) -> None:
    a, b, c, d = points
    for axis in range(2):
        regions[index, axis] = min(a[axis], b[axis], c[axis], d[axis]) - margin
        regions[index, 2 + axis] = max(a[axis], b[axis], c[axis], d[axis]) + margin


@inner
def _region(regions: Array, index: int) -> Region:
    return regions[index, 0], regions[index, 1], regions[index, 2], regions[index, 3]


@inner
def _draw_bodies(canvas: Canvas, scene: Record, body: Record, regions: Array) -> None:
    cos, sin = math.cos(scene.goal[2]), math.sin(scene.goal[2])
    for part in range(PARTS):
        quad = _quad(part, (scene.goal[0], scene.goal[1]), cos, sin)
        fill_quad(canvas, quad, _GOAL)
        _mark_dirty(regions, part, quad, 1)
    for part in range(PARTS):
        quad = _quad(part, (scene.block_x, scene.block_y), body.cos, body.sin)
        fill_quad(canvas, quad, _BLOCK)
        for corner in range(4):
            stroke(canvas, quad[corner], quad[(corner + 1) & 3], _BLOCK_EDGE)
        _mark_dirty(regions, PARTS + part, quad, _MARGIN)
    agent = to_pixel((scene.agent_x, scene.agent_y))
    fill_disc(canvas, agent, _AGENT_DISC, _AGENT)
    fill_disc(canvas, agent, _AGENT_INNER_DISC, _AGENT_INNER)
    _mark_dirty(regions, 2 * PARTS, (agent, agent, agent, agent), len(_AGENT_DISC))


@inner
def _draw_ticks(canvas: Canvas, body: Record, regions: Array) -> None:
    for index in range(body.tick_count):
        a: Pixel = (widen(body.ticks[index, 0]), widen(body.ticks[index, 1]))
        b: Pixel = (widen(body.ticks[index, 2]), widen(body.ticks[index, 3]))
        smooth_line(canvas, a, b, _TICK)
        _mark_dirty(regions, _FIXED_REGIONS + index, (a, a, b, b), 1)


@kernel
def _draw_envs(
    scenes: Array,
    bodies: Array,
    rows: Array,
    canvas: Canvas,
    empty: Array,
    regions: Array,
    images: Array,
) -> None:
    """`images` come in showing the empty arena; `canvas` does too, and is left so."""
    for index in range(len(rows)):
        body = bodies[rows[index]]
        _draw_bodies(canvas, scenes[rows[index]], body, regions)
        for dirty in range(_FIXED_REGIONS):
            region = _region(regions, dirty)
            if min(region) < _CLEAR_OF_WALLS[0] or max(region) > _CLEAR_OF_WALLS[1]:
                copy_region(canvas, region, empty, True)  # walls lie on top
        _draw_ticks(canvas, body, regions)
        for dirty in range(_FIXED_REGIONS + body.tick_count):
            resize_region(canvas, _region(regions, dirty), images[index])
        for dirty in range(_FIXED_REGIONS + body.tick_count):
            copy_region(canvas, _region(regions, dirty), empty, False)


@kernel
def _draw_arena(canvas: Canvas, image: Array) -> None:
    for ends in WALL_ENDS:
        stroke(canvas, to_pixel(vec_at(ends, 0)), to_pixel(vec_at(ends, 1)), _WALL)
    resize_region(canvas, (0, 0, world.ARENA, world.ARENA), image)


class Rasteriser:
    """Draws at one size. Threads may share it: each call borrows a canvas of its own."""

    def __init__(self, width: int, height: int) -> None:
        self._axes: tuple[Axis, Axis] = (sample_axis(width, True), sample_axis(height, False))
        across, down = self._axes
        self._empty = np.full((len(down.pixels), len(across.pixels)), WHITE, np.int32)
        self._arena = np.empty((height, width, 3), np.uint8)
        _draw_arena(Canvas(self._empty, *self._axes), self._arena)
        self._spare: list[Canvas] = []

    def draw(self, scenes: Array, bodies: Array, rows: Array, images: Array) -> None:
        try:
            canvas = self._spare.pop()
        except IndexError:
            canvas = Canvas(self._empty.copy(), *self._axes)
        images[:] = self._arena
        regions = np.empty((_FIXED_REGIONS + MOST_CONTACTS, 4), np.int64)
        _draw_envs(scenes, bodies, rows, canvas, self._empty, regions, images)
        self._spare.append(canvas)
