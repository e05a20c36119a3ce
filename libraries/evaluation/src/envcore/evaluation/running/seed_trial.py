"""Tries an id briefly, to find a way of batching it in which a seed decides its episode."""

import contextlib
import copy
import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from envcore.batching import NativeBatch
from envcore.errors import OptionError, summarize
from envcore.evaluation.abilities import split_info
from envcore.evaluation.running.batch_plan import OWN_BATCH, BatchPlan
from envcore.evaluation.running.generators import (
    generator_states,
    generators_moved_since,
    seeded_generators,
)
from envcore.evaluation.running.rollout import FAILED, as_one_info
from envcore.evaluation.running.settings import Settings
from envcore.toolkit.aliases import Action, Batch, Info, NumpyArray, Observation
from envcore.toolkit.hosting import REGISTRY, find_spec, plugin_info
from envcore.toolkit.trees import flatten, leaves, to_numpy

Moment: TypeAlias = list[NumpyArray]  # all that one env gave at a reset or a step, but its info


class _Episode(NamedTuple):
    seed: int
    moments: list[Moment]
    infos: list[Info]  # those that a policy would be shown


Episodes: TypeAlias = list[_Episode]

_STEPS = 50
# What each env adds to the run's first seed, in each round. No seed keeps its place in the order.
_IN_ORDER = ((0,), (1_000_001,), (1_000_002,))
_REORDERED = ((1_000_002,), (0,), (1_000_001,))
_TWO_IN_ORDER = ((0, 1_000_001), (1_000_002, 0))
_SIDE_BY_SIDE = ((1_000_002, 1_000_001), (0, 1_000_002))


def plan_batch(settings: Settings, num_envs: int, may_use_own_batch: bool = True) -> BatchPlan:
    """Choose how to batch an id.

    Args:
        settings: The run's.
        num_envs: The size of the batch that the run would like.
        may_use_own_batch: If not, an outside id's single envs are used wherever it has them.

    Raises:
        OptionError: Its episodes do not follow from their seeds, however it is batched.
    """
    try:
        spec = find_spec(settings.env_id)
    except (ImportError, gymnasium.error.Error):  # making the env says more
        return BatchPlan()
    if plugin_info(spec.id) and (spec.vector_entry_point or spec.nondeterministic):
        return _plan_for_plugin(settings, spec.id, num_envs)
    asked = settings.options.get("vectorization_mode")
    asked = getattr(asked, "value", asked)
    needs_own_batch = spec.entry_point is None or asked == OWN_BATCH
    if settings.unseeded or spec.nondeterministic:  # it may be a real robot, so it is not tried
        return BatchPlan(uses_own_batch=needs_own_batch, runs_alone=True)
    with _trying(settings):
        if needs_own_batch:
            return _require_own_batch(settings)
        if spec.vector_entry_point and may_use_own_batch and not asked:
            with contextlib.suppress(OptionError):
                return _require_own_batch(settings)
        return _require_single_envs(settings, num_envs > 1 and asked != "async")


@contextlib.contextmanager
def _trying(settings: Settings) -> Iterator[None]:
    with seeded_generators(settings.seed), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the run itself gives them
        yield


def _plan_for_plugin(settings: Settings, env_id: str, num_envs: int) -> BatchPlan:
    added = REGISTRY.call(REGISTRY.owner("env", env_id).hooks, "plan_seed_trial", env_id=env_id)
    if added is None:
        return BatchPlan(runs_alone=settings.unseeded)
    with _trying(settings):
        tried = dataclasses.replace(settings, options={**settings.options, **added})
        if settings.unseeded:  # it is made, but not played
            with contextlib.closing(tried.make_envs(1)) as envs:
                return BatchPlan(runs_alone=True, is_endless=_is_endless(envs))
        plan = _require_single_envs(tried, num_envs > 1)
        return dataclasses.replace(plan, generators=(), modules=())


def _is_endless(envs: Batch) -> bool:
    return isinstance(inner := envs.unwrapped, NativeBatch) and inner.max_episode_steps is None


def _require_own_batch(settings: Settings) -> BatchPlan:
    bare = dataclasses.replace(settings, wrappers=(), plan=BatchPlan(uses_own_batch=True))
    try:
        with contextlib.closing(bare.make_envs(2)) as envs:
            _require_masked_reset(envs, settings)
            first, again = (_played(envs, settings, one) for one in (_TWO_IN_ORDER, _SIDE_BY_SIDE))
            if not _agree(first, again):
                raise ValueError("an episode does not follow from its own seed")
            keys, modules = _unequal_info(first, again), _modules_behind(envs)
            return BatchPlan(uses_own_batch=True, unseeded_info=keys, modules=modules)
    except Exception as error:  # an outside batch may refuse with anything
        raise OptionError(
            f"Cannot score on {settings.env_id}'s vector env: {summarize(error)}. Its reset must "
            'take a list with a seed for each env, and options={"reset_mask": ...}. Fix that, '
            "register an entry_point too, or score it with --unseeded (unseeded=True)."
        ) from error


def _require_masked_reset(envs: Batch, settings: Settings) -> None:
    """Check that the first of two envs can be reset alone, with a seed."""
    seed, options = settings.seed, settings.options_of_reset()
    start = _moments(envs, envs.reset(seed=[seed, seed + 1], options=options)[0])[1]  # type: ignore[arg-type]
    stepped = _moments(envs, envs.step(next(_same_actions(envs)))[0])[1]
    options = settings.options_of_reset(np.array([True, False]))
    again = _moments(envs, envs.reset(seed=[seed + 1, None], options=options)[0])  # type: ignore[arg-type]
    if not _are_close(again[1], stepped):
        raise ValueError("it ignores reset_mask")
    if not _are_close(again[0], start):
        raise ValueError("an episode does not follow from its own seed")


def _require_single_envs(settings: Settings, wants_several: bool) -> BatchPlan:
    plan = _try_bare_or_wrapped(settings, wants_several)
    if plan is None or plan.unseeded_info:
        seeding = BatchPlan(generators=("random", "numpy"), seeds_globals=True)
        seeded = _try_bare_or_wrapped(dataclasses.replace(settings, plan=seeding), wants_several)
        if seeded and (plan is None or len(seeded.unseeded_info) < len(plan.unseeded_info)):
            plan = seeded
    if plan is None:
        raise OptionError(
            f"An episode of {settings.env_id} does not follow from its seed: with the same seed "
            "and actions it differed. So a run could score one episode many times, and "
            "could not be repeated. Make its reset(seed=...) seed all that it draws, or score it "
            "on one env, as independent draws, with --unseeded (unseeded=True)."
        )
    return plan


def _try_bare_or_wrapped(settings: Settings, wants_several: bool) -> BatchPlan | None:
    # A wrapper may learn from its batch, so the env is tried bare. But one may also seed it.
    plan = _try_single_envs(dataclasses.replace(settings, wrappers=()), wants_several)
    if plan is None and settings.wrappers:
        return _try_single_envs(settings, wants_several)
    return plan


def _try_single_envs(settings: Settings, wants_several: bool) -> BatchPlan | None:
    with contextlib.closing(settings.make_envs(1)) as envs:
        before = generator_states()
        alone = _played(envs, settings, _IN_ORDER)
        plan = dataclasses.replace(
            settings.plan,
            generators=(*settings.plan.generators, *generators_moved_since(before)),
            modules=_modules_behind(envs),
            is_endless=_is_endless(envs),
        )
    settings = dataclasses.replace(settings, plan=plan)
    if wants_several:
        with contextlib.suppress(OptionError), contextlib.closing(settings.make_envs(2)) as envs:
            if _agree(alone, again := _played(envs, settings, _SIDE_BY_SIDE)):
                return dataclasses.replace(plan, unseeded_info=_unequal_info(alone, again))
    with contextlib.closing(settings.make_envs(1)) as envs:
        if _agree(alone, again := _played(envs, settings, _REORDERED)):
            # If two were tried, they share some state, or cannot exist at once.
            keys = _unequal_info(alone, again)
            return dataclasses.replace(plan, runs_alone=wants_several, unseeded_info=keys)
    return None


def _played(envs: Batch, settings: Settings, rounds: Sequence[Sequence[int]]) -> Episodes:
    """Play the start of some episodes. A round ends when any of its episodes does."""
    episodes: Episodes = []
    for offsets in rounds:
        seeds, steps, infos = [settings.seed + offset for offset in offsets], [], []
        # The env may refuse a random action. If it fails in the run too, the run reports that.
        with contextlib.suppress(Exception):
            obs, info = envs.reset(seed=seeds, options=settings.options_of_reset())  # type: ignore[arg-type]
            steps.append(_moments(envs, obs))
            for _, actions in zip(range(_STEPS), _same_actions(envs), strict=False):
                infos.append(split_info(as_one_info(info), len(seeds)))
                obs, reward, terminated, truncated, info = envs.step(actions)
                if FAILED in info and np.any(info[FAILED]):
                    break
                steps.append(_moments(envs, obs, reward, terminated, truncated))
                if (to_numpy(terminated) | to_numpy(truncated)).any():
                    if getattr(envs, "restarts_in_step", False):  # it shows an unseeded start
                        steps[-1] = [moment[-3:] for moment in steps[-1]]
                    break
        episodes += [
            _Episode(seed, [step[env] for step in steps], [one[env] for one in infos])
            for env, seed in enumerate(seeds)
        ]
    return episodes


def _same_actions(envs: Batch) -> Iterator[Action]:
    """Yield batches in which every env has one action. Each call gives the same sequence."""
    space, count = copy.deepcopy(envs.single_action_space), envs.num_envs  # an env may sample it
    space.seed(0)
    while True:
        empty: Action = create_empty_array(space, count)
        yield concatenate(space, [space.sample()] * count, empty)


def _moments(envs: Batch, obs: Observation, *outcomes: NumpyArray) -> list[Moment]:
    """Copy a batch's observations and other results, split by env."""
    rows = zip(iterate(envs.observation_space, obs), *outcomes, strict=True)
    return [[np.array(to_numpy(leaf)) for leaf in leaves(row)] for row in rows]


def _agree(some: Episodes, others: Episodes) -> bool:
    """Tell whether the episodes of each seed are alike, for as long as both were played."""
    by_seed = {episode.seed: episode.moments for episode in some}
    return all(
        _are_close(moment, other)
        for seed, moments, _ in others
        for moment, other in zip(moments, by_seed[seed], strict=False)
    )


def _unequal_info(some: Episodes, others: Episodes) -> tuple[str, ...]:
    """Name the entries of the info that differ between episodes of one seed."""
    by_seed = {episode.seed: episode.infos for episode in some}
    pairs = (two for seed, _, infos in others for two in zip(infos, by_seed[seed], strict=False))
    keys = {
        str(key)
        for one, other in pairs
        for key in one.keys() & other.keys()
        if not _are_close(_plain_parts(one[key]), _plain_parts(other[key]))
    }
    return tuple(sorted(keys))


def _plain_parts(value: object) -> Moment:
    """List the numbers and texts in an info's value. Other objects cannot be compared."""
    parts = []
    for _, leaf in flatten({"": value}):
        with contextlib.suppress(TypeError, ValueError, RuntimeError):  # it is no array
            parts.append(to_numpy(leaf))
    return [part for part in parts if not part.dtype.hasobject]


def _are_close(some: Moment, others: Moment) -> bool:
    # From the end, since a last step may have only its reward and flags.
    for one, other in zip(reversed(some), reversed(others), strict=False):
        if one.dtype.kind == other.dtype.kind == "f" and one.shape == other.shape:
            if not np.allclose(one, other, rtol=1e-4, atol=1e-6, equal_nan=True):
                return False
        elif not np.array_equal(one, other):
            return False
    return True


def _modules_behind(envs: Batch) -> tuple[str, ...]:
    """Name the modules of an env's classes, and of the objects that it holds."""
    inner = envs.unwrapped
    env = inner.envs[0].unwrapped if isinstance(inner, SyncVectorEnv) else inner
    classes = [*type(env).__mro__, *map(type, vars(env).values())]
    return tuple(sorted({str(one.__module__) for one in classes}))
