"""Answers the owner's requests: makes envs, calls them, and closes them."""

from __future__ import annotations

import contextlib
import functools
import importlib.metadata
import inspect
import os
import platform
import random
import re
import socket
import time
import traceback
from pathlib import Path
from typing import Any, Callable, Iterator

import gymnasium
import numpy as np

from .refusals import UnsupportedError
from .search_path import own_files
from .spaces import described
from .wire import WORKING, Wire

_QUIET_SECONDS = 0.05  # after which the owner is told that work goes on
_DRAWN_MODES = ["rgb_array"]
_ENDLESS, _MOST_FRAMES = 2**62, 8


def serve(connection: int, memory: int, import_alone: Callable[..., Any]) -> None:
    """Answer requests until the owner goes."""
    for descriptor in (connection, memory):  # a program that a simulator starts must not hold them
        os.set_inheritable(descriptor, False)
    wire = Wire(socket.socket(fileno=connection), memory, is_lenient=True)
    server = _Server(wire, import_alone)
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            name, argument = wire.receive()
            wire.send(getattr(server, name)(argument))


class _Hosted:
    """One env, with its own states of the global generators if it shares them with others."""

    def __init__(self, env: Any, keeps_generators: bool) -> None:
        self.env = env
        self._states: Any = None
        if keeps_generators:
            self._states = random.Random().getstate(), np.random.RandomState().get_state()

    def do(self, name: str, *arguments: Any) -> Any:
        if self._states is None:
            return getattr(self, name)(*arguments)
        random.setstate(self._states[0])
        np.random.set_state(self._states[1])
        try:
            return getattr(self, name)(*arguments)
        finally:
            self._states = random.getstate(), np.random.get_state()

    def reset(self, seed: int | None, options: Any, seeds_globals: bool = False) -> list[Any]:
        if seeds_globals and seed is not None:
            random.seed(seed)
            np.random.seed(seed % 2**32)
            for space in (self.env.action_space, self.env.unwrapped.action_space):
                space.seed(seed)
        obs, info = self.env.reset(seed=seed, options=options)
        return [_in_type_of(self.env.observation_space, obs), info]

    def step(self, action: Any, draws: bool) -> list[Any]:
        # Only the outermost env is asked: a wrapper might look at the pictures.
        is_blind = not draws and hasattr(type(self.env), "step_without_pictures")
        step = self.env.step_without_pictures if is_blind else self.env.step
        obs, reward, terminated, truncated, info = step(action)
        obs = _in_type_of(self.env.observation_space, obs)
        return [obs, _one_number(reward), bool(terminated), bool(truncated), info]

    def call(self, name: str, arguments: Any, keywords: Any) -> Any:
        found = getattr(self._owner_of(name), name)
        return found(*arguments, **keywords) if callable(found) else found

    def film(self) -> Any:
        return self.env.film_frame() if hasattr(type(self.env), "film_frame") else self.env.render()

    def limit(self, steps: int | None) -> None:
        with contextlib.suppress(AttributeError):  # it has none, so its owner's is the only one
            self.assign("_max_episode_steps", steps or _ENDLESS)

    def joints(self) -> dict[str, Any]:
        data = getattr(self.env.unwrapped, "data", None)
        return {name: getattr(data, name) for name in ("qpos", "qvel") if hasattr(data, name)}

    def assign(self, name: str, value: Any) -> None:
        setattr(self._owner_of(name), name, value)

    def _owner_of(self, name: str) -> Any:
        env = self.env
        while name not in dir(env) and isinstance(env, gymnasium.Wrapper):
            env = env.env
        getattr(env, name)
        return env


def _one_number(reward: Any) -> Any:
    reward = np.asarray(reward, float)
    if reward.size != 1:
        raise UnsupportedError(
            f"Its reward is a vector of shape {reward.shape}, and not one number. Register an "
            "id that wraps it to give one, as MO-Gymnasium's LinearReward does, in a module of "
            "your own."
        )
    return reward.item()


def _in_type_of(space: Any, obs: Any) -> Any:
    """Copy an observation, with its space's types. An env may reuse its arrays, or share them."""
    if isinstance(space, gymnasium.spaces.Dict):
        return {key: _in_type_of(part, obs[key]) for key, part in space.spaces.items()}
    if isinstance(space, gymnasium.spaces.Tuple):
        return tuple(map(_in_type_of, space.spaces, obs))
    if obs is None or not isinstance(space, gymnasium.spaces.Box):
        return obs
    return np.asarray(obs).astype(space.dtype, casting="same_kind")


class _Server:
    """Each request is a method. It answers `"done"` with a result, or `"raised"` with the error."""

    def __init__(self, wire: Wire, import_alone: Callable[..., Any]) -> None:
        self._wire, self._import_alone = wire, import_alone
        self._envs: list[_Hosted] = []

    def make(self, recipe: dict[str, Any]) -> list[Any]:
        maker, options, known = Path(recipe["maker"]), recipe["options"], None
        shares_generators = recipe["keeps_generators"] and len(recipe["indexes"]) > 1
        try:
            make = self._import_alone(maker.parent, "_envcore_maker", maker.stem).make
            parameters = inspect.signature(make).parameters
            if all(one.kind is not one.VAR_KEYWORD for one in parameters.values()):
                known = list(parameters)
            for index in self._reporting(recipe["indexes"]):
                place = {"env_index": index} if "env_index" in parameters else {}
                self._envs.append(_Hosted(make(**options, **place), shares_generators))
            return ["done", _description(self._envs[0].env)]
        except Exception as error:
            return ["raised", [*_told(error), known]]

    def run(self, calls: list[list[Any]]) -> list[Any]:
        results = []
        try:
            for slot, *call in self._reporting(calls):
                results.append(self._envs[slot].do(*call))
        except Exception as error:
            return ["raised", [*_told(error), len(results)]]
        return ["done", results]

    def close(self, _: None) -> list[Any]:
        while self._envs:
            with contextlib.suppress(Exception):
                self._envs.pop().env.close()
        return ["done", None]

    def _reporting(self, items: Any) -> Iterator[Any]:
        """Yield items, and between slow ones tell the owner that this worker has not hung."""
        told = time.monotonic()
        for item in items:
            if time.monotonic() - told > _QUIET_SECONDS:
                self._wire.send(WORKING)
                told = time.monotonic()
            yield item


def _description(env: Any) -> dict[str, Any]:
    modes = [mode for mode in _DRAWN_MODES if mode in env.metadata.get("render_modes", ())]
    return {
        "spaces": [
            described(env.observation_space, "observation"),
            described(env.action_space, "action"),
        ],
        "files": own_files(),
        "metadata": {**env.metadata, "render_modes": modes},
        "num_starts": getattr(env.unwrapped, "num_starts", None),
        "versions": _versions(),
    }


@functools.lru_cache(maxsize=None)
def _versions() -> dict[str, str]:
    versions = {}
    for one in reversed(list(importlib.metadata.distributions())):  # the first on the path wins
        versions[re.sub("[-_.]+", "-", one.metadata["Name"] or "").lower()] = one.version
    return {"python": platform.python_version(), **dict(sorted(versions.items()))}


def _told(error: Exception) -> list[str]:
    """Give an error's type, its text with the place that raised it, and its traceback."""
    kind = type(error).__name__
    if type(error).__module__.endswith(".refusals"):
        return [kind, str(error), ""]
    frames = traceback.extract_tb(error.__traceback__)
    place = f"({Path(frames[-1].filename).name}, line {frames[-1].lineno})"
    theirs = [one for one in frames if Path(one.filename).parent != Path(__file__).parent]
    trace = "".join(traceback.format_list(theirs[-_MOST_FRAMES:])).rstrip()
    return [kind, f"{error} {place}".strip(), trace and f"\nIn the worker:\n{trace}"]
