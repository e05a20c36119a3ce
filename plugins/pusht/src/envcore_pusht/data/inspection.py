"""Decodes every chunk of a store, one at a time."""

from collections.abc import Callable

import numpy as np

from envcore import DataError
from envcore_pusht.data import layout
from envcore_pusht.data.files import REMEDY
from envcore_pusht.data.reading import Demos
from envcore_pusht.data.store import chunk_shape

_NEVER_ALL_ZERO = ("state", "keypoint", "img")


def other_arrays(demos: Demos) -> list[str]:
    """Name the store's arrays that are no part of Push-T's layout."""
    usual = {*map(layout.key_of, layout.ROW_SHAPES), layout.EPISODE_ENDS}
    return [
        name for name, is_array in demos.store.nodes().items() if is_array and name not in usual
    ]


def check_every_chunk(demos: Demos, progress: Callable[[int], object] = bool) -> None:
    """Decode every chunk, and raise at a damaged one. `progress` is given counts of rows."""
    for name in demos.shapes:
        demos.check(name)
        key = layout.key_of(name)
        array = demos.store.array(key)
        size = chunk_shape(array)[0]
        for start in range(0, demos.steps, size):
            chunk = demos.store.chunk_key(key, array, (start // size, *[0] * (array.ndim - 1)))
            try:
                rows = demos.read(name, start, start + size)
            except DataError as error:
                raise DataError(f"The chunk {chunk} is damaged. {error}") from error
            is_blank = np.count_nonzero(rows.reshape(len(rows), -1), axis=1) == 0
            if name == "action" and is_blank[-2:].all():  # a target at the origin, or lost bytes
                tail = slice(start + int(np.argmax(is_blank)), start + len(rows))
                is_blank &= tail.stop - tail.start > 2 and not demos.may_be_zeros(name, chunk, tail)
            elif name not in _NEVER_ALL_ZERO:
                is_blank[:] = False
            if is_blank.any():
                raise DataError(
                    f"{demos.path}: the chunk {chunk} is damaged: row "
                    f"{start + int(np.argmax(is_blank))} of {key} is all zeros. {REMEDY}"
                )
            progress(len(rows))
    for key in other_arrays(demos):
        _check_other(demos, key)


def _check_other(demos: Demos, key: str) -> None:
    """Check that an array outside Push-T's layout decodes. It may hold any values."""
    if demos.store.description(key).get("dtype") == "|O":
        return
    array = demos.store.array(key, numeric=False)
    if not array.ndim:
        return
    size, stored = chunk_shape(array)[0], sum(1 for _ in demos.store.files.under(key))
    if array.shape[0] > max(demos.steps + demos.surplus_rows, stored * size):
        raise DataError(
            f"{demos.path}: {key} claims {array.shape[0]:,} rows, which it lacks. {REMEDY}"
        )
    list(demos.store.absent_chunks(key, array, array.shape[0]))
    for start in range(0, array.shape[0], size):
        try:
            array[start : start + size]
        except Exception as error:
            raise demos.store.damaged(f"{key}, from row {start}", error) from error
