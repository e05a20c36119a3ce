"""The pixels of the 512 x 512 picture that a bilinear resize reads, and that resize.

At 96 px the resize reads 192 of the 512 rows and columns, so only those are ever drawn. The
arithmetic is OpenCV's: float32 positions and 11-bit weights.
"""

from typing import TypeAlias

import numpy as np

from envcore_pusht.engines.compiled.vectors import clamp, lowest_bit, widen
from envcore_pusht.engines.jit import inlined, inner
from envcore_pusht.engines.wide import (
    WIDTH,
    Wide,
    lane_numbers,
    load,
    load_pairs,
    prefetch,
    store,
    store_rgb,
    where,
)
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record
from envcore_pusht.task.options import LARGEST_PICTURE

Span: TypeAlias = tuple[Wide, Wide]  # the first and the last arena pixel, in each of some rows

TILE = 2 * WIDTH  # samples of a row that are marked as dirty together
CLEAR = 1 << 24  # a sample that shows the background, whose colour is each env's own
ON_TOP = 1 << 25  # marks a wall's sample, which only a contact's tick may cover
_WEIGHT_ONE = 2048
_CACHE_LINE = 64
_ROOM = world.ARENA + TILE  # a vector may reach past the last item
_LEADING = np.array([-1] * WIDTH + [0] * WIDTH, np.int32)  # a window on it masks the first lanes

# How one side of the picture is sampled.
_AXIS = np.dtype(
    [
        ("count", "i8"),
        ("pixels", "i4", (_ROOM,)),  # the arena pixel of each sample
        ("samples_before", "u2", (_ROOM,)),  # per arena pixel, and one past the last
        ("taps", "u2", (2, LARGEST_PICTURE + WIDTH)),  # the two samples of each output pixel
        ("weights", "i4", (2, LARGEST_PICTURE + WIDTH)),
        ("readers", "i4", (_ROOM // TILE, 2)),  # per tile: the range of output pixels that read it
    ],
    align=True,
)
CANVAS = np.dtype(
    [
        ("colors", "i4", (world.ARENA, _ROOM)),  # packed RGB of each sample, by row and column
        ("empty", "i4", (world.ARENA, _ROOM)),  # the same, with nothing on the floor
        ("dirty", "u4", (world.ARENA,)),  # per row: a bit for each tile in which those two differ
        ("scratch", "i4", (2, WIDTH)),
        ("x", _AXIS),
        ("y", _AXIS),
        ("background", "i8"),
        ("unfetched", "i8"),  # the address in the output from which it may not be in the cache
        ("truncates_offset", "?"),  # as pygame 2.1 does where a polygon's edge crosses a row
        ("is_paired", "?"),  # output column x reads samples 2x and 2x + 1, as up to 256 px
    ],
    align=True,
)


def pack(color: tuple[int, int, int]) -> int:
    """Pack a colour into one integer, with red in its lowest byte."""
    return color[0] | color[1] << 8 | color[2] << 16


def sample_axis(size: int, horizontal: bool) -> Record:
    """Work out which arena pixels a resize to `size` reads along one axis, and their weights."""
    position = ((np.arange(size) + 0.5) * (1 / (size / world.ARENA)) - 0.5).astype(np.float32)
    first = np.floor(position).astype(np.int64)
    share = position - first.astype(np.float32)
    if horizontal:  # OpenCV drops the second tap at the sides, but not at the top and bottom
        share[(first < 0) | (first >= world.ARENA - 1)] = 0
    read = np.clip([first, first + 1], 0, world.ARENA - 1)
    axis, pixels, tiles = np.zeros(1, _AXIS)[0], np.unique(read), np.arange(0, _ROOM, TILE)
    axis["count"], axis["pixels"][: len(pixels)] = len(pixels), pixels
    axis["samples_before"] = np.searchsorted(pixels, np.arange(_ROOM))
    axis["taps"][:, :size] = taps = np.searchsorted(pixels, read)
    axis["weights"][:, :size] = np.rint(np.stack([1 - share, share]) * _WEIGHT_ONE)
    axis["readers"].T[:] = taps[1].searchsorted(tiles), taps[0].searchsorted(tiles + TILE)
    return axis


@inlined
def samples_between(axis: Record, low: int, high: int) -> tuple[int, int]:
    """Return the range of samples from arena pixel `low` to `high`, which may be empty."""
    start = axis.samples_before[min(max(low, 0), world.ARENA)]
    stop = axis.samples_before[min(max(high + 1, 0), world.ARENA)]
    return widen(start), widen(stop)


@inner
def fill_spans(canvas: Record, first_row: int, stop_row: int, span: Span, color: int) -> None:
    """Colour a span of pixels in each of up to `WIDTH` rows. Walls stay on top."""
    store(canvas.scratch[0], 0, clamp(span[0], 0, world.ARENA))
    store(canvas.scratch[1], 0, clamp(span[1] + 1, 0, world.ARENA))
    for lane in range(min(stop_row - first_row, WIDTH)):
        prefetch(canvas.unfetched)  # a line at a time, so that memory works while we draw
        canvas.unfetched += _CACHE_LINE
        row = np.uint64(first_row + lane)
        start = widen(canvas.x.samples_before[np.uint64(canvas.scratch[0, lane])])
        stop = widen(canvas.x.samples_before[np.uint64(canvas.scratch[1, lane])])
        if start < stop:
            canvas.dirty[row] |= (2 << (stop - 1) // TILE) - (1 << start // TILE)
        while start < stop:
            old = load(canvas.colors[row], start)
            # Not `where`: LLVM makes a masked store of that, which is very slow on AMD's chips.
            covered = load(_LEADING, max(WIDTH - (stop - start), 0)) & old - ON_TOP >> 31
            store(canvas.colors[row], start, old + (color - old & covered))
            start += WIDTH


@inlined
def wipe(canvas: Record) -> None:
    """Restore the empty arena in every tile that was drawn on."""
    for row in range(canvas.y.count):
        tiles, canvas.dirty[row] = widen(canvas.dirty[row]), 0
        while tiles:
            start, tiles = lowest_bit(tiles) * TILE, tiles & tiles - 1
            store(canvas.colors[row], start, load(canvas.empty[row], start))
            store(canvas.colors[row], start + WIDTH, load(canvas.empty[row], start + WIDTH))


@inlined
def _read_row(canvas: Record, row: int, x: int) -> tuple[Wide, Wide]:
    """Read the two samples of a row that each output pixel mixes, from column `x` on."""
    if canvas.is_paired:
        left, right = load_pairs(canvas.colors[row], 2 * x)
    else:
        for lane in range(WIDTH):
            for tap in range(2):
                canvas.scratch[tap, lane] = canvas.colors[row, canvas.x.taps[tap, x + lane]]
        left, right = load(canvas.scratch[0], 0), load(canvas.scratch[1], 0)
    background = canvas.background
    return where(left == CLEAR, background, left), where(right == CLEAR, background, right)


@inlined
def _weighed(colors: tuple[Wide, Wide], across: tuple[Wide, Wide], down: int, shift: int) -> Wide:
    """Mix one channel of two samples, and scale it by the weight of their row."""
    mixed = (colors[0] >> shift & 255) * across[0] + (colors[1] >> shift & 255) * across[1]
    return (mixed >> 4) * down >> 16


@inlined
def _resized(canvas: Record, x: int, y: int) -> Wide:
    """Compute `WIDTH` output pixels of row `y`, from column `x` on."""
    upper, lower = (
        _read_row(canvas, canvas.y.taps[0, y], x),
        _read_row(canvas, canvas.y.taps[1, y], x),
    )
    across = load(canvas.x.weights[0], x), load(canvas.x.weights[1], x)
    packed = lane_numbers() * 0
    for channel in range(3):
        above = _weighed(upper, across, canvas.y.weights[0, y], 8 * channel)
        below = _weighed(lower, across, canvas.y.weights[1, y], 8 * channel)
        packed = packed | above + below + 2 >> 2 << 8 * channel
    return packed


@inlined
def resize_tiles(canvas: Record, y: int, tiles: int, line: Array) -> None:
    """Recompute the pixels of output row `y` that read some tiles. `line` holds `WIDTH` or more."""
    while tiles:
        tile, tiles = lowest_bit(tiles), tiles & tiles - 1
        x = widen(canvas.x.readers[tile, 0])
        while x < canvas.x.readers[tile, 1]:
            start = min(x, len(line) - WIDTH)
            store_rgb(line, 3 * start, _resized(canvas, start, y))
            x += WIDTH
