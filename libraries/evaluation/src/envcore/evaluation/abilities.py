"""What an env may offer to a run, beyond Gymnasium's interface. None of it is required."""

from typing import Protocol, runtime_checkable

from envcore.toolkit.aliases import Rendering

__all__ = ["NamesEngine", "RendersOne"]


@runtime_checkable
class NamesEngine(Protocol):
    """A batch that can run on several engines. A run records which, and never mixes two."""

    @property
    def engine_name(self) -> str | None:
        """The name of the one that it runs on."""


@runtime_checkable
class RendersOne(Protocol):
    """A batch that can draw one env alone. A run then films in the batch that it scores on."""

    def render_env(self, index: int) -> Rendering:
        """Draw the frame that `render()` would give for the env at `index`."""
