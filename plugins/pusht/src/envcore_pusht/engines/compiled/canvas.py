"""The pixels of the 512 x 512 picture that a bilinear resize reads, and that resize.

At 96 px the resize reads 192 of the 512 rows and columns, so only those are ever drawn. The
arithmetic is OpenCV's: float32 positions and 11-bit weights.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from envcore_pusht.engines.compiled.vectors import widen
from envcore_pusht.engines.jit import inner
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

Region: TypeAlias = tuple[int, int, int, int]  # arena pixels x0, y0, x1, y1, ends included

_WEIGHT_ONE = 2048


def pack(color: tuple[int, int, int]) -> int:
    return color[0] | color[1] << 8 | color[2] << 16


CLEAR = 1 << 24  # a sample that shows the background, whose colour is each env's own


class Axis(NamedTuple):
    """How one side of the picture is sampled."""

    pixels: Array  # the arena pixel of each sample
    samples_before: Array  # per arena pixel, and one past the last
    taps: Array  # per output pixel: two samples and their weights
    readers: Array  # per sample: the first output pixel that reads it, and one past the last


class Canvas(NamedTuple):
    colors: Array  # packed RGB of each sample, by row and column
    x: Axis
    y: Axis
    truncates_offset: bool  # as pygame 2.1 does where a polygon's edge crosses a row


def sample_axis(size: int, horizontal: bool) -> Axis:
    position = ((np.arange(size) + 0.5) * (1 / (size / world.ARENA)) - 0.5).astype(np.float32)
    first = np.floor(position).astype(np.int64)
    share = position - first.astype(np.float32)
    if horizontal:  # OpenCV drops the second tap at the sides, but not at the top and bottom
        share[(first < 0) | (first >= world.ARENA - 1)] = 0
    read = np.clip(np.stack([first, first + 1], axis=1), 0, world.ARENA - 1)
    pixels = np.unique(read)
    samples = np.searchsorted(pixels, read)
    weights = np.rint(np.stack([1 - share, share], axis=1) * _WEIGHT_ONE).astype(np.int64)
    every = np.arange(len(pixels))
    readers = [
        np.searchsorted(samples[:, 1], every),
        np.searchsorted(samples[:, 0], every, "right"),
    ]
    return Axis(
        pixels,
        np.searchsorted(pixels, np.arange(world.ARENA + 1)),
        np.hstack([samples, weights]),
        np.stack(readers, axis=1),
    )


@inner
def samples_between(axis: Axis, low: int, high: int) -> tuple[int, int]:
    """The range of samples from arena pixel `low` to `high`; empty if there are none."""
    start = axis.samples_before[min(max(low, 0), world.ARENA)]
    stop = axis.samples_before[min(max(high + 1, 0), world.ARENA)]
    return start, stop


@inner
def fill_row(canvas: Canvas, row: int, x0: int, x1: int, color: int) -> None:
    start, stop = samples_between(canvas.x, x0, x1)
    for column in range(np.uint64(start), np.uint64(stop)):  # unsigned: no check for wrap-around
        canvas.colors[np.uint64(row), column] = color


@inner
def fill_region(canvas: Canvas, region: Region, color: int) -> None:
    start, stop = samples_between(canvas.y, region[1], region[3])
    for row in range(start, stop):
        fill_row(canvas, row, region[0], region[2], color)


@inner
def copy_region(canvas: Canvas, region: Region, source: Array, skip_clear: bool) -> None:
    left, right = samples_between(canvas.x, region[0], region[2])
    top, bottom = samples_between(canvas.y, region[1], region[3])
    for row in range(np.uint64(top), np.uint64(bottom)):
        for column in range(np.uint64(left), np.uint64(right)):
            if not (skip_clear and source[row, column] == CLEAR):
                canvas.colors[row, column] = source[row, column]


@inner
def _readers_between(axis: Axis, low: int, high: int) -> tuple[int, int]:
    start, stop = samples_between(axis, low, high)
    if start >= stop:
        return 0, 0
    return axis.readers[start, 0], axis.readers[stop - 1, 1]


@inner
def resize_region(canvas: Canvas, region: Region, image: Array, background: int) -> None:
    """Recompute the output pixels that read a region."""
    left, right = _readers_between(canvas.x, region[0], region[2])
    top, bottom = _readers_between(canvas.y, region[1], region[3])
    resize_pixels(canvas, (left, top, right, bottom), image, background)


@inner
def shown(sample: int, background: int) -> int:
    return background if sample == CLEAR else sample


@inner
def resize_pixels(canvas: Canvas, block: Region, image: Array, background: int) -> None:
    """Recompute a block of output pixels, which must show the background already."""
    left, top, right, bottom = block
    across, down = canvas.x.taps, canvas.y.taps
    for y in range(np.uint64(top), np.uint64(bottom)):
        upper, lower = canvas.colors[down[y, 0]], canvas.colors[down[y, 1]]
        for x in range(np.uint64(left), np.uint64(right)):
            first, second = np.uint64(across[x, 0]), np.uint64(across[x, 1])
            a, b = widen(upper[first]), widen(upper[second])
            c, d = widen(lower[first]), widen(lower[second])
            if (a == b) & (a == c) & (a == d):
                if a != CLEAR:
                    image[y, x, 0], image[y, x, 1], image[y, x, 2] = a & 255, a >> 8 & 255, a >> 16
                continue
            a, b = shown(a, background), shown(b, background)
            c, d = shown(c, background), shown(d, background)
            for channel in range(3):
                shift = 8 * channel
                above = (a >> shift & 255) * across[x, 2] + (b >> shift & 255) * across[x, 3]
                below = (c >> shift & 255) * across[x, 2] + (d >> shift & 255) * across[x, 3]
                total = (down[y, 2] * (above >> 4) >> 16) + (down[y, 3] * (below >> 4) >> 16)
                image[y, x, channel] = (total + 2) >> 2
