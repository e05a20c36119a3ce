"""The plugin reference: the hooks that the core calls, and what its envs may offer.

A plugin is a module named by an entry point in the group `envcore`. The entry point's name is its
namespace. It marks functions with `@envcore.hookimpl`; they may leave out arguments that they do
not use. Hooks run when an env is made, wrapped or drawn, never inside `step`.

A hook is asked only of the plugin that owns the name in question.
Pluggy hook wrappers (`@envcore.hookimpl(wrapper=True)`) of every plugin run around it.

A package adds hooks of its own by an entry point in the group `envcore.hookspecs`, which names a
module like this one.
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias, runtime_checkable

import gymnasium
import pluggy
from gymnasium.vector import VectorEnv

from envcore.catalog import Catalog, Finding, KitSetup
from envcore.toolkit.aliases import (
    Action,
    AnyArray,
    Info,
    Observation,
    OptionDict,
    OptionMap,
    Rendering,
)

__all__ = [
    "AnyEnv",
    "ChoosesTimeLimit",
    "HasPureForm",
    "SavesState",
    "WarnsOfScoring",
    "describe",
    "describe_options",
    "describe_task",
    "diagnose",
    "hookimpl",
    "hookspec",
    "kit_setup",
    "make_env",
    "render",
    "wrap",
]

PROJECT = "envcore"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

AnyEnv: TypeAlias = "gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any]"


@hookspec(firstresult=True)
def describe() -> Catalog | None:
    """List what the plugin offers. Runs at `import envcore`, so it must import no simulator."""


@hookspec(firstresult=True)
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> "AnyEnv | None":
    """Build an `Env`, or a `VectorEnv` when `num_envs` is not `None`.

    A vector env is asked for only if the id is `vectorized`. Its options may then hold
    `autoreset_mode` and `max_episode_steps`, a positive integer that it must enforce.
    """


@hookspec(firstresult=True)
def wrap(env: AnyEnv, name: str, options: OptionDict) -> "AnyEnv | None":
    """Return `env` inside the wrapper called `name`. Runs only when the user names it."""


@hookspec(firstresult=True)
def render(env: AnyEnv, view: str, options: OptionDict) -> Rendering:
    """Draw `view` of any env as a uint8 RGB frame, or one per env for a vector env.

    The core answers `"default"` with `env.render()`. Observations never pass through this hook.
    """


@hookspec(firstresult=True)
def describe_options(env_id: str) -> OptionMap | None:
    """Optional: an env's options with their defaults. Else its constructor is read."""


@hookspec(firstresult=True)
def describe_task(env_id: str, options: OptionDict) -> OptionMap | None:
    """Optional: further rows for `envcore info`, which depend on the options that it was given."""


@hookspec(firstresult=True)
def kit_setup(
    name: str, num_envs: int | None
) -> KitSetup | AbstractContextManager[KitSetup] | None:
    """Optional: what `envcore check` needs to try an env, wrapper or view.

    Asked before each env is made. A context manager can run a peer for as long as that env lives.
    """


@hookspec(firstresult=True)
def diagnose() -> Iterable[Finding] | None:
    """Optional: the plugin's lines in `envcore doctor`. It runs in a process of its own."""


@runtime_checkable
class ChoosesTimeLimit(Protocol):
    """An env or vector env whose options can imply another time limit than its id's.

    Its method is called once, as soon as the env is made, by Gymnasium's functions or by ours. A
    single env then gets Gymnasium's `TimeLimit` with the limit that it returns.
    """

    def choose_limit(self, explicit: int | None) -> int | None:
        """Return the limit that holds. A native vector env must enforce it too.

        Args:
            explicit: The user's `max_episode_steps`: `None` if they gave none, -1 for no limit.
        """


@runtime_checkable
class WarnsOfScoring(Protocol):
    """A wrapper that may be unfit for scoring a policy. If it says so, a run is refused."""

    def scoring_warning(self) -> str | None:
        """Say what would make the scores misleading, with the remedy, or return `None`."""


@runtime_checkable
class HasPureForm(Protocol):
    """A single env whose simulator can run as pure JAX functions, for `envcore.make_jax`."""

    def pure_form(self, max_episode_steps: int | None) -> Any:
        """Return an `envcore.jax_batch.PureEnv` with this env's options, which outlives this env.

        Args:
            max_episode_steps: The time limit that holds for this env, if any.

        Raises:
            OptionError: One of its options has no pure form.
        """


@runtime_checkable
class SavesState(Protocol):
    """An env or vector env whose state can be saved, restored and looked ahead from.

    `envcore check` tries these on any env that has all three.
    """

    def get_state(self) -> Any:
        """Take a snapshot, from which `set_state` continues exactly. `snapshot[i]` is env i's."""

    def set_state(self, state: Any) -> None:
        """Continue from a snapshot. A snapshot of one env goes to every env of a vector env.

        Raises:
            DataError: It does not fit. The env is then unchanged.
        """

    def rollout(self, actions: Action) -> tuple[Observation, AnyArray, Info]:
        """Return the observations, rewards and infos that some steps would give, with no autoreset.

        The env stays as it is. Each result begins with the two axes of `actions`: the steps, and
        the envs of a vector env, or any number of samples for a single env.
        """
