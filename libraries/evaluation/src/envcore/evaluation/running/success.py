"""The rules by which an episode counts as a success.

Under `"any"`, it succeeded if `is_success` or `success` was true at any step, as LeRobot has it.
Under `"last"`, the last value that was given counts, as in Gymnasium-Robotics and
Stable-Baselines3. An outside env's default is `"last"` if it gives `is_success`, and else `"any"`.
"""

import numpy as np
from numpy.typing import NDArray

from envcore.options import require_choice
from envcore.toolkit.hosting import plugin_info

ANY, LAST = "any", "last"
SUCCESS_KEYS = ("is_success", "success")
LOST = "success_lost"  # in a row: it succeeded at some step, but not at its last
_NOT_GIVEN = -1


def chosen_rule(env_id: str, given: str | None) -> str | None:
    """Check a run's rule, or give its id's. That is `None` where the env's infos will decide."""
    require_choice("success", given, (None, ANY, LAST))
    info = plugin_info(env_id)
    return given or (ANY if info and not info.runs_outside_env else None)


class Successes:
    """Follows the success of each env's current episode.

    Attributes:
        applied_rule: The rule that judged the ended episodes, if any has reported success.
    """

    def __init__(self, count: int, rule: str | None) -> None:
        self._rule, self._ever = rule, np.zeros(count, bool)
        self._latest = {key: np.full(count, _NOT_GIVEN, np.int8) for key in SUCCESS_KEYS}
        self.applied_rule: str | None = None

    def begin(self, envs: NDArray[np.int64]) -> None:
        """Forget the earlier episodes of some envs."""
        self._ever[envs] = False
        for values in self._latest.values():
            values[envs] = _NOT_GIVEN

    def add(self, key: str, flags: NDArray[np.bool_], present: NDArray[np.bool_]) -> None:
        """Take one step's values of a key, of the envs that have it."""
        self._ever |= flags & present
        np.copyto(self._latest[key], flags, where=present)

    def columns(self, env: int) -> dict[str, bool]:
        """Judge an env's ended episode. One that never reported success gets no column."""
        key = next((key for key in SUCCESS_KEYS if self._latest[key][env] != _NOT_GIVEN), None)
        if key is None:
            return {}
        rule = self._rule or (LAST if key == "is_success" else ANY)
        if self.applied_rule != LAST:
            self.applied_rule = rule
        by_rule = {ANY: bool(self._ever[env]), LAST: bool(self._latest[key][env])}
        return {"success": by_rule[rule], **({LOST: True} if by_rule[ANY] > by_rule[LAST] else {})}
