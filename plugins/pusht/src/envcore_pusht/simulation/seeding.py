"""Seeds NumPy's generators for many envs at once, with NumPy's own results.

NumPy takes 20 µs for each seed, so kernels repeat its arithmetic.
"""

import math
from collections.abc import Sequence

import numpy as np

from envcore_pusht.engines.jit import inner, kernel
from envcore_pusht.simulation.streams import next_word, seeded_words
from envcore_pusht.task import starts, world
from envcore_pusht.task.array_types import Array

_MANY = 32  # fewer are not worth a compilation
_LOW_HALF = 0xFFFFFFFF
_MT_LAG = 397


def _are_many_and_small(seeds: Sequence[int]) -> bool:
    return len(seeds) >= _MANY and max(seeds) <= starts.LARGEST_ORIGINAL_SEED


def streams_of(seeds: Sequence[int]) -> Array:
    """Return the four words of `default_rng(seed)` for each seed."""
    if not _are_many_and_small(seeds):
        return np.array([seeded_words(seed) for seed in seeds], np.uint64)
    streams = np.zeros((len(seeds), 4), np.uint64)
    _seed_streams(np.array(seeds), np.empty(8, np.int64), streams)
    return streams


def put_original_starts(
    generator: np.random.RandomState, places: Array, seeds: Sequence[int], states: Array
) -> None:
    """Write the original's start for each seed into those rows of `states`.

    Seeds that are too large for the original leave their rows as they are.
    """
    if _are_many_and_small(seeds):
        _draw_original_starts(np.array(seeds), places, np.empty(3, np.int64), states)
        return
    for place, seed in zip(places.tolist(), seeds, strict=True):
        if seed <= starts.LARGEST_ORIGINAL_SEED:
            states[place, :5] = starts.original_start(generator, seed)


@inner
def _hashed(word: int, salt: int, factor: int) -> tuple[int, int]:
    """Hash a word as `SeedSequence` does, and return it with the next salt."""
    next_salt = salt * factor & _LOW_HALF
    word = (word ^ salt) * next_salt & _LOW_HALF
    return word ^ word >> 16, next_salt


@kernel
def _seed_streams(seeds: Array, halves: Array, streams: Array) -> None:
    for index in range(len(seeds)):
        salt, stream = 0x43B0D7E5, streams[index]
        for place in range(4):
            halves[place], salt = _hashed(0 if place else seeds[index], salt, 0x931E8875)
        for pair in range(16):
            source, target = pair // 4, pair % 4
            if source != target:
                word, salt = _hashed(halves[source], salt, 0x931E8875)
                word = 0xCA01F9DD * halves[target] - 0x4973F715 * word & _LOW_HALF
                halves[target] = word ^ word >> 16
        salt = 0x8B51F9DD
        for place in range(4):
            halves[place + 4] = halves[place]
        for place in range(8):
            halves[place], salt = _hashed(halves[place], salt, 0x58F38DED)
        # PCG64 takes a state and an increment from those, and steps before and after the state.
        stream[2] = (halves[4] | halves[5] << 32) << 1 | halves[7] >> 31
        stream[3] = (halves[6] | halves[7] << 32) << 1 | 1
        stream[1] = stream[3] + np.uint64(halves[2] | halves[3] << 32)
        stream[0] = stream[2] + np.uint64((halves[0] | halves[1] << 32) + (stream[1] < stream[3]))
        next_word(stream)


@inner
def _following(word: int, place: int) -> int:
    """The word at `place` of MT19937's first state, from the one before."""
    return 1812433253 * (word ^ word >> 30) + place & _LOW_HALF


@inner
def _twister_word(cursor: Array) -> int:
    """Draw the next word of MT19937. Only the first 227 are right; a start needs about nine."""
    place, near, far = cursor[0] + 1, cursor[1], cursor[2]
    cursor[0], cursor[1], cursor[2] = (
        place,
        _following(near, place),
        _following(far, place + _MT_LAG),
    )
    joined = near & 0x80000000 | cursor[1] & 0x7FFFFFFF
    word: int = far ^ joined >> 1 ^ (joined & 1) * 0x9908B0DF
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


@inner
def _twister_signed(cursor: Array) -> float:
    """Draw a uniform number between -1 and 1 from MT19937."""
    return (
        2.0 * (((_twister_word(cursor) >> 5) * 2**26 + (_twister_word(cursor) >> 6)) / 2**53) - 1.0
    )


@kernel
def _draw_original_starts(seeds: Array, places: Array, cursor: Array, states: Array) -> None:
    for index in range(len(seeds)):
        start, far = states[places[index]], seeds[index]
        for place in range(1, _MT_LAG + 1):
            far = _following(far, place)
        cursor[0], cursor[1], cursor[2] = 0, seeds[index], far
        for column in range(4):
            low, high = world.AGENT_START_RANGE if column < 2 else world.BLOCK_START_RANGE
            start[column] = high
            while start[column] >= high:  # `randint` keeps nine bits for either range
                start[column] = low + (_twister_word(cursor) & 511)
        y = square = 0.0
        while not 0.0 < square < 1.0:  # `randn` is Marsaglia's polar method
            x, y = _twister_signed(cursor), _twister_signed(cursor)
            square = x * x + y * y
        start[4] = math.sqrt(-2.0 * math.log(square) / square) * y * 2 * math.pi - math.pi
