"""Checks of `get_state`, `set_state` and `rollout`, on envs that offer them."""

import copy
import pickle
from typing import Any

import numpy as np

from envcore.batching import take
from envcore.hookspecs import SavesState
from envcore.testing.subject import (
    BATCH_SIZE,
    Check,
    Subject,
    actions_for,
    expect,
    expect_value_error,
    same,
)

_STEPS = 3


def _played(env: Any, actions: list[Any]) -> list[Any]:
    """Step until an episode ends, and list the observations and rewards."""
    results = []
    for action in actions:
        obs, reward, terminated, truncated, _ = env.step(action)
        results.append((obs, reward))
        if np.any(np.logical_or(terminated, truncated).tolist()):
            break
    return results


def _try_one(env: Any, is_batch: bool, tolerance: float) -> None:
    env.reset(seed=0)
    actions, snapshot = actions_for(env, _STEPS), env.get_state()
    twins = {"copy.deepcopy": copy.deepcopy(env), "pickle": pickle.loads(pickle.dumps(env))}
    obs, rewards, _ = env.rollout(np.array(actions) if is_batch else np.array(actions)[:, None])
    expect_value_error(lambda: env.set_state("no snapshot"), "A string as a snapshot")
    first = _played(env, actions)
    env.reset(seed=1)
    env.set_state(snapshot)
    expect(
        same(_played(env, actions), first), "It continues differently after set_state or rollout."
    )
    for how, twin in twins.items():
        expect(same(_played(twin, actions), first), f"Its {how} continues differently.")
        twin.close()
    for step, stepped in enumerate(first):
        index = step if is_batch else (step, 0)
        ahead = take(obs, index), rewards[index]
        expect(same(ahead, stepped, tolerance), f"rollout differs from stepping, at step {step}.")


def _saves_state(subject: Subject) -> None:
    with subject.setup() as setup:
        tolerance = setup.tolerance
    for size in subject.sizes:
        with subject.make(size) as env:
            if not isinstance(env.unwrapped, SavesState):
                return
            _try_one(env.unwrapped, size is not None, tolerance)
    if subject.is_vectorized:
        with subject.make() as single, subject.make(BATCH_SIZE) as batch:
            single.reset(seed=2)
            batch.unwrapped.set_state(single.unwrapped.get_state())
            (action,) = actions_for(single, 1)
            found = take(batch.step(np.stack([action] * BATCH_SIZE))[0], -1)
            expect(
                same(found, single.step(action)[0], tolerance), "One env's state fails on a batch."
            )


CHECKS = [
    Check(
        "saved_state_continues",
        _saves_state,
        "Keep all that later steps read in the snapshot, as envcore.hookspecs.SavesState says.",
        applies=lambda subject: subject.is_deterministic,
    )
]
