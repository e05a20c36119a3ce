"""The pixels that pygame sets for each of its marks."""

import math
from typing import TypeAlias

import numpy as np

from envcore_pusht.engines.compiled.canvas import CLEAR, TILE, Span, fill_spans, samples_between
from envcore_pusht.engines.compiled.vectors import Vec, clamp, greatest, least, widen
from envcore_pusht.engines.jit import apart, inlined, inner
from envcore_pusht.engines.wide import WIDTH, Wide, load, truncated, where
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record

Pixel: TypeAlias = tuple[int, int]
Quad: TypeAlias = tuple[Pixel, Pixel, Pixel, Pixel]

_BEFORE, _AFTER = world.STROKE_RADIUS - 1, world.STROKE_RADIUS  # a wide line, across its middle
_FAR_OUTSIDE = 1e8  # keeps pixel arithmetic inside its integers


def disc_half_widths(radius: int) -> Array:
    """List half the width of each row of a midpoint-circle disc, outwards from its middle."""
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
            row = max(y, 1)  # 0, which only a radius of 1 gives, mirrors to the same two rows
            half_widths[row] = max(half_widths[row], x)
    return half_widths[1:].copy()


_RADII = range(world.LARGEST_AGENT_RADIUS + 1)
DISCS = np.array(
    [np.resize(disc_half_widths(max(one, 1)), len(_RADII)) for one in _RADII], np.int32
)


@inner
def to_pixel(point: Vec) -> Pixel:
    """Round a point to the nearest pixel."""
    x, y = (
        clamp(point[0], -_FAR_OUTSIDE, _FAR_OUTSIDE),
        clamp(point[1], -_FAR_OUTSIDE, _FAR_OUTSIDE),
    )
    return int(np.rint(x)), int(np.rint(y))


@apart
def fill_disc(canvas: Record, middle: Pixel, radius: int, color: int) -> None:
    """Draw a disc, centred on the top left corner of its middle pixel."""
    x, y = middle
    start, stop = samples_between(canvas.y, y - radius, y + radius - 1)
    while start < stop:
        for lane in range(min(stop - start, WIDTH)):
            offset = canvas.y.pixels[start + lane] - y
            canvas.scratch[0, lane] = DISCS[radius, max(offset, -offset - 1)]
        half = load(canvas.scratch[0], 0)
        fill_spans(canvas, start, stop, (x - half, x + half - 1), color)
        start += WIDTH


@inlined
def _widened(canvas: Record, span: Span, a: Pixel, b: Pixel, y: Wide) -> Span:
    """Widen the spans of the rows `y` to where the edge from `a` to `b` crosses them."""
    top, bottom = (a, b) if a[1] < b[1] else (b, a)
    offset = (y - top[1]) * float(bottom[0] - top[0]) / max(bottom[1] - top[1], 1)
    x = top[0] + truncated(offset) if canvas.truncates_offset else truncated(offset + top[0])
    other_x = where(top[1] == bottom[1], bottom[0], x)  # a level edge counts with both ends
    crosses = (y >= top[1]) & (y <= bottom[1])
    return (
        where(crosses, least(span[0], least(x, other_x)), span[0]),
        where(crosses, greatest(span[1], greatest(x, other_x)), span[1]),
    )


@apart
def fill_quad(canvas: Record, quad: Quad, color: int) -> None:
    """Draw a filled convex quadrilateral."""
    a, b, c, d = quad
    start, stop = samples_between(
        canvas.y, min(a[1], b[1], c[1], d[1]), max(a[1], b[1], c[1], d[1])
    )
    while start < stop:
        y = load(canvas.y.pixels, start)
        span = y * 0 + world.ARENA, y * 0 - 1
        span = _widened(canvas, _widened(canvas, span, a, b, y), b, c, y)
        span = _widened(canvas, _widened(canvas, span, c, d, y), d, a, y)
        fill_spans(canvas, start, stop, span, color)
        start += WIDTH


@inner
def _share_inside(origin: int, travel: int) -> Vec:
    """Find the shares of a move along one axis between which it is on the canvas."""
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


@inlined
def _drift(steps: Wide, major: int, minor: int) -> Wide:
    """How far Bresenham's line moves along its minor axis in some steps, before rounding down."""
    return (steps * minor + (major - 1) // 2) / major


@inlined
def _steps_to_drift(drift: Wide, major: int, minor: int, most: int) -> Wide:
    """Find the first step at which Bresenham's line has drifted that far, or `most`."""
    steps = (drift * major - (major - 1) // 2 + minor - 1) / minor
    return truncated(where(drift > 0, least(steps, most), 0))


@apart
def _clipped(a: Pixel, b: Pixel) -> tuple[Pixel, int]:
    """Find where pygame starts a wide line, and how many pixels it goes on for."""
    dx, dy = abs(b[0] - a[0]), abs(b[1] - a[1])
    if _on_canvas(a[0], a[1]) & _on_canvas(b[0], b[1]):
        return a, max(dx, dy) + 1
    across, down = _share_inside(a[0], b[0] - a[0]), _share_inside(a[1], b[1] - a[1])
    enters, leaves = max(across[0], down[0]), min(across[1], down[1])
    if enters > leaves:
        return a, 0
    start, (exit_x, exit_y) = _along(a, b, enters), _along(a, b, leaves)
    step_x, step_y = (1 if a[0] < b[0] else -1), (1 if a[1] < b[1] else -1)
    for steps in range(2 * (dx + dy) + 1):
        drift = int(_drift(steps, max(dx, dy), min(dx, dy)))
        if dx <= dy:
            x, y = start[0] + step_x * drift, start[1] + step_y * steps
            goes_on = (y != b[1]) & (_on_canvas(x - _BEFORE, y) | _on_canvas(x + _AFTER, y))
        else:
            x, y = start[0] + step_x * steps, start[1] + step_y * drift
            goes_on = (x != b[0]) & (_on_canvas(x, y - _BEFORE) | _on_canvas(x, y + _AFTER))
        if ((x - exit_x) * step_x >= 0) & ((y - exit_y) * step_y >= 0) & ~goes_on:
            break
    return start, steps + 1


@apart
def _wide_line(canvas: Record, a: Pixel, b: Pixel, color: int) -> None:
    """Draw Bresenham's line with a bar across it at each pixel, as a span in each row."""
    (x, y), length = _clipped(a, b)
    dx, dy = abs(b[0] - a[0]), abs(b[1] - a[1])
    step_x, step_y = (1 if a[0] < b[0] else -1), (1 if a[1] < b[1] else -1)
    end_y = y + step_y * (length - 1 if dx <= dy else int(_drift(length - 1, dx, dy)))
    start, stop = samples_between(canvas.y, min(y, end_y) - _BEFORE, max(y, end_y) + _AFTER)
    while start < stop:
        below = load(canvas.y.pixels, start) - y
        if dx <= dy:
            first = last = below * step_y
            middle = x + step_x * truncated(_drift(first, dy, dx))
            span = middle - _BEFORE, middle + _AFTER
        else:
            nearest = least((below - _AFTER) * step_y, (below + _BEFORE) * step_y)
            first = _steps_to_drift(nearest, dx, dy, length)
            last = _steps_to_drift(nearest + _BEFORE + _AFTER + 1, dx, dy, length) - 1
            span = (x + first, x + last) if step_x > 0 else (x - last, x - first)
        is_drawn = (first >= 0) & (first <= last) & (last < length)
        fill_spans(canvas, start, stop, (span[0], where(is_drawn, span[1], -1)), color)
        start += WIDTH


@apart
def stroke(canvas: Record, a: Pixel, b: Pixel, color: int) -> None:
    """Draw a thick side as pymunk's debug draw does: a line, a quadrilateral, and a cap at `a`.

    The next side of the outline gives the cap at its end.
    """
    dx, dy = abs(b[0] - a[0]), abs(b[1] - a[1])
    if dx == 0 and dy == 0:
        return
    _wide_line(canvas, a, b, color)
    stretch = world.STROKE_RADIUS / math.sqrt(dx * dx + dy * dy)
    x, y = to_pixel((dy * stretch, dx * stretch))
    quad = ((a[0] - x, a[1] - y), (a[0] + x, a[1] + y), (b[0] + x, b[1] + y), (b[0] - x, b[1] - y))
    fill_quad(canvas, quad, color)
    fill_disc(canvas, a, world.STROKE_RADIUS, color)


@apart
def _blend(canvas: Record, pixel: Pixel, color: int, opacity: np.float32) -> None:
    column, next_column = samples_between(canvas.x, pixel[0], pixel[0])
    row, next_row = samples_between(canvas.y, pixel[1], pixel[1])
    if column == next_column or row == next_row:
        return
    under, blended = widen(canvas.colors[row, column]), 0
    under = canvas.background if under == CLEAR else under
    for shift in (0, 8, 16):
        new, old = np.float32(color >> shift & 255), np.float32(under >> shift & 255)
        blended |= int(opacity * new + (np.float32(1) - opacity) * old) << shift
    canvas.colors[row, column] = blended
    canvas.dirty[row] |= 1 << column // TILE


@apart
def smooth_line(canvas: Record, a: Pixel, b: Pixel, color: int) -> None:
    """Draw Wu's antialiased line, in float32 as pygame does."""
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
