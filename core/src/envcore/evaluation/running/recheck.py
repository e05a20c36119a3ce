"""Asks a policy again about a run's first observations, before that run's episodes are reused.

No digest sees everything: a policy may ask a server, or read a file whose path it computes.
"""

from envcore._host.aliases import PolicyFactory
from envcore.errors import summarize
from envcore.evaluation.running.answers import FirstAnswers
from envcore.evaluation.running.generators import seeded_generators
from envcore.evaluation.running.rollout import Rollout
from envcore.evaluation.running.settings import Settings

CHANGED = (
    "The policy answers its first observations otherwise than it did for the reused episodes: it "
    "has changed, or it samples from a generator that is not seeded. If it has changed, score it "
    "into another folder."
)


def doubt_about(settings: Settings, factory: PolicyFactory, stored: FirstAnswers) -> str | None:
    """Return a warning, unless the policy answers as it did.

    It is asked in a batch like the one that it first had, so the present `num_envs` plays no part.
    """
    seeds = range(stored.first_seed, stored.first_seed + stored.episodes)
    try:
        with (
            seeded_generators(settings.seed),
            Rollout(settings, factory, stored.num_envs, stored.draws, seeds[0]) as rollout,
        ):
            now = next(rollout.run(seeds, only_first_answers=True)).first_answers
    except Exception as error:  # stored episodes stay usable while the policy's server is down
        return f"The policy could not be checked against the reused episodes: {summarize(error)}"
    return CHANGED if now and stored.contradicts(now) else None
