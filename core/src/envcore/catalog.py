"""What a plugin says that it offers."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class EnvInfo:
    """One environment id.

    `vectorized` says that `make_env` can build a batch. `render_modes` are those that the env
    draws by itself; Gymnasium derives `"rgb_array_list"` and `"human"` from `"rgb_array"`.
    `nondeterministic` is for an outside simulator that a seed does not control.
    """

    id: str
    description: str
    max_episode_steps: int | None = None
    vectorized: bool = False
    render_modes: Sequence[str] = ("rgb_array",)
    nondeterministic: bool = False


@dataclass(frozen=True)
class Catalog:
    """A plugin's envs, and the names of its wrappers and views, each `<namespace>/<Name>`."""

    envs: Sequence[EnvInfo] = ()
    wrappers: Sequence[str] = ()
    views: Sequence[str] = ()

    def names(self, kind: str) -> list[str]:
        """The names of one kind: `"env"`, `"wrapper"` or `"view"`."""
        if kind == "env":
            return [info.id for info in self.envs]
        return list(self.wrappers if kind == "wrapper" else self.views)
