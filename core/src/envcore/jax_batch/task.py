"""What a plugin tells the batch about its simulator."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class Painter(Protocol):
    def draw(self, pose: Mapping[str, NDArray[Any]]) -> NDArray[np.uint8]: ...

    def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class JaxTask:
    """One env, as pure functions of a state that has `obs`, `reward`, `done` and `metrics`.

    `pose` picks from a state what a painter needs; `make_painter(width, height, camera)` builds
    one. `randomize` draws model parameters for a batch of keys, and `use_params` is a context in
    which `reset` and `step` read one env's. Batches of one task object share their compiled code.
    """

    name: str
    reset: Callable[[Any], Any]
    step: Callable[[Any, Any], Any]
    action_size: int
    seconds_per_step: float
    action_repeat: int = 1
    clip_actions: bool = False
    ends_early: bool = True  # if only time ends episodes, starts are best made for all at once
    pose: Callable[[Any], Mapping[str, Any]] = lambda state: {}
    make_painter: Callable[[int, int, Any], Painter] | None = None
    randomize: Callable[[Any], Any] = lambda keys: {}
    use_params: Callable[[Any], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
