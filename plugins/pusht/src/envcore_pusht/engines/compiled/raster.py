"""Pictures of scenes: the empty arena, redrawn only round the goal, the block and the agent."""

import math
from typing import NamedTuple

import numpy as np

from envcore_pusht.engines.compiled.canvas import (
    CLEAR,
    Canvas,
    Region,
    copy_region,
    pack,
    resize_pixels,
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
from envcore_pusht.engines.compiled.layout import PARTS, WALL_ENDS
from envcore_pusht.engines.compiled.vectors import (
    Box,
    Vec,
    add,
    box_at,
    corner_of,
    rotate,
    vec_at,
    widen,
)
from envcore_pusht.engines.jit import inner, kernel
from envcore_pusht.engines.scene import MOST_CONTACTS
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record

_WALL, _TICK = pack(world.WALL_COLOR), pack(world.TICK_COLOR)
_USUAL_BACKGROUND = pack(world.BACKGROUND_COLOR)
_RADII = range(world.LARGEST_AGENT_RADIUS + 1)
_DISCS = np.array([np.resize(disc_half_widths(max(radius, 1)), len(_RADII)) for radius in _RADII])
_MARGIN = world.STROKE_RADIUS + 1  # how far a mark may reach beyond the points that define it
_CLEAR_OF_WALLS = (9, 502)  # the range of pixels on which no wall is drawn
_MOST_REGIONS = 2 * PARTS + 1 + MOST_CONTACTS


class Arena(NamedTuple):
    """The empty arena: its samples, and what is known of its picture."""

    samples: Array
    repeats: Array  # per output row: whether it looks like the one above
    blended: Array  # the columns of such rows that blend a wall with the background
    picture: Array  # on the default background, with one axis for a whole row


@inner
def _packed(color: Array, brightness: float) -> int:
    packed = 0
    for channel in range(3):
        packed |= min(int(np.rint(color[channel] * brightness)), 255) << 8 * channel
    return packed


@inner
def _quad(box: Box, origin: Vec, cos: float, sin: float) -> Quad:
    return (
        to_pixel(add(rotate(corner_of(box, 0), cos, sin), origin)),
        to_pixel(add(rotate(corner_of(box, 1), cos, sin), origin)),
        to_pixel(add(rotate(corner_of(box, 2), cos, sin), origin)),
        to_pixel(add(rotate(corner_of(box, 3), cos, sin), origin)),
    )


@inner
def _mark_dirty(regions: Array, count: int, points: Quad, margin: int) -> int:
    """Add a region to the `count` there are. Like each drawing below, returns the new count."""
    a, b, c, d = points
    for axis in range(2):
        regions[count, axis] = min(a[axis], b[axis], c[axis], d[axis]) - margin
        regions[count, 2 + axis] = max(a[axis], b[axis], c[axis], d[axis]) + margin
    return count + 1


@inner
def _region(regions: Array, index: int) -> Region:
    return regions[index, 0], regions[index, 1], regions[index, 2], regions[index, 3]


@inner
def _draw_goal(canvas: Canvas, scene: Record, regions: Array, count: int) -> int:
    cos, sin = math.cos(scene.goal[2]), math.sin(scene.goal[2])
    for part in range(scene.part_count):
        quad = _quad(box_at(scene.parts, part), (scene.goal[0], scene.goal[1]), cos, sin)
        fill_quad(canvas, quad, _packed(scene.goal_color, 1.0))
        count = _mark_dirty(regions, count, quad, 1)
    return count


@inner
def _draw_block(canvas: Canvas, scene: Record, regions: Array, count: int) -> int:
    cos, sin = math.cos(scene.angle), math.sin(scene.angle)
    edge, fill = _packed(scene.block_color, 1.0), _packed(scene.block_color, world.FILL_BRIGHTNESS)
    for part in range(scene.part_count):
        quad = _quad(box_at(scene.parts, part), (scene.block_x, scene.block_y), cos, sin)
        fill_quad(canvas, quad, fill)
        for corner in range(4):
            stroke(canvas, quad[corner], quad[(corner + 1) & 3], edge)
        count = _mark_dirty(regions, count, quad, _MARGIN)
    return count


@inner
def _draw_agent(canvas: Canvas, scene: Record, regions: Array, count: int) -> int:
    agent, color = to_pixel((scene.agent_x, scene.agent_y)), scene.agent_color
    outer, inside = to_pixel((scene.agent_radius, scene.agent_radius - world.AGENT_RIM))
    fill_disc(canvas, agent, _DISCS[outer, :outer], _packed(color, 1.0))
    fill_disc(canvas, agent, _DISCS[inside, :inside], _packed(color, world.FILL_BRIGHTNESS))
    return _mark_dirty(regions, count, (agent, agent, agent, agent), outer)


@inner
def _draw_ticks(canvas: Canvas, scene: Record, regions: Array, count: int, background: int) -> int:
    for index in range(scene.tick_count):
        a: Pixel = (widen(scene.ticks[index, 0]), widen(scene.ticks[index, 1]))
        b: Pixel = (widen(scene.ticks[index, 2]), widen(scene.ticks[index, 3]))
        smooth_line(canvas, a, b, (_TICK, background))
        count = _mark_dirty(regions, count, (a, a, b, b), 1)
    return count


@inner
def _paint_arena(canvas: Canvas, arena: Arena, image: Array, flat: Array, background: int) -> None:
    """The empty arena, in any colour. `flat` is `image` with one axis for a whole row."""
    height, width, _ = image.shape
    for y in range(height):
        if arena.repeats[y]:
            row, above = flat[y], flat[y - 1]
            for index in range(np.uint64(len(row))):
                row[index] = above[index]
            for x in arena.blended:  # whose rounding depends on the row
                resize_pixels(canvas, (x, y, x + 1, y + 1), image, background)
        else:
            for x in range(width):
                for channel in range(3):
                    image[y, x, channel] = background >> 8 * channel & 255
            resize_pixels(canvas, (0, y, width, y + 1), image, background)


@inner
def _copy_picture(source: Array, target: Array) -> None:
    for y in range(len(target)):
        row, original = target[y], source[y]
        for index in range(np.uint64(len(row))):
            row[index] = original[index]


@kernel
def _draw_scenes(
    scenes: Array,
    rows: Array,
    canvas: Canvas,
    arena: Arena,
    regions: Array,
    look: tuple[bool, bool],
    images: Array,
    flat: Array,
) -> None:
    """`canvas` comes in showing the empty arena, and is left so."""
    (shows_goal, agent_is_under), empty = look, arena.samples
    for index in range(len(rows)):
        scene = scenes[rows[index]]
        background, count = _packed(scene.background_color, 1.0), 0
        if background == _USUAL_BACKGROUND:
            _copy_picture(arena.picture, flat[index])
        else:
            _paint_arena(canvas, arena, images[index], flat[index], background)
        if shows_goal:
            count = _draw_goal(canvas, scene, regions, count)
        for is_agent in (agent_is_under, not agent_is_under):
            if is_agent:
                count = _draw_agent(canvas, scene, regions, count)
            else:
                count = _draw_block(canvas, scene, regions, count)
        for dirty in range(count):
            region = _region(regions, dirty)
            if min(region) < _CLEAR_OF_WALLS[0] or max(region) > _CLEAR_OF_WALLS[1]:
                copy_region(canvas, region, empty, True)  # walls lie on top
        count = _draw_ticks(canvas, scene, regions, count, background)
        for dirty in range(count):
            resize_region(canvas, _region(regions, dirty), images[index], background)
        for dirty in range(count):
            copy_region(canvas, _region(regions, dirty), empty, False)


@kernel
def _draw_arena(canvas: Canvas, image: Array) -> None:
    for ends in WALL_ENDS:
        stroke(canvas, to_pixel(vec_at(ends, 0)), to_pixel(vec_at(ends, 1)), _WALL)
    resize_region(canvas, (0, 0, world.ARENA, world.ARENA), image, _USUAL_BACKGROUND)


class Rasteriser:
    """Draws at one size. Threads may share it: each call borrows a canvas of its own."""

    def __init__(self, width: int, height: int, pygame_version: str) -> None:
        across, down = sample_axis(width, True), sample_axis(height, False)
        self._layout = (across, down, pygame_version == "2.1")
        samples = np.full((len(down.pixels), len(across.pixels)), CLEAR, np.int32)
        picture = np.full((height, width, 3), world.BACKGROUND_COLOR, np.uint8)
        _draw_arena(Canvas(samples, *self._layout), picture)
        middle = samples[len(samples) // 2]
        is_middle = (samples == middle).all(axis=1)[down.taps[:, :2]].all(axis=1)
        repeats = np.concatenate([[False], is_middle[1:] & is_middle[:-1]])
        blended = np.flatnonzero(middle[across.taps[:, 0]] != middle[across.taps[:, 1]])
        self._arena = Arena(samples, repeats, blended, picture.reshape(height, -1))
        self._spare: list[Canvas] = []

    def draw(self, scenes: Array, rows: Array, look: tuple[bool, bool], images: Array) -> None:
        """`look` says whether to show the goal, and whether the agent lies under the block."""
        try:
            canvas = self._spare.pop()
        except IndexError:
            canvas = Canvas(self._arena.samples.copy(), *self._layout)
        regions = np.empty((_MOST_REGIONS, 4), np.int64)
        flat = images.reshape(len(images), *self._arena.picture.shape)
        _draw_scenes(scenes, rows, canvas, self._arena, regions, look, images, flat)
        self._spare.append(canvas)
