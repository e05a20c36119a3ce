"""The records in which a plugin tells the core what it offers, and how to check it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from envcore.toolkit.aliases import OptionMap


@dataclass(frozen=True)
class EnvInfo:
    """One environment id.

    `vectorized` says that `make_env` can build a vector env. `render_modes` are those that the env
    draws by itself; Gymnasium derives `"rgb_array_list"` and `"human"` from `"rgb_array"`.
    `nondeterministic` is for an outside simulator that a seed does not control.
    `sets_own_limit` says that the id has no fixed time limit, since its options decide one.
    `needs_options` keeps an id that is no task by itself out of patterns, such as `playground/*`.
    `groups` name sets of the plugin's ids, such as MT10, which a suite selects and reports.
    `scored_by` is for an id that mixes tasks: the arguments of `envcore run` that score them.
    `runs_outside_env` says that its options name another package's env, which is scored as that
    would be. `make_env` is then given `max_episode_steps` as the user gave it, for one env too.
    """

    id: str
    description: str
    max_episode_steps: int | None = None
    vectorized: bool = False
    render_modes: Sequence[str] = ("rgb_array",)
    nondeterministic: bool = False
    sets_own_limit: bool = False
    needs_options: bool = False
    groups: Sequence[str] = ()
    runs_outside_env: bool = False
    scored_by: str | None = None


@dataclass(frozen=True)
class Catalog:
    """A plugin's envs, and the names of its wrappers and views, each `<namespace>/<Name>`.

    `pages` is a TOML file that explains the envs, for `envcore info`.
    """

    envs: Sequence[EnvInfo] = ()
    wrappers: Sequence[str] = ()
    views: Sequence[str] = ()
    pages: Path | None = None

    def names(self, kind: str) -> list[str]:
        """List the names of one kind: `"env"`, `"wrapper"` or `"view"`."""
        if kind == "env":
            return [info.id for info in self.envs]
        return list(self.wrappers if kind == "wrapper" else self.views)


@dataclass(frozen=True)
class KitSetup:
    """How the compatibility kit should try an env, wrapper or view.

    `options` go to it. A wrapper or view is tried on `env_id`. `tolerance` is how far a vector env
    may differ from single envs, `seconds` how long a check may take, and `skip` why none can run.
    """

    options: OptionMap = field(default_factory=dict)
    env_id: str | None = None
    tolerance: float = 1e-6
    seconds: float | None = None
    skip: str | None = None


@dataclass(frozen=True)
class Finding:
    """One line of `envcore doctor`. An error means that the plugin cannot work."""

    level: Literal["ok", "warning", "error"]
    text: str


@dataclass(frozen=True)
class Change:
    """A plugin's notice that scores from an earlier release are not comparable with today's.

    `former_options` are options of the env that give that release's results again, if any do.
    `num_starts` is how many starts that release's env had, if it had few and did not say so.
    """

    reason: str
    former_options: OptionMap = field(default_factory=dict)
    num_starts: int | None = None
