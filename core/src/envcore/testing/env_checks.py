"""Checks of a single env. Those that concern returned values also try its batch."""

import copy
import functools
import importlib.util
import multiprocessing
import re
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import check_env

from envcore import api
from envcore._host.registry import REGISTRY
from envcore.errors import EnvcoreError, summarize
from envcore.testing.subject import (
    CannotRun,
    Check,
    Subject,
    actions_for,
    arrays_in,
    expect,
    expect_value_error,
    play,
    raised_by,
    same,
)
from envcore.toolkit.aliases import Observation, Rendering
from envcore.toolkit.trees import map_leaves

_LONG, _SHORT = 100, 20  # steps


def _gymnasium(subject: Subject) -> None:
    with subject.make() as env, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Those two parts make a second env beside the first; we check them one at a time.
        check_env(env.unwrapped, skip_render_check=True, skip_close_check=True)


def expect_in_space(env: Any, steps: int) -> None:
    """Play some steps, and check that each observation lies in the space and has its dtype."""

    def dtypes(obs: Observation) -> Observation:
        return map_leaves(lambda leaf: getattr(leaf, "dtype", None) if np.ndim(leaf) else None, obs)

    wanted = dtypes(env.observation_space.sample())
    for index, (obs, *_) in enumerate(play(env, steps)):
        space = env.observation_space
        expect(obs in space, f"Observation {index}, {obs!r:.200}, is outside {space!r:.200}.")
        expect(dtypes(obs) == wanted, f"Observation {index} has dtype {dtypes(obs)}, not {wanted}.")


def _in_space(subject: Subject) -> None:
    for size in subject.sizes:
        with subject.make(size) as env:
            expect_in_space(env, _LONG)


def _seeds(subject: Subject) -> None:
    for size in subject.sizes:
        runs = []
        for repeats in (2, 1):  # on a used env, and on a new one
            with subject.make(size) as env:
                for _ in range(repeats):
                    runs.append(
                        [copy.deepcopy(result[:-1]) for result in play(env, _SHORT, seed=7)]
                    )
        for other in runs[1:]:
            for index, (first, again) in enumerate(zip(runs[0], other, strict=False)):
                expect(
                    same(first, again),
                    f"With seed 7, result {index} was {first!r:.150}, then {again!r:.150}.",
                )


def _not_reused(subject: Subject) -> None:
    for size in subject.sizes:
        with subject.make(size) as env:
            kept: list[tuple[Any, Any]] = []
            for result in play(env, _SHORT):
                new = arrays_in(result)
                for old, then in kept:
                    is_shared = any(np.shares_memory(old, array) for array in new)
                    expect(
                        same(old, then) and not is_shared,
                        f"A later call changed or reused {then!r:.150}.",
                    )
                kept = [*kept[-100:], *((array, array.copy()) for array in new)]


def expect_frame(frame: Rendering, what: str) -> None:
    """Check that a frame is a uint8 RGB picture. `what` names its source."""
    found = (getattr(frame, "dtype", type(frame).__name__), getattr(frame, "shape", ()))
    is_picture = (
        isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.shape[2:] == (3,)
    )
    expect(is_picture, f"{what} gave {found[0]} of shape {found[1]}, not uint8 (H, W, 3).")


def _render_modes(subject: Subject) -> None:
    with subject.make() as env:
        modes = list(env.unwrapped.metadata.get("render_modes", ()))
    if "rgb_array" in modes:
        modes += ["rgb_array_list", "human"]
    if not importlib.util.find_spec("pygame"):
        modes = [mode for mode in modes if mode != "human"]
    if not modes:
        raise CannotRun("The env has no render mode to try.")
    for mode in dict.fromkeys(modes):
        for size in subject.sizes if mode == "rgb_array" else [None]:
            with subject.make(size, render_mode=mode) as env:
                list(play(env, 2))
                drawn = env.render()
            if mode.startswith("rgb_array"):
                frames = [drawn] if size is None and mode == "rgb_array" else drawn
                expect(
                    frames is not None and len(frames) >= (size or 1),
                    f"render_mode={mode!r} gave too few frames.",
                )
                for frame in frames:
                    expect_frame(frame, f"render_mode={mode!r}")


def first_observation(spec_json: str) -> Observation:
    """Make an env from its spec as JSON, and return its start for seed 7."""
    with gymnasium.make(EnvSpec.from_json(spec_json), disable_env_checker=True) as env:
        return env.reset(seed=7)[0]


def _spec(subject: Subject) -> None:
    with subject.setup() as setup:
        with api.make(subject.name, **setup.options) as env:
            assert env.spec is not None
            spec_json = env.spec.to_json()
            here = first_observation(spec_json) if subject.is_deterministic else None
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            there = pool.submit(first_observation, spec_json).result()  # the kit's own limit holds
    expect(
        here is None or same(here, there),
        f"Seed 7 gave {here!r:.150} here, but {there!r:.150} in a worker.",
    )


def _close(subject: Subject) -> None:
    for size in subject.sizes:
        for steps in (0, 2):
            with subject.make(size) as env:  # which closes it again
                if steps:
                    list(play(env, steps))
                env.close()


def _writable(subject: Subject) -> None:
    for size in subject.sizes:
        runs: list[list[Any]] = [[], []]
        for scribbles in (False, True):
            with subject.make(size) as env:
                for result in play(env, 5):
                    runs[scribbles].append(copy.deepcopy(result[:-1]))
                    for array in arrays_in(result):
                        expect(
                            array.flags.writeable,
                            f"A returned array, {array!r:.100}, is read-only.",
                        )
                        if scribbles:
                            array[...] = 0
        expect(
            not subject.is_deterministic or same(runs[0], runs[1]),
            "Changing returned arrays changed the episode.",
        )


def _bad_actions(subject: Subject) -> None:
    for size in subject.sizes:
        with subject.make(size) as env:
            (good,) = actions_for(env, 1)
            if not isinstance(good, np.ndarray | np.generic):
                raise CannotRun("Only actions that are one array are tried.")
            env.reset(seed=0)
            expected = copy.deepcopy(env.step(good)[:4])
            env.reset(seed=0)
            expect_value_error(
                functools.partial(env.step, np.stack([good] * 3, -1)), "A misshapen action"
            )
            for value in (np.nan, np.inf) if isinstance(env.action_space, Box) else ():
                bad = np.array(good, float)
                bad.flat[-1] = value
                error = expect_value_error(
                    functools.partial(env.step, bad), f"An action with {value}"
                )
                names_env = size is None or re.search(rf"\b{size - 1}\b", str(error))
                expect(names_env, f"The batch's error does not name the env: {error}")
            after = env.step(good)[:4]
            expect(
                not subject.is_deterministic or same(after, expected),
                "A refused action changed the state.",
            )


def _error_wording(subject: Subject) -> None:
    def make_misspelt(size: int | None) -> None:
        with subject.make(size, render_mod="rgb_array"):
            pass

    for size in subject.sizes:
        with subject.setup(size):  # a reason to skip is not the error that we await
            pass
        error = raised_by(functools.partial(make_misspelt, size), "The option render_mod")
        expect(isinstance(error, EnvcoreError), f"An unknown option raised {summarize(error)}.")
        expect("render_mode" in str(error), f"The error does not suggest render_mode: {error}")


def _labels(subject: Subject) -> None:
    expect(re.search(r"-v\d+$", subject.name), "The id has no version.")
    expect(REGISTRY.env_info(subject.name).description.strip(), "The description is empty.")


CHECKS = [
    Check("check_env", _gymnasium, "Follow Gymnasium's Env API; its message names the rule."),
    Check("observations_in_space", _in_space, "Widen the space, or cast and clip the observation."),
    Check(
        "same_seed_same_episode",
        _seeds,
        "Call super().reset(seed=seed), draw only from self.np_random, and clear all state in "
        "reset. For an outside simulator, declare nondeterministic=True.",
        applies=lambda subject: subject.is_deterministic,
    ),
    Check("arrays_not_reused", _not_reused, "Return copies, never the env's own buffers."),
    Check(
        "render_modes",
        _render_modes,
        "Draw each mode in metadata['render_modes'], with no display.",
    ),
    Check(
        "spec_in_json_and_worker",
        _spec,
        "Keep options plain JSON, and let make_env depend on nothing that only this process has.",
    ),
    Check("close_twice", _close, "Make close() do nothing when there is nothing left to free."),
    Check("outputs_belong_to_caller", _writable, "Return writable copies.", required=False),
    Check(
        "bad_actions",
        _bad_actions,
        "Begin step with envcore.actions.checked_action.",
        required=False,
    ),
    Check(
        "error_wording",
        _error_wording,
        "Read options with envcore.options.parse_options.",
        required=False,
    ),
    Check(
        "id_and_description",
        _labels,
        "End the id in -v0, and say what the task is.",
        required=False,
    ),
]
