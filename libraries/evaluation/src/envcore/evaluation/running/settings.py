"""Everything that decides the results of a run."""

import copy
import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from envcore.errors import EnvcoreError, OptionError
from envcore.evaluation.running.batch_plan import BatchPlan
from envcore.evaluation.running.loading import Policy, load_wrapper
from envcore.evaluation.running.success import chosen_rule
from envcore.evaluation.running.watched_files import WatchedFiles
from envcore.evaluation.user_files import file_of
from envcore.options import require_bool, require_int
from envcore.toolkit.aliases import Batch, JsonObject, OptionDict, OptionMap, Unchecked
from envcore.toolkit.definitions import explain
from envcore.toolkit.hosting import Wrapper, Wrappers, paired_wrappers, wrap_all
from envcore.toolkit.redaction import without_secrets

MOST_STEPS = 1000  # of obs_steps, action_steps, latency_steps and action_delay
_RESERVED_OPTIONS = ("autoreset_mode", "num_envs", "wrappers")
_NO_SETTINGS = ("task", "files", "plan")
# What a run of an earlier format could not set.
LATER_DEFAULTS: OptionDict = {
    "latency_steps": 0,
    "max_steps": None,
    "record": [],
    "unseeded": False,
    "action_delay": 0,
    "trajectories": False,
    "trajectory_pictures": False,
    "reset_options": {},
}


@dataclass(frozen=True)
class Settings:
    """The checked arguments of a run.

    `task` is its name in a suite, if that is not its id. That, `files` and `plan` are no settings.
    They travel with them, since each worker needs them.
    """

    env_id: str
    policy: Policy
    seed: int
    options: OptionMap
    policy_options: OptionMap
    wrappers: Wrappers
    obs_steps: int
    action_steps: int
    latency_steps: int = 0
    max_steps: int | None = None
    record: Sequence[str] = ()
    unseeded: bool = False
    action_delay: int = 0
    trajectories: bool = False
    trajectory_pictures: bool = False
    success: str | None = None
    reset_options: OptionMap = dataclasses.field(default_factory=dict)
    task: str | None = None
    files: WatchedFiles = dataclasses.field(default_factory=WatchedFiles)
    plan: BatchPlan = dataclasses.field(default_factory=BatchPlan)

    def __post_init__(self) -> None:
        checked: OptionDict = {
            "seed": require_int("seed", self.seed, minimum=0),
            "obs_steps": require_int("obs_steps", self.obs_steps, 1, MOST_STEPS),
            "action_steps": require_int("action_steps", self.action_steps, 1, MOST_STEPS),
            "latency_steps": require_int("latency_steps", self.latency_steps, 0, MOST_STEPS),
            "action_delay": require_int("action_delay", self.action_delay, 0, MOST_STEPS),
            "unseeded": require_bool("unseeded", self.unseeded),
            "trajectories": require_bool("trajectories", self.trajectories),
            "success": chosen_rule(self.env_id, self.success),
            "record": [self.record] if isinstance(self.record, str) else list(self.record),
        }
        if require_bool("trajectory_pictures", self.trajectory_pictures):
            checked["trajectories"] = True
        if self.max_steps is not None:
            checked["max_steps"] = require_int("max_steps", self.max_steps, minimum=1)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        for key in self.record:
            if not isinstance(key, str) or key == "reward":
                raise OptionError(f"record takes keys of the env's info, not {key!r}.")
        if not isinstance(self.reset_options, Mapping) or "reset_mask" in self.reset_options:
            raise OptionError(
                "reset_options must be a dict without reset_mask, which the run sets itself, not "
                f"{self.reset_options!r:.80}."
            )
        for name in _RESERVED_OPTIONS:
            if name in self.options:
                raise OptionError(f"The run sets {name} itself: leave it out of the env's options.")

    def to_json(self) -> JsonObject:
        """Describe the settings as a run folder stores them: as plain data, with no secret."""
        hidden: JsonObject = without_secrets(self.with_secrets())
        return hidden

    def with_secrets(self) -> JsonObject:
        """Describe the settings as plain data, which must not be stored or shown."""
        fields = {name: value for name, value in vars(self).items() if name not in _NO_SETTINGS}
        plain: JsonObject = json.loads(
            json.dumps(fields, default=_describe, skipkeys=True),
            parse_constant=str,
        )
        return plain

    def options_of_reset(self, mask: NDArray[np.bool_] | None = None) -> OptionDict | None:
        """Give new options for a reset of some envs, by default all. An env may change them."""
        some = {} if mask is None or mask.all() else {"reset_mask": mask.copy()}
        return copy.deepcopy(dict(self.reset_options)) | some or None

    def for_replay(self) -> "Settings":
        """Return the settings for playing episodes again, of which no trajectory is kept."""
        return dataclasses.replace(self, trajectories=False, trajectory_pictures=False)

    def loaded_wrappers(self) -> list[tuple[Wrapper, OptionDict]]:
        """List the wrappers with their options, importing those that are in users' files."""
        return [(load_wrapper(one), options) for one, options in paired_wrappers(self.wrappers)]

    def make_envs(self, num_envs: int, draws: bool = False, first_seed: int | None = None) -> Batch:
        """Make the run's batch. It has no autoreset, since each episode gets its own seed."""
        options = {**self.options, **({"render_mode": "rgb_array"} if draws else {})}
        seed = self.seed if first_seed is None else first_seed
        try:
            wrappers = self.loaded_wrappers()
            envs = self.plan.make(self.env_id, num_envs, options, bool(self.reset_options))
            return wrap_all(envs, wrappers)
        except EnvcoreError:
            raise
        except Exception as error:
            raise OptionError(
                f"Cannot make {self.env_id} for the episodes from seed {seed}: {explain(error)}"
            ) from error


def _describe(value: Unchecked) -> Any:
    """Describe a value that JSON cannot hold, alike in every process.

    Different values may get one description; `storing.identity` tells them apart.
    """
    if isinstance(value, np.ndarray | np.generic):
        if value.size <= 100:
            return value.tolist()
        return hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return vars(value)
    if hasattr(value, "func") and hasattr(value, "keywords"):  # functools.partial
        return {"function": value.func, "args": value.args, "keywords": value.keywords}
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{file_of(named.__module__ or '') or named.__module__}:{named.__qualname__}"
