"""Runs one episode per seed on a batch, so that no result depends on the batch's size."""

import functools
import operator
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.vector import VectorWrapper
from gymnasium.vector.utils import iterate

from envcore.errors import (
    ActionError,
    EnvcoreError,
    OptionError,
    RefusedActionError,
    SimulatorError,
)
from envcore.evaluation.abilities import FilmsAtOwnSize, SkipsPictures, StepsSome, TellsVariation
from envcore.evaluation.running.answers import MOST_ENVS, FirstAnswers
from envcore.evaluation.running.backend import Backend
from envcore.evaluation.running.delay import Delay
from envcore.evaluation.running.episode_info import EpisodeInfo
from envcore.evaluation.running.faults import ENV_NOTE, name_seeds
from envcore.evaluation.running.generators import branch_generators, seed_generators
from envcore.evaluation.running.history import History
from envcore.evaluation.running.policies import CheckedPolicy
from envcore.evaluation.running.recording import Recorder, Recording
from envcore.evaluation.running.scores import Mask, Row, Scores, flagged
from envcore.evaluation.running.seed_queue import ATTEMPTS, SeedQueue
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.running.watched_files import WatchedFiles
from envcore.hookspecs import WarnsOfScoring
from envcore.toolkit.aliases import Action, Batch, Info, PolicyFactory
from envcore.toolkit.definitions import explain
from envcore.toolkit.hosting import merged_infos
from envcore.toolkit.trees import map_leaves, to_numpy

FAILED = "simulator_failed"  # in an env's info: its episode was cut short, or cannot begin
_MOST_IDLE_ROUNDS = 10


class Ended(NamedTuple):
    """Episodes that have just ended, with the steps taken and the time spent since the last ones.

    Steps and time leave out a batch's first step, which may compile. `unscaled` says whether the
    rows hold the env's `original_reward` in place of a wrapper's reward. The first that a batch
    yields has its policy's `first_answers`. `files` are those that the policy has read so far.
    `recordings` are by seed, for episodes that are filmed or whose trajectories are kept.
    """

    rows: list[Row]
    unscaled: bool
    steps: int
    seconds: float
    first_answers: FirstAnswers | None
    files: WatchedFiles
    backend: Backend
    recordings: dict[int, Recording]


class Rollout:
    """Plays episodes on one batch with one policy. `first_seed` is the first that it will play.

    Episodes start only when the policy is about to be asked, so each sees its action chunks from
    its own first step. Between episodes an env idles: it runs on, uncounted, unless its batch can
    leave it alone. A rollout makes its batch, unless it is handed one as `envs`, and closes it.
    """

    def __init__(
        self,
        settings: Settings,
        factory: PolicyFactory,
        num_envs: int,
        draws: bool = False,
        first_seed: int | None = None,
        envs: Batch | None = None,
    ) -> None:
        first_seed = settings.seed if first_seed is None else first_seed
        self._settings = settings
        self.envs: Any = envs or settings.make_envs(num_envs, draws, first_seed)
        try:
            _require_fit_for_scoring(self.envs)
            self._backend = settings.plan.backend.followed_by(Backend.of(self.envs))
            seed_generators(settings.seed)
            with settings.files.watching():
                self._policy = CheckedPolicy(factory, self.envs, settings)
            settings.files.require_unchanged()
            if first_seed != settings.seed:
                branch_generators(first_seed)
        except BaseException:
            self.envs.close()
            raise
        self._is_warm = False
        is_bare = self.envs is self.envs.unwrapped  # a wrapper may look at every env and picture
        self._skips = is_bare and isinstance(self.envs, SkipsPictures)
        self._pauses = is_bare and isinstance(self.envs, StepsSome)
        self._answers: FirstAnswers | None = FirstAnswers(first_seed, 0, num_envs, draws)

    def run(
        self,
        seeds: Iterable[int],
        on_frame: Mapping[int, Callable[[Any], None]] = {},
        attempts: int = ATTEMPTS,
        only_first_answers: bool = False,
    ) -> Iterator[Ended]:
        """Yield episodes as they end.

        Args:
            seeds: One for each episode.
            on_frame: For each seed that is filmed, what takes its frames.
            attempts: How often a seed is tried if the simulator fails.
            only_first_answers: Also yield as soon as those are known, if no episode has ended.
        """
        settings, count = self._settings, self.envs.num_envs
        self._queue, self._on_frame = SeedQueue(seeds, count, attempts), on_frame
        space = self.envs.single_observation_space
        self._history = History(settings.obs_steps, space, settings.latency_steps)
        keys = self._policy.info_keys
        is_read = keys is None or len(keys)
        self._info = EpisodeInfo(count, settings.latency_steps, keys) if is_read else None
        self._scores = Scores(self._policy.seeds, settings.record, settings.success)
        self._delay = Delay(settings.action_delay, count)
        self._recorder = Recorder(self.envs, settings)
        self._active, self._down = np.zeros((2, count), bool)
        self._must_reset = np.ones(count, bool)
        self._steps, self._since = 0, time.perf_counter()
        may_start = True
        while not may_start or self._start():
            chunk = self._ask_policy()
            if only_first_answers and self._answers and self._answers.is_full:
                yield self._finish()
            may_start, first_read = bool(self._down.any()), self._first_step_that_is_read()
            for step in range(settings.action_steps):
                if step and self._must_reset.any():
                    self._reset(self._must_reset, [None] * count)
                actions = map_leaves(operator.itemgetter((slice(None), step)), chunk)
                self._step(self._delay.applied(actions), step >= first_read)
                if self._must_reset.any():
                    may_start = True
                    yield self._finish()
                    self._since = time.perf_counter()
                    if not self._active.any():
                        break

    def _first_step_that_is_read(self) -> int:
        """Find the first of the coming steps whose pictures the policy will use."""
        settings = self._settings
        steps, kept = settings.action_steps, settings.obs_steps + settings.latency_steps
        if settings.trajectory_pictures:
            return 0
        if self._skips and kept == 1 and not self._policy.reads_next_pictures():
            return steps
        return steps - kept

    def _ask_policy(self) -> Action:
        """Get the next actions, and keep a fingerprint of the first few."""
        obs, answers = self._history.view(), self._answers
        info = self._info.view() if self._info else {}
        if answers is None or answers.is_full:
            return self._policy.act(obs, info)
        answers.episodes = answers.episodes or int(self._active.sum())
        answers.earned.append(self._scores.total(min(answers.episodes, MOST_ENVS)))
        checksum = answers.checksum(obs)
        answers.add(checksum, actions := self._policy.act(obs, info))
        return actions

    def _start(self) -> bool:
        """Begin episodes on the envs that are free. Returns whether any is running."""
        for _ in range(_MOST_IDLE_ROUNDS):
            is_free = ~self._active & ~self._down & self._queue.is_trusted
            if self._policy.resets_all and self._active.any():
                is_free[:] = False
            seeds = self._queue.take(int(is_free.sum()))
            if not (seeds or self._active.any() or self._queue.peek()):
                return False
            self._begin(np.flatnonzero(is_free)[: len(seeds)], seeds)
            if self._active.any():
                return True
            if self._down[self._queue.is_trusted].all():  # a step waits for one to come back
                self._call(self.envs.step, self.envs.action_space.sample(), self._queue.peek())
            self._must_reset[:] = True
        raise SimulatorError(
            f"No simulator is there to run {name_seeds(self._queue.peek())}. Start one, and run "
            "the same command again."
        )

    def _begin(self, envs: Any, seeds: list[int]) -> None:
        """Reset these envs with these seeds. A seed whose simulator is down goes back."""
        by_env: list[int | None] = [None] * len(self._active)
        for env, seed in zip(envs.tolist(), seeds, strict=True):
            by_env[env] = seed
        self._must_reset[envs] = True
        info = self._reset(self._must_reset, by_env) if self._must_reset.any() else {}
        if (lost := self._down[envs]).any():
            self._queue.put_back([seed for seed, gone in zip(seeds, lost, strict=True) if gone])
            envs, seeds = envs[~lost], [s for s, gone in zip(seeds, lost, strict=True) if not gone]
        if seeds:
            self._active[envs] = True
            self._scores.begin(envs, info)
            self._delay.restart(envs)
            if isinstance(inner := self.envs.unwrapped, TellsVariation):
                for env in envs.tolist():
                    self._scores.note_variation(env, inner.variation_of(env))
            filmed = (
                e for e, seed in zip(envs.tolist(), seeds, strict=True) if seed in self._on_frame
            )
            self._recorder.begin(envs.tolist(), filmed, self._first_obs)
            self._policy.reset(envs, seeds)
            self._film(envs)

    def _reset(self, mask: Mask, seeds: list[int | None]) -> Info:
        """Reset the masked envs, and return the info.

        Envs whose simulator is down are reset apart: a reset of the whole batch would wait for
        them.
        """
        info: Info = {}
        if self._pauses and not mask.all():
            mask = mask & (self._down | [seed is not None for seed in seeds])
        for part in [mask & self._down, mask & ~self._down]:
            if part.any():
                obs, info = self._call(
                    lambda given: self.envs.reset(seed=seeds, options=given),
                    self._settings.options_of_reset(part),
                    seeds if any(seed is not None for seed in seeds) else self._policy.seeds,
                )
                info = as_one_info(info)
                self._history.restart(obs, part)
                if self._info:
                    self._info.restart(info, part)
                self._first_obs = obs
                self._down[part] = flagged(info, FAILED, len(part))[part]
        self._must_reset = np.zeros(len(mask), bool)
        return info

    def _step(self, actions: Action, is_read: bool) -> None:
        step, drawn = self.envs.step, self._active & is_read
        if self._pauses:
            step = functools.partial(self.envs.step_some, stepped=self._active, drawn=drawn)
        elif self._skips:
            step = functools.partial(self.envs.step_drawing, drawn=drawn)
        # An env may change its actions in place.
        given = map_leaves(np.copy, actions) if self._settings.trajectories else actions
        try:
            obs, reward, terminated, truncated, info = self._call(step, given)
        except (ValueError, AssertionError, LookupError) as error:
            self._raise_if_refused(actions, error)
            raise
        info = as_one_info(info)
        self._history.push(obs)
        if self._info:
            self._info.push(info)
        self._scores.add(reward, terminated := to_numpy(terminated), info)
        if self._recorder.is_busy:
            self._recorder.add(actions, obs, info, self._scores.latest())
        self._down = flagged(info, FAILED, len(self._down))
        self._must_reset = terminated | to_numpy(truncated) | self._down
        if self._settings.max_steps:
            self._must_reset |= self._active & (self._scores.lengths >= self._settings.max_steps)
        self._steps += int(np.count_nonzero(self._active))
        if self._on_frame:
            self._film(np.flatnonzero(self._active))
        if not self._is_warm:
            self._is_warm, self._steps, self._since = True, 0, time.perf_counter()

    def _call(
        self, method: Callable[[Any], Any], argument: Any, seeds: Sequence[int | None] = ()
    ) -> Any:
        """Call a method of the batch. If it raises, add the running seeds to its error."""
        try:
            return method(argument)
        except Exception as error:
            error.add_note(f"{ENV_NOTE}{name_seeds(seeds or self._policy.seeds)}.")
            raise

    def _raise_if_refused(self, actions: Action, error: Exception) -> None:
        """Blame the policy, if the env's error shows that it refused an action."""
        space, seeds = self.envs.single_action_space, self._policy.seeds
        each = zip(seeds, iterate(self.envs.action_space, actions), strict=True)
        suspects = [seed for seed, one in each if seed is not None and not _fits(one, space)]
        is_refusal = isinstance(error, ValueError | AssertionError) or suspects
        if isinstance(error, ActionError) or (is_refusal and not isinstance(error, EnvcoreError)):
            raise RefusedActionError(
                f"On {name_seeds(suspects or seeds)} the env refused an action, or failed on it: "
                f"{explain(error)}. Its actions are {space}."
            ) from error

    def _film(self, envs: Iterable[int]) -> None:
        """Draw those of these envs whose episodes are filmed."""
        began = time.perf_counter()
        for env in envs:
            if (seed := self._policy.seeds[env]) is not None and seed in self._on_frame:
                self._on_frame[seed](self._call(self._frame_of, env))
        self._since += time.perf_counter() - began

    def _frame_of(self, env: int) -> Any:
        if isinstance(inner := self.envs.unwrapped, FilmsAtOwnSize) and keeps_frames(self.envs):
            return inner.film_frame(env)
        if self.envs.num_envs == 1:
            return self.envs.render()[0]
        return self.envs.unwrapped.render_env(env)

    def _finish(self) -> Ended:
        """Collect the rows of the episodes that have ended, and free their envs."""
        envs, rows = np.flatnonzero(self._must_reset & self._active), []
        recordings = {}
        for env in envs.tolist():
            recording = self._recorder.finish(env)
            if self._down[env]:
                self._queue.failed(env, self._policy.seeds[env] or 0)
            else:
                rows.append(self._scores.row(env))
                if recording:
                    recordings[rows[-1]["seed"]] = recording
        self._queue.ended_well(envs[~self._down[envs]].tolist())
        self._active[envs] = False
        if len(envs):
            self._policy.retire(envs)
        steps, self._steps = self._steps, 0
        answers, self._answers = self._answers, None
        seconds = time.perf_counter() - self._since
        timed, files = (steps, seconds), self._settings.files
        backend = self._backend._replace(success_rule=self._scores.successes.applied_rule)
        return Ended(rows, self._scores.unscaled, *timed, answers, files, backend, recordings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.envs.close()


def keeps_frames(envs: Batch) -> bool:
    """Tell whether no wrapper round a batch changes what it renders."""
    while isinstance(envs, VectorWrapper):
        if type(envs).render is not VectorWrapper.render:
            return False
        envs = envs.env
    return True


def _require_fit_for_scoring(envs: Batch) -> None:
    while isinstance(envs, VectorWrapper):
        if isinstance(envs, WarnsOfScoring) and (fault := envs.scoring_warning()):
            raise OptionError(fault)
        envs = envs.env


def as_one_info(info: Info | list[Info]) -> Info:
    """Undo Gymnasium's wrapper `DictInfoToList`, if it is there."""
    if isinstance(info, list):
        return merged_infos(info)
    return info


def _fits(action: Action, space: Any) -> bool:
    dtype = getattr(space, "dtype", None)
    return bool(space.contains(action if dtype is None else np.asarray(action, dtype)))
