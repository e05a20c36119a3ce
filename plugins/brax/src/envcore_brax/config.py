"""The tasks and back ends, checked without importing JAX."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from envcore import OptionError
from envcore.options import require_choice, require_int
from envcore.toolkit.aliases import OptionMap

EPISODE_STEPS = 1000
BACKENDS = ("generalized", "positional", "spring", "mjx")

# Our name: upstream's name, and what the task is.
TASKS = {
    "Ant": ("ant", "Run forward on four legs."),
    "HalfCheetah": ("halfcheetah", "Run forward in a plane, on two legs."),
    "Hopper": ("hopper", "Hop forward on one leg."),
    "Humanoid": ("humanoid", "Walk forward without falling."),
    "HumanoidStandup": ("humanoidstandup", "Get up from the floor."),
    "InvertedPendulum": ("inverted_pendulum", "Balance a pole on a cart."),
    "InvertedDoublePendulum": ("inverted_double_pendulum", "Balance a jointed pole on a cart."),
    "Pusher": ("pusher", "Push an object to a goal with an arm."),
    "Reacher": ("reacher", "Bring a two-link arm's tip to a target."),
    "Swimmer": ("swimmer", "Swim forward with three links."),
    "Walker2d": ("walker2d", "Walk forward in a plane."),
}


@dataclass(frozen=True)
class BraxConfig:
    """The settings of a `BraxTask`.

    `output_transform` is applied to what a policy returns. `options` go to upstream's task.
    """

    env_name: str = "ant"
    backend: str = "generalized"
    episode_length: int = EPISODE_STEPS
    output_transform: Callable[[Any], Any] | None = None
    options: OptionMap = field(default_factory=dict, hash=False)
    action_repeat: int = 1

    def __post_init__(self) -> None:
        require_choice("env_name", self.env_name, [name for name, _ in TASKS.values()])
        backends = BACKENDS[:1] if self.env_name == "swimmer" else BACKENDS
        require_choice(f"The backend of {self.env_name}", self.backend, backends)
        require_int("episode_length", self.episode_length, 1, 2**31 - 1)
        require_int("action_repeat", self.action_repeat, 1, self.episode_length)
        if not (self.output_transform is None or callable(self.output_transform)):
            raise OptionError(
                f"output_transform must be a function, not {self.output_transform!r}."
            )

    @property
    def episode_steps(self) -> int:
        """The actions in an episode. As upstream, `episode_length` counts each repeat."""
        return -(-self.episode_length // self.action_repeat)
