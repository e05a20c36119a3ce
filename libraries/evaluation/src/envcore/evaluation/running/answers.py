"""Fingerprints of a policy's first answers, by which a later run can tell that it has changed."""

import contextlib
import zlib
from dataclasses import dataclass, field

import numpy as np

from envcore.toolkit.aliases import Action, Observation
from envcore.toolkit.trees import leaves, to_numpy

_MOST_CALLS = MOST_ENVS = 16
_TOLERANCE = 1e-4  # of the actions' length; a network rounds differently on each device


@dataclass
class FirstAnswers:
    """How a policy answered its first calls, and the batch in which it did.

    That batch had `num_envs` envs, and began with `episodes` episodes from `first_seed` on. Each
    item of `calls` is a checksum of the observations, the actions' projection onto a fixed
    direction, and their length. `earned` has the sum of the episodes' returns before each call.
    """

    first_seed: int
    episodes: int
    num_envs: int
    draws: bool
    calls: list[tuple[int, float, float]] = field(default_factory=list)
    earned: list[float] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        """Whether no more calls are kept."""
        return len(self.calls) >= _MOST_CALLS

    def checksum(self, obs: Observation) -> int:
        """Sum up a batch of observations. Call it before the policy can change them."""
        total = 0
        for leaf in leaves(obs):
            with contextlib.suppress(TypeError, ValueError):  # one that is no array is left out
                rows = np.atleast_1d(to_numpy(leaf))[: min(self.episodes, MOST_ENVS)]
                data = repr(rows.tolist()).encode() if rows.dtype.hasobject else rows.tobytes()
                total = zlib.crc32(data, total)
        return total

    def add(self, checksum: int, actions: Action) -> None:
        """Keep one call's checked actions, with the checksum of what the policy was shown."""
        rows = [leaf[: min(self.episodes, MOST_ENVS)].ravel() for leaf in leaves(actions)]
        flat = np.concatenate(rows).astype(float)
        direction = np.cos(np.arange(len(flat), dtype=float) ** 2)
        self.calls.append((checksum, float(flat @ direction), float(np.linalg.norm(flat))))

    def saw_the_same(self, other: "FirstAnswers") -> bool:
        """Return whether the envs showed and paid the same."""
        shown = zip(self.calls, other.calls, strict=False)
        paid = zip(self.earned, other.earned, strict=False)
        return all(one[0] == two[0] for one, two in shown) and all(a == b for a, b in paid)

    def contradicts(self, other: "FirstAnswers") -> bool:
        """Return whether the same observations got other actions."""
        for (seen, *answer), (other_seen, *other_answer) in zip(
            self.calls, other.calls, strict=False
        ):
            if seen != other_seen:  # the env has gone another way, which is not the policy's doing
                return False
            if not np.allclose(answer, other_answer, rtol=0, atol=_TOLERANCE * answer[1]):
                return True
        return False
