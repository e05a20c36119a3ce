"""The info that a policy is shown: what each episode's reset gave, updated by its steps."""

import collections
from collections.abc import Collection

from envcore.evaluation.abilities import split_info
from envcore.evaluation.running.scores import Mask
from envcore.toolkit.aliases import Info, ReadOnlyInfo
from envcore.toolkit.hosting import merged_infos


class EpisodeInfo:
    """Keeps each env's info, and hides its newest `hidden` steps.

    Only the entries of `keys` are kept, or all if that is `None`.
    """

    def __init__(self, count: int, hidden: int, keys: Collection[str] | None) -> None:
        self._keys, self._length = keys, hidden + 1
        self._kept = [collections.deque[Info]([{}], self._length) for _ in range(count)]

    def restart(self, info: ReadOnlyInfo, mask: Mask) -> None:
        """Forget the masked envs' last episodes, and take the info of their reset."""
        for env, own in enumerate(split_info(info, len(mask), self._keys)):
            if mask[env]:
                self._kept[env].extend([own] * self._length)

    def push(self, info: ReadOnlyInfo) -> None:
        """Add the info of a step."""
        for kept, own in zip(
            self._kept, split_info(info, len(self._kept), self._keys), strict=True
        ):
            kept.append(_updated(kept[-1], own))

    def view(self) -> Info:
        """Return a new info in Gymnasium's layout."""
        return merged_infos([kept[0] for kept in self._kept])


def _updated(old: Info, new: Info) -> Info:
    both = [key for key in new if isinstance(new[key], dict) and isinstance(old.get(key), dict)]
    return old | new | {key: _updated(old[key], new[key]) for key in both}
