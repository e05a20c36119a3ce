"""The pixels that pygame sets for each of its marks."""

import math
from typing import TypeAlias

import numpy as np

from envcore_pusht.engines.compiled.canvas import (
    Canvas,
    fill_region,
    fill_row,
    samples_between,
    shown,
)
from envcore_pusht.engines.compiled.vectors import Vec, clamp, widen
from envcore_pusht.engines.jit import inner
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

Pixel: TypeAlias = tuple[int, int]
Quad: TypeAlias = tuple[Pixel, Pixel, Pixel, Pixel]

_FAR_OUTSIDE = 1e8  # keeps pixel arithmetic inside its integers


def disc_half_widths(radius: int) -> Array:
    """Half the width of each row of a midpoint-circle disc, outwards from its middle."""
    half_widths = np.zeros(radius + 1, np.int64)
    x, y, error = 0, radius, 1 - radius
    while x < y:
        if error >= 0:
            y -= 1
            error -= 2 * y
        x += 1
        error += 2 * x + 1
        half_widths[x] = max(half_widths[x], y)
        if error >= 0:
            half_widths[y] = max(half_widths[y], x)
    return half_widths[1:].copy()


_CAP = disc_half_widths(world.STROKE_RADIUS)


@inner
def to_pixel(point: Vec) -> Pixel:
    x, y = (
        clamp(point[0], -_FAR_OUTSIDE, _FAR_OUTSIDE),
        clamp(point[1], -_FAR_OUTSIDE, _FAR_OUTSIDE),
    )
    return int(np.rint(x)), int(np.rint(y))


@inner
def fill_disc(canvas: Canvas, middle: Pixel, half_widths: Array, color: int) -> None:
    """The disc is centred on the top left corner of its middle pixel."""
    x, y = middle
    start, stop = samples_between(canvas.y, y - len(half_widths), y + len(half_widths) - 1)
    for row in range(start, stop):
        offset = canvas.y.pixels[row] - y
        half = half_widths[offset if offset >= 0 else -offset - 1]
        fill_row(canvas, row, x - half, x + half - 1, color)


@inner
def _widen(canvas: Canvas, span: Pixel, a: Pixel, b: Pixel, y: int) -> Pixel:
    """Widen a span of row `y` to where the edge from `a` to `b` crosses it."""
    top, bottom = (a, b) if a[1] < b[1] else (b, a)
    if y < top[1] or y > bottom[1]:
        return span
    if top[1] == bottom[1]:
        return min(span[0], a[0], b[0]), max(span[1], a[0], b[0])
    offset = (y - top[1]) * (bottom[0] - top[0]) / (bottom[1] - top[1])
    x = top[0] + int(offset) if canvas.truncates_offset else int(offset + top[0])
    return min(span[0], x), max(span[1], x)


@inner
def fill_quad(canvas: Canvas, quad: Quad, color: int) -> None:
    """For convex quadrilaterals."""
    a, b, c, d = quad
    start, stop = samples_between(
        canvas.y, min(a[1], b[1], c[1], d[1]), max(a[1], b[1], c[1], d[1])
    )
    for row in range(start, stop):
        y = canvas.y.pixels[row]
        span = _widen(canvas, _widen(canvas, (world.ARENA, -1), a, b, y), b, c, y)
        span = _widen(canvas, _widen(canvas, span, c, d, y), d, a, y)
        fill_row(canvas, row, span[0], span[1], color)


@inner
def _share_inside(origin: int, travel: int) -> Vec:
    """The shares of a move along one axis between which it is on the canvas."""
    if travel == 0:
        return (0.0, 1.0) if 0 <= origin <= world.ARENA else (1.0, 0.0)
    at_zero, at_side = -origin / travel, (world.ARENA - origin) / travel
    return max(min(at_zero, at_side), 0.0), min(max(at_zero, at_side), 1.0)


@inner
def _along(a: Pixel, b: Pixel, share: float) -> Pixel:
    dx, dy = (b[0] - a[0]) * share, (b[1] - a[1]) * share
    return a[0] + int(dx + math.copysign(0.5, dx)), a[1] + int(dy + math.copysign(0.5, dy))


@inner
def _on_canvas(x: int, y: int) -> bool:
    return 0 <= x < world.ARENA and 0 <= y < world.ARENA


@inner
def _wide_line(canvas: Canvas, a: Pixel, b: Pixel, color: int) -> None:
    """Bresenham's line, with a bar across it at each pixel, started where it enters the canvas."""
    across, down = _share_inside(a[0], b[0] - a[0]), _share_inside(a[1], b[1] - a[1])
    enters, leaves = max(across[0], down[0]), min(across[1], down[1])
    if enters > leaves:
        return
    (x, y), (exit_x, exit_y) = _along(a, b, enters), _along(a, b, leaves)
    dx, dy = abs(b[0] - a[0]), abs(b[1] - a[1])
    step_x, step_y = (1 if a[0] < b[0] else -1), (1 if a[1] < b[1] else -1)
    steep = dx <= dy
    error = -(dy // 2) if steep else dx // 2
    before, after = world.STROKE_RADIUS - 1, world.STROKE_RADIUS
    for _ in range(2 * (dx + dy) + 1):
        bar = (x - before, y, x + after, y) if steep else (x, y - before, x, y + after)
        fill_region(canvas, bar, color)
        if (x - exit_x) * step_x >= 0 and (y - exit_y) * step_y >= 0:
            at_end = y == b[1] if steep else x == b[0]
            if at_end or not (_on_canvas(bar[0], bar[1]) or _on_canvas(bar[2], bar[3])):
                return
        moves_x, moves_y = error > -dx, error < dy
        error += dx * moves_y - dy * moves_x
        x, y = x + step_x * moves_x, y + step_y * moves_y


@inner
def stroke(canvas: Canvas, a: Pixel, b: Pixel, color: int) -> None:
    """A thick segment of pymunk's debug draw: a line, a quadrilateral and two caps."""
    dx, dy = abs(b[0] - a[0]), abs(b[1] - a[1])
    if dx == 0 and dy == 0:
        return
    _wide_line(canvas, a, b, color)
    stretch = world.STROKE_RADIUS / math.sqrt(dx * dx + dy * dy)
    x, y = to_pixel((dy * stretch, dx * stretch))
    quad = ((a[0] - x, a[1] - y), (a[0] + x, a[1] + y), (b[0] + x, b[1] + y), (b[0] - x, b[1] - y))
    fill_quad(canvas, quad, color)
    fill_disc(canvas, a, _CAP, color)
    fill_disc(canvas, b, _CAP, color)


@inner
def _blend(canvas: Canvas, pixel: Pixel, colors: tuple[int, int], opacity: np.float32) -> None:
    column, next_column = samples_between(canvas.x, pixel[0], pixel[0])
    row, next_row = samples_between(canvas.y, pixel[1], pixel[1])
    if column == next_column or row == next_row:
        return
    color, background = colors
    under, blended = shown(widen(canvas.colors[row, column]), background), 0
    for shift in (0, 8, 16):
        new, old = np.float32(color >> shift & 255), np.float32(under >> shift & 255)
        blended |= int(opacity * new + (np.float32(1) - opacity) * old) << shift
    canvas.colors[row, column] = blended


@inner
def smooth_line(canvas: Canvas, a: Pixel, b: Pixel, color: tuple[int, int]) -> None:
    """Wu's antialiased line, in float32. `color` is its own, and the background's."""
    steep = abs(b[0] - a[0]) < abs(b[1] - a[1])
    if steep:
        a, b = (a[1], a[0]), (b[1], b[0])
    if b[0] < a[0]:
        a, b = b, a
    one = np.float32(1)
    slope = np.float32(b[1] - a[1]) / np.float32(max(b[0] - a[0], 1))
    height = np.float32(a[1]) + one  # pygame counts from one row above the canvas
    for major in range(a[0], b[0]):
        minor = math.floor(height)
        opacity = one - height + np.float32(minor)
        _blend(canvas, (minor - 1, major) if steep else (major, minor - 1), color, opacity)
        if minor < height:
            _blend(canvas, (minor, major) if steep else (major, minor), color, one - opacity)
        height += slope
    _blend(canvas, (b[1], b[0]) if steep else b, color, one)
