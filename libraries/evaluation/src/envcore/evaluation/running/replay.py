"""Plays the start of a stored run again, to learn whether it is still the same experiment.

No digest sees everything: a policy may ask a server, and an env may read a variable.
"""

import dataclasses
import enum
from collections.abc import Mapping
from typing import NamedTuple

from envcore.evaluation.running.answers import FirstAnswers
from envcore.evaluation.running.generators import seed_generators, seeded_generators
from envcore.evaluation.running.rollout import Rollout
from envcore.evaluation.running.scores import Row, is_repeat
from envcore.evaluation.running.settings import Settings
from envcore.toolkit.aliases import PolicyFactory

_FURTHER_TRIES = 2  # a sampler of few actions may repeat itself once by chance


class Finding(enum.Enum):
    """What a replay has shown."""

    SAME = enum.auto()
    SAMPLES = enum.auto()  # it differs from itself, so nothing can be told
    OTHER_ANSWERS = enum.auto()
    OTHER_SCORES = enum.auto()


class _Played(NamedTuple):
    answers: FirstAnswers
    rows: Mapping[int, Row]
    success_rule: str | None = None


@dataclasses.dataclass
class Replay:
    """Plays a run's first batch again. It has its former size, so `num_envs` plays no part.

    Attributes:
        settings: The run's.
        factory: Of its policy.
        first: The stored answers, with their batch. An earlier release's folder has no calls.
        rows: The stored episodes, by seed.
        answers: The policy's, in the latest replay.
        reports_success: Whether an episode that was played again has said if it succeeded.
    """

    settings: Settings
    factory: PolicyFactory
    first: FirstAnswers
    rows: Mapping[int, Row]
    answers: FirstAnswers | None = None
    reports_success: bool = False

    def check(self, whole: bool) -> Finding:
        """Compare the first answers, or the `whole` episodes' scores, with the stored ones."""
        now = self._play(whole)
        if _agree(_Played(self.first, self.rows), now, whole):
            return Finding.SAME
        # What the global generators give an episode depends on a batch that may be unknown.
        reseeds = whole and not self.first.calls
        for _ in range(1 if whole else _FURTHER_TRIES):
            if not _agree(now, self._play(whole, reseeds), whole):
                return Finding.SAMPLES
        return Finding.OTHER_SCORES if whole else Finding.OTHER_ANSWERS

    def success_rule(self) -> str | None:
        """Play the first batch's episodes, and tell by which rule they are judged today."""
        return self._play(whole=True).success_rule

    def _play(self, whole: bool, reseeds: bool = False) -> _Played:
        settings, first = self.settings.for_replay(), self.first
        begun = range(first.first_seed, first.first_seed + first.episodes)
        later = sorted(seed for seed in self.rows if seed > begun[-1])
        awaited = self.rows.keys() & begun
        answers, rows = None, dict[int, Row]()
        with (
            seeded_generators(settings.seed),
            Rollout(settings, self.factory, first.num_envs, first.draws, begun[0]) as rollout,
        ):
            if reseeds:
                seed_generators(settings.seed + 1)
            seeds = [*begun, *later] if first.episodes == first.num_envs else begun
            for ended in rollout.run(seeds, only_first_answers=not whole):
                answers = answers or ended.first_answers
                rows.update((row["seed"], row) for row in ended.rows)
                if not whole or awaited <= rows.keys():
                    break
        assert answers
        self.answers = answers
        self.reports_success |= any("success" in rows[seed] for seed in rows.keys() & self.rows)
        return _Played(answers, rows, ended.backend.success_rule)


def _agree(one: _Played, other: _Played, whole: bool) -> bool:
    if not whole:
        return not one.answers.contradicts(other.answers)
    return all(is_repeat(other.rows[seed], one.rows[seed]) for seed in one.rows.keys() & other.rows)
