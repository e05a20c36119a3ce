"""Pictures of scenes: the empty arena, redrawn only where there is something on it."""

import math

import numpy as np

from envcore_pusht.engines.compiled.canvas import (
    CANVAS,
    CLEAR,
    ON_TOP,
    TILE,
    pack,
    resize_tiles,
    sample_axis,
    wipe,
)
from envcore_pusht.engines.compiled.footprints import (
    DISCS,
    Pixel,
    Quad,
    fill_disc,
    fill_quad,
    smooth_line,
    stroke,
    to_pixel,
)
from envcore_pusht.engines.compiled.vectors import Box, Vec, add, box_at, corner_of, rotate, widen
from envcore_pusht.engines.jit import apart, inner, kernel
from envcore_pusht.engines.wide import WIDTH, aligned_record, copy_array
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record

_WALL, _TICK = pack(world.WALL_COLOR) | ON_TOP, pack(world.TICK_COLOR)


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
def _draw_goal(canvas: Record, scene: Record) -> None:
    cos, sin = math.cos(scene.goal[2]), math.sin(scene.goal[2])
    for part in range(scene.part_count):
        quad = _quad(box_at(scene.parts, part), (scene.goal[0], scene.goal[1]), cos, sin)
        fill_quad(canvas, quad, _packed(scene.goal_color, 1.0))


@inner
def _draw_block(canvas: Record, scene: Record) -> None:
    cos, sin = math.cos(scene.angle), math.sin(scene.angle)
    edge, fill = _packed(scene.block_color, 1.0), _packed(scene.block_color, world.FILL_BRIGHTNESS)
    for part in range(scene.part_count):
        quad = _quad(box_at(scene.parts, part), (scene.block_x, scene.block_y), cos, sin)
        fill_quad(canvas, quad, fill)
        for corner in range(4):
            stroke(canvas, quad[corner], quad[(corner + 1) & 3], edge)


@inner
def _draw_agent(canvas: Record, scene: Record) -> None:
    agent, color = to_pixel((scene.agent_x, scene.agent_y)), scene.agent_color
    outer, inside = to_pixel((scene.agent_radius, scene.agent_radius - world.AGENT_RIM))
    fill_disc(canvas, agent, outer, _packed(color, 1.0))
    fill_disc(canvas, agent, inside, _packed(color, world.FILL_BRIGHTNESS))


@inner
def _draw_ticks(canvas: Record, scene: Record) -> None:
    for index in range(scene.tick_count):
        a: Pixel = (widen(scene.ticks[index, 0]), widen(scene.ticks[index, 1]))
        b: Pixel = (widen(scene.ticks[index, 2]), widen(scene.ticks[index, 3]))
        smooth_line(canvas, a, b, _TICK)


@apart
def _draw_arena(canvas: Record, kinds: Array, lines: Array) -> None:
    for y in range(len(kinds)):
        if kinds[y] == y:
            resize_tiles(canvas, y, (1 << (canvas.x.count + TILE - 1) // TILE) - 1, lines[y])


@kernel
def _draw_scenes(
    scenes: Array,
    rows: Array,
    images: Array,
    shows_goal: bool,
    agent_is_under: bool,
    canvases: Array,
    kinds: Array,
    lines: Array,
) -> None:
    """Draw scenes into `images`, on a canvas that is empty before and after.

    The empty arena's picture has only a few kinds of row. `kinds` has each output row's first
    twin, and `lines` the pixels of those, on the canvas's latest background.
    """
    canvas = canvases[0]
    for index in range(len(rows)):
        scene, image = scenes[rows[index]], images[index]
        canvas.unfetched = image.ctypes.data
        if canvas.background != _packed(scene.background_color, 1.0):
            canvas.background = _packed(scene.background_color, 1.0)
            _draw_arena(canvas, kinds, lines)
        if shows_goal:
            _draw_goal(canvas, scene)
        for is_agent in (agent_is_under, not agent_is_under):
            if is_agent:
                _draw_agent(canvas, scene)
            else:
                _draw_block(canvas, scene)
        _draw_ticks(canvas, scene)
        for y in range(len(image)):
            copy_array(lines[kinds[y]], image[y])
            tiles = canvas.dirty[canvas.y.taps[0, y]] | canvas.dirty[canvas.y.taps[1, y]]
            resize_tiles(canvas, y, widen(tiles), image[y])
        wipe(canvas)


def _empty_arena() -> Array:
    """Draw the walls at full size, with the pixels that `stroke` would set."""
    pixels, reach = np.full((world.ARENA, world.ARENA), CLEAR, np.int32), world.STROKE_RADIUS
    for ends in np.array(world.WALLS, int):
        margin = reach * (ends[0] == ends[1])
        (x0, y0), (x1, y1) = ends.min(axis=0) - margin, ends.max(axis=0) + margin
        pixels[y0 : y1 + 1, x0 : x1 + 1] = _WALL
        for x, y in ends:
            for offset, half in enumerate(DISCS[reach, :reach]):
                pixels[[y + offset, y - offset - 1], x - half : x + half] = _WALL
    return pixels


class Rasteriser:
    """Draws at one size. Threads may share it: each call borrows a canvas of its own."""

    def __init__(self, width: int, height: int, pygame_version: str) -> None:
        self._axes = across, down = sample_axis(width, True), sample_axis(height, False)
        self._width, self._truncates_offset = width, pygame_version == "2.1"
        columns, rows = (axis["pixels"][: axis["count"]] for axis in (across, down))
        self._empty, twins = _empty_arena()[np.ix_(rows, columns)], dict[bytes, int]()
        self._kinds = np.array(
            [
                twins.setdefault(self._empty[taps].tobytes() + weights.tobytes(), y)
                for y, taps, weights in zip(
                    range(height), down["taps"].T, down["weights"].T, strict=False
                )
            ]
        )
        self._spare: list[tuple[Array, Array, Array]] = []

    def _new_canvas(self) -> tuple[Array, Array, Array]:
        canvases, (rows, columns) = aligned_record(CANVAS), self._empty.shape
        canvas = canvases[0]
        canvas["x"], canvas["y"] = self._axes
        canvas["colors"][:rows, :columns] = canvas["empty"][:rows, :columns] = self._empty
        canvas["is_paired"], canvas["background"] = columns == 2 * self._width, -1
        canvas["truncates_offset"] = self._truncates_offset
        lines = np.empty((len(self._kinds), max(self._width, WIDTH), 3), np.uint8)
        return canvases, self._kinds, lines

    def draw(self, scenes: Array, rows: Array, look: tuple[bool, bool], images: Array) -> None:
        """Fill `images`. `look` says whether the goal shows and the agent is underneath."""
        try:
            borrowed = self._spare.pop()
        except IndexError:
            borrowed = self._new_canvas()
        if self._width >= WIDTH:
            _draw_scenes(scenes, rows, images, *look, *borrowed)
        else:
            wider = np.empty((len(rows), *borrowed[2].shape), np.uint8)
            _draw_scenes(scenes, rows, wider, *look, *borrowed)
            images[:] = wider[:, :, : self._width]
        self._spare.append(borrowed)
