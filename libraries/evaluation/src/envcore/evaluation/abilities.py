"""What an env or a policy may offer to a run, beyond its usual calls. None of it is required."""

import contextlib
import copy
import inspect
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.aliases import (
    Action,
    Info,
    JsonObject,
    NumpyArray,
    OptionMap,
    ReadOnlyInfo,
    Rendering,
    StepResult,
)
from envcore.toolkit.trees import to_numpy

__all__ = [
    "FilmsAtOwnSize",
    "HasFewStarts",
    "LoadsOwnCode",
    "LooksSeldom",
    "MayRemember",
    "NamesEngine",
    "ReadsSomeInfo",
    "RendersOne",
    "RunsInWorkers",
    "SeedsGlobals",
    "ShowsJoints",
    "SkipsPictures",
    "StepsSome",
    "TellsVariation",
    "split_info",
    "takes_info",
]


@runtime_checkable
class NamesEngine(Protocol):
    """A vector env that can run on several engines. A run records which, and never mixes two."""

    @property
    def engine_name(self) -> str | None:
        """The name of the one that it runs on."""


@runtime_checkable
class RunsInWorkers(Protocol):
    """A vector env whose simulator is in another Python. A run stops if its versions change."""

    @property
    def worker_versions(self) -> Mapping[str, str]:
        """The versions of that Python and of its packages."""


@runtime_checkable
class LoadsOwnCode(Protocol):
    """A vector env whose workers may run unversioned code. A run stops if that code changes."""

    @property
    def worker_files(self) -> Sequence[str]:
        """The source files that they have loaded, apart from those of installed packages."""


@runtime_checkable
class HasFewStarts(Protocol):
    """An env or vector env with a fixed list of starts. The seed, modulo their number, picks one.

    Episodes that have the same start then count as one draw, in intervals and tests.
    """

    @property
    def num_starts(self) -> int | None:
        """How many there are, or `None` if each seed draws its own."""


@runtime_checkable
class RendersOne(Protocol):
    """A vector env that can render one env alone. A run then records videos as it scores."""

    def render_env(self, index: int) -> Rendering:
        """Draw the frame that `render()` would give for the env at `index`."""


@runtime_checkable
class FilmsAtOwnSize(Protocol):
    """A vector env whose `render()` is too small or too slow for videos, at its default size."""

    def film_frame(self, index: int) -> Rendering:
        """Draw a frame of a run's video for the env at `index`."""


@runtime_checkable
class SeedsGlobals(Protocol):
    """A vector env of third-party envs in workers, which may ignore their seeds."""

    def seed_globals_at_reset(self) -> None:
        """From now on, give each env's seed to `random`, NumPy and its action space too."""


@runtime_checkable
class SkipsPictures(Protocol):
    """A vector env that can step without rendering. A run uses that only if it has no wrapper."""

    def step_drawing(self, actions: Action, drawn: NDArray[np.bool_]) -> StepResult:
        """Step as `step` does. An env that is not to be `drawn` may show an earlier image."""


@runtime_checkable
class StepsSome(Protocol):
    """A vector env that can step only some envs, so that idle ones cost a run nothing."""

    def step_some(
        self, actions: Action, stepped: NDArray[np.bool_], drawn: NDArray[np.bool_]
    ) -> StepResult:
        """Do `step_drawing` for the envs that are `stepped`. The others get no reward or info."""


@runtime_checkable
class ShowsJoints(Protocol):
    """A vector env of MuJoCo robots, whose trajectories then have `qpos` and `qvel`."""

    def joint_states(self) -> Mapping[str, NumpyArray]:
        """Give new arrays under those two names, with a row per env. With no joints, give none."""


@runtime_checkable
class TellsVariation(Protocol):
    """A vector env that randomises each env's model. An episode's row then has a `variation`."""

    def variation_of(self, index: int) -> JsonObject:
        """Give what was drawn for the env at `index`, by name. It is empty if nothing was."""


@runtime_checkable
class MayRemember(Protocol):
    """A policy's factory, such as a server's, that may keep state which episodes must not share."""

    def why_one_at_a_time(self, options: OptionMap) -> str | None:
        """Say why episodes must not overlap under these policy `options`, and how they could."""


@runtime_checkable
class LooksSeldom(Protocol):
    """A policy that keeps a queue of actions, and so ignores most of the images that it gets."""

    def reads_next_pictures(self) -> bool:
        """Tell whether any answer will depend on the images of its next call."""


@runtime_checkable
class ReadsSomeInfo(Protocol):
    """A policy that takes `info`, but needs only some entries. No others are kept or tried."""

    @property
    def info_keys(self) -> Collection[str]:
        """The keys that it reads."""


def takes_info(policy: object) -> bool:
    """Tell whether a policy, or a torch module's `forward`, has the parameter `info`.

    Args:
        policy: What a factory returned.
    """
    for function in (policy, getattr(policy, "forward", None)):
        with contextlib.suppress(TypeError, ValueError):  # it has no signature
            if "info" in list(inspect.signature(function).parameters)[1:]:  # type: ignore[arg-type]
                return True
    return False


def split_info(info: ReadOnlyInfo, count: int, keys: Collection[str] | None = None) -> list[Info]:
    """Copy a vector env's info into one for each env. A value that has no rows is every env's.

    Args:
        info: In Gymnasium's layout.
        count: How many envs the vector env has.
        keys: The entries to keep, by default all.
    """
    infos: list[Info] = [{} for _ in range(count)]
    for key, value in info.items():
        is_mask = isinstance(key, str) and key.startswith("_") and key[1:] in info
        if is_mask or (keys is not None and key not in keys):
            continue
        rows = split_info(value, count) if isinstance(value, Mapping) else _rows_of(value, count)
        present = np.broadcast_to(to_numpy(info.get(f"_{key}", True)), count)
        for env in np.flatnonzero(present).tolist():
            infos[env][key] = rows[env]
    return infos


def _rows_of(value: Any, count: int) -> list[Any]:
    if hasattr(value, "shape") and not isinstance(value, np.ndarray):
        value = to_numpy(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value[()]
    has_rows = isinstance(value, np.ndarray | list | tuple) and len(value) == count
    rows = value if has_rows else [value] * count
    # Gymnasium would lay out NumPy's flags as objects.
    return [bool(row) if isinstance(row, np.bool_) else copy.copy(row) for row in rows]
