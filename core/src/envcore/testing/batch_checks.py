"""Checks of a plugin's own batch, against single envs and its autoreset mode."""

import copy
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import iterate

from envcore.testing.subject import BATCH_SIZE, Check, Subject, actions_for, expect, play, same
from envcore.toolkit.aliases import Action, Unchecked

_LIMIT, _SEED = 3, 11


def _rows(space: Any, batched: Any) -> list[Any]:
    return copy.deepcopy(list(iterate(space, batched)))


def _first_episodes(subject: Subject, actions: list[list[Action]]) -> list[list[Any]]:
    """Play each env of the batch as a single env: its first observation, then each step."""
    episodes = []
    for index in range(BATCH_SIZE):
        with subject.make(max_episode_steps=_LIMIT) as env:
            episodes.append([copy.deepcopy(env.reset(seed=_SEED + index)[0])])
            for batch in actions:
                episodes[-1].append(result := copy.deepcopy(env.step(batch[index])[:4]))
                if result[2] or result[3]:
                    break
    return episodes


def _check_mode(subject: Subject, **options: Unchecked) -> None:
    """Check that a batch follows the autoreset mode that it declares, and equals single envs."""
    with subject.setup() as setup:
        tolerance = setup.tolerance
    with subject.make(BATCH_SIZE, max_episode_steps=_LIMIT, **options) as envs:
        mode = envs.metadata.get("autoreset_mode")
        expect(isinstance(mode, AutoresetMode), f"metadata['autoreset_mode'] is {mode!r}.")
        expect(
            options.get("autoreset_mode", mode) is mode,
            f"It was given {options}, but declares {mode}.",
        )
        actions = actions_for(envs, 3 * _LIMIT + 2)
        if subject.is_deterministic:
            singles = _first_episodes(subject, [_rows(envs.action_space, a) for a in actions])
        else:
            singles = None
        starts = _rows(envs.observation_space, envs.reset(seed=_SEED)[0])
        for env, episode in enumerate(singles or ()):
            expect(
                same(starts[env], episode.pop(0), tolerance),
                f"Env {env} of a batch with seed {_SEED} starts unlike a "
                f"single env with seed {_SEED + env}.",
            )
        lengths, ended = np.zeros(BATCH_SIZE, int), np.zeros(BATCH_SIZE, bool)
        for step, action in enumerate(actions):
            obs, reward, terminated, truncated, info = envs.step(action)
            is_filler = ended & (mode is AutoresetMode.NEXT_STEP)
            lengths = np.where(ended, 0, lengths) + ~is_filler
            ended = np.logical_or(terminated, truncated)
            for env, last in enumerate(_rows(envs.observation_space, obs)):
                where = f"Under {mode.name}, at step {step}, env {env}"
                expect(
                    not is_filler[env] or not (reward[env] or ended[env]),
                    f"{where} should only reset, but gave a reward or an ending.",
                )
                expect(
                    ended[env] or lengths[env] < _LIMIT,
                    f"{where} ran past max_episode_steps={_LIMIT}.",
                )
                if ended[env] and mode is AutoresetMode.SAME_STEP:
                    expect(
                        "final_obs" in info and "final_info" in info,
                        f"{where} ended with no final_obs or final_info.",
                    )
                    last = info["final_obs"][env]
                if singles and singles[env]:
                    found, wanted = (
                        (last, reward[env], terminated[env], truncated[env]),
                        singles[env].pop(0),
                    )
                    expect(
                        same(found, wanted, tolerance),
                        f"{where} gave {found!r:.200}, but a single env {wanted!r:.200}.",
                    )
            if mode is AutoresetMode.DISABLED and ended.any():
                envs.reset(options={"reset_mask": ended.copy()})


def _every_mode(subject: Subject) -> None:
    with subject.make(BATCH_SIZE) as envs:
        default = envs.metadata.get("autoreset_mode")
        expect(default is AutoresetMode.NEXT_STEP, f"The default mode is {default}, not NEXT_STEP.")
    for mode in (AutoresetMode.SAME_STEP, AutoresetMode.DISABLED):
        _check_mode(subject, autoreset_mode=mode)


def _resets(subject: Subject) -> None:
    with subject.make(BATCH_SIZE, max_episode_steps=1, autoreset_mode="SameStep") as envs:
        space, (action,) = envs.observation_space, actions_for(envs, 1)
        counted = _rows(space, envs.reset(seed=_SEED)[0])
        listed = _rows(space, envs.reset(seed=[_SEED + env for env in range(BATCH_SIZE)])[0])
        expect(
            same(counted, listed),
            "A list of seeds gives other starts than the same seeds counted up.",
        )
        later = [_rows(space, envs.step(action)[0]) for _ in range(8)]
        repeats = all(same(starts, later[0]) for starts in later)
        expect(
            same(counted[0], counted[1]) or not repeats, "Each autoreset returns to the same start."
        )
        masked = _rows(
            space, envs.reset(seed=_SEED, options={"reset_mask": np.arange(BATCH_SIZE) == 0})[0]
        )
        expect(
            same(masked, [counted[0], *later[-1][1:]]),
            "reset_mask did not reset exactly the marked env.",
        )


def _info_layout(subject: Subject) -> None:
    with subject.make(BATCH_SIZE, max_episode_steps=_LIMIT) as envs:
        for *_, info in play(envs, _LIMIT + 1):
            for key in (key for key in info if not key.startswith("_")):
                expect(
                    np.shape(info.get(f"_{key}")) == (BATCH_SIZE,),
                    f"info[{key!r}] has no mask info['_{key}'].",
                )


def _has_batch(subject: Subject) -> bool:
    return subject.is_vectorized


_BASE = "envcore.batching.NativeBatch"
CHECKS = [
    Check(
        "batch_agrees",
        _check_mode,
        "Seed env i with seed + i, share the single env's code, enforce max_episode_steps, and "
        "declare in metadata the autoreset mode that step really follows.",
        applies=_has_batch,
    ),
    Check(
        "batch_autoreset_modes",
        _every_mode,
        f"Take autoreset_mode; {_BASE} reads it.",
        False,
        _has_batch,
    ),
    Check(
        "batch_resets",
        _resets,
        f"Read seeds and masks with {_BASE}.parse_reset, and draw a new start at each autoreset.",
        False,
        lambda subject: subject.is_vectorized and subject.is_deterministic,
    ),
    Check("batch_info_layout", _info_layout, "Use envcore.batching.with_masks.", False, _has_batch),
]
