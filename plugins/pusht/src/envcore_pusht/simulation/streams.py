"""Each env's random streams: NumPy's PCG64, as four words inside the env's record.

A `Generator` per env would cost a Python call per draw, and would not fit in a snapshot.
"""

import math

import numpy as np

from envcore_pusht.engines.jit import inner, kernel
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

_MULTIPLIER_HIGH = np.uint64(0x2360ED051FC65DA4)
_MULTIPLIER_LOW = np.uint64(0x4385DF649FCCF645)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(0xFFFFFFFF)
_WORD = 2**64


def seeded_words(seed: int | None) -> tuple[int, ...]:
    """The stream of `default_rng(seed)`: its state and increment, high word first."""
    state = np.random.PCG64(seed).state["state"]
    return (*divmod(state["state"], _WORD), *divmod(state["inc"], _WORD))


@inner
def _high_product(a: np.uint64, b: np.uint64) -> np.uint64:
    a_low, a_high, b_low, b_high = a & _LOW_HALF, a >> _HALF, b & _LOW_HALF, b >> _HALF
    middle = a_high * b_low + (a_low * b_low >> _HALF)
    return a_high * b_high + (middle >> _HALF) + (a_low * b_high + (middle & _LOW_HALF) >> _HALF)


@inner
def next_word(stream: Array) -> np.uint64:
    """Advance a PCG64 stream, and return its next 64 bits."""
    high, low = stream[0], stream[1]
    new_low = low * _MULTIPLIER_LOW + stream[3]
    carry = np.uint64(new_low < stream[3])
    new_high = _high_product(low, _MULTIPLIER_LOW) + high * _MULTIPLIER_LOW
    new_high += low * _MULTIPLIER_HIGH + stream[2] + carry
    stream[0], stream[1] = new_high, new_low
    folded, turn = new_high ^ new_low, new_high >> np.uint64(58)
    return np.uint64(folded >> turn | folded << (np.uint64(64) - turn & np.uint64(63)))


@inner
def _uniform(stream: Array) -> float:
    return float(next_word(stream) >> np.uint64(11)) / 2.0**53


@inner
def _draw_positions(stream: Array, start: Array) -> None:
    """Draw four coordinates as `Generator.integers` would: half a word each, by Lemire's method."""
    word, halves_left = np.uint64(0), 0
    for column in range(4):
        low, high = world.AGENT_START_RANGE if column < 2 else world.BLOCK_START_RANGE
        while True:
            if halves_left == 0:
                word, halves_left = next_word(stream), 2
            scaled = (word & _LOW_HALF) * np.uint64(high - low)
            word, halves_left = word >> _HALF, halves_left - 1
            if scaled & _LOW_HALF >= np.uint64(2**32 % (high - low)):
                break
        start[column] = low + float(scaled >> _HALF)


@kernel
def draw_starts(scenes: Array, rows: Array, uniform_angle: bool, starts: Array) -> None:
    """Draw a start for each env. gym-pusht's angle is uniform, and the original's is normal."""
    for index in range(len(rows)):
        stream = scenes[rows[index]].start_stream
        _draw_positions(stream, starts[index])
        if uniform_angle:
            starts[index, 4] = -math.pi + math.tau * _uniform(stream)
        else:
            radius = math.sqrt(-2.0 * math.log(1.0 - _uniform(stream)))
            starts[index, 4] = radius * math.cos(math.tau * _uniform(stream)) * math.tau - math.pi


@kernel
def draw_visibility(scenes: Array, rows: Array, rate: float, visible: Array) -> None:
    """Draw whether each keypoint is visible, with the chance `rate`."""
    for row in rows:
        for point in range(visible.shape[1]):
            visible[row, point] = _uniform(scenes[row].mask_stream) < rate
