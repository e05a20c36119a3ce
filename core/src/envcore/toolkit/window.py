"""A window that shows frames in real time, for `render_mode="human"`."""

import os
import time
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from envcore.errors import SetupError

__all__ = ["Window", "import_pygame"]

_INVISIBLE_DRIVERS = ("dummy", "offscreen")


def import_pygame() -> ModuleType:
    """Import pygame without its greeting on standard output, and return it.

    Raises:
        SetupError: It is not installed.
    """
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        import pygame
    except ImportError as error:
        raise SetupError("A window needs pygame: run pip install pygame.") from error
    return pygame


class Window:
    """A window that opens at its first frame. With no display it draws off screen.

    Args:
        title: Its caption, which may be changed later.
        frames_per_second: The most that `show` lets through.

    Raises:
        SetupError: pygame is not installed, or cannot start its display.
    """

    def __init__(self, title: str, frames_per_second: float) -> None:
        self.pygame = import_pygame()
        self.title = title
        self._period = 1 / frames_per_second
        self._due = 0.0

    @property
    def visible(self) -> bool:
        """Whether there is a display on which a person could see the window."""
        self._start_display()
        return self.pygame.display.get_driver() not in _INVISIBLE_DRIVERS

    def _start_display(self) -> None:
        try:
            self.pygame.display.init()
        except self.pygame.error as error:
            raise SetupError(
                f'No display is available ({error}). Set DISPLAY, or use render_mode="rgb_array".'
            ) from error

    def show(self, frame: NDArray[np.uint8]) -> None:
        """Show a frame, no sooner than one period after the last."""
        self._start_display()
        display = self.pygame.display
        size = (frame.shape[1], frame.shape[0])
        screen = display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = display.set_mode(size)
        display.set_caption(self.title)
        screen.blit(self.pygame.image.frombuffer(frame.tobytes(), size, "RGB"), (0, 0))
        now = time.monotonic()
        time.sleep(max(0.0, self._due - now))
        self._due = max(self._due, now) + self._period
        self.pygame.event.pump()
        display.flip()

    def close(self) -> None:
        """Close the window. A later frame opens it again."""
        self.pygame.display.quit()
