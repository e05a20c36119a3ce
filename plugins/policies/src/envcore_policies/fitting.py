"""Checks that a policy's file is there, and that its network fits an env."""

import importlib
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from envcore import OptionError, PolicyError, SetupError
from envcore.errors import NoChunksError, suggest, summarize
from envcore.toolkit.aliases import AnySpace, Batch, NumpyArray, Observation
from envcore.toolkit.trees import to_numpy
from envcore_policies.wire import named_parts

Shape: TypeAlias = tuple[int, ...]


def require_file(path: Path) -> Path:
    """Refuse a path that is no file."""
    if not path.is_file():
        raise PolicyError(f"There is no file {path}. Check the path.")
    return path


def framework(module: str, distribution: str) -> ModuleType:
    """Import what a format needs, or say what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise SetupError(
            f"This policy needs {distribution} ({summarize(error)}). Run: pip install "
            f"{distribution}"
        ) from error


def observation_reader(
    space: AnySpace,
    fits: Callable[[Shape], bool],
    wanted: Shape,
    obs_key: str | None,
    obs_steps: int = 1,
) -> Callable[[Observation], NumpyArray]:
    """Return a function that picks the network's input from a batch of observations.

    Of a Dict that is `obs_key`, or else the one key whose shape `fits`. A nested key is as `a/b`.
    """
    history = (obs_steps,) if obs_steps > 1 else ()
    takes = f"The network takes {describe(wanted)}"
    if not isinstance(space, Mapping):
        if obs_key is not None:
            raise OptionError("obs_key is for a Dict observation, and this env has none.")
        if space.shape is None or not fits((*history, *space.shape)):
            given = space if space.shape is None else describe((*history, *space.shape))
            raise PolicyError(
                f"{takes}, but this env observes {given}. Check the id and its options."
            )
        return to_numpy
    parts = named_parts(space)
    shapes = {key: (*history, *one.shape) for key, one in parts if one.shape is not None}
    if obs_key is not None and obs_key not in shapes:
        raise OptionError(f"This env observes no {obs_key!r}. {suggest(obs_key, shapes)}")
    fitting = [key for key, shape in shapes.items() if fits(shape) and obs_key in (None, key)]
    if len(fitting) != 1:
        sizes = ", ".join(f"{key} has {describe(shape)}" for key, shape in shapes.items())
        if fitting:
            remedy = "Choose one with the policy option obs_key"
        else:
            remedy = "Check the id and its options"
        raise PolicyError(f"{takes}, and in this env {sizes}. {remedy}.")
    return lambda obs: to_numpy(dict(named_parts(obs))[fitting[0]])


def attribute_of(envs: Batch, name: str) -> Any:
    """Read an attribute of a batch, or else of its first env. It is `None` if there is none."""
    inner = envs.unwrapped
    if not isinstance(inner, SyncVectorEnv | AsyncVectorEnv):
        return getattr(inner, name, None)
    if all(inner.call("has_wrapper_attr", name)):
        return inner.get_attr(name)[0]
    return None


def require_action_shape(envs: Batch, shape: Shape) -> None:
    """Refuse a network whose actions are not the env's."""
    if (own := envs.single_action_space.shape) != shape:
        wanted = envs.single_action_space if own is None else describe(own)
        raise PolicyError(
            f"The network's actions have {describe(shape)}, but this env's have {wanted}. Check "
            "the id."
        )


def channels_first(shape: Shape) -> Shape:
    """Give the shape of a picture, or of a history of them, with its channels before its rows."""
    if len(shape) < 3:
        return shape
    return (*shape[:-3], shape[-1], *shape[-3:-1])


def with_channels_first(pictures: NumpyArray) -> NumpyArray:
    """Move the channels of some pictures before their rows."""
    return np.moveaxis(pictures, -1, -3)


def require_single_steps(kind: str, obs_steps: int, action_steps: int) -> None:
    """Refuse histories and chunks, for a format that has neither."""
    if obs_steps > 1 or action_steps > 1:
        raise NoChunksError(
            f"{kind} sees one observation, and gives one action. Leave out --obs-steps, "
            "--action-steps and --latency-steps."
        )


def describe(shape: Shape) -> str:
    """Put a shape in words."""
    return f"the shape {shape}" if len(shape) > 1 else f"{math.prod(shape)} number(s)"
