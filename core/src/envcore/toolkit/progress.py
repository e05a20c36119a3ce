"""A progress bar, for libraries and commands alike."""

import sys
from typing import Protocol, Self

from tqdm import tqdm

__all__ = ["ProgressBar", "progress_bar"]


class ProgressBar(Protocol):
    """A progress bar, which is closed when its `with` block ends."""

    def update(self, n: int = 1, /) -> object:
        """Count `n` more units of work as done."""

    def __enter__(self) -> Self: ...

    def __exit__(self, *details: object) -> None: ...


def progress_bar(total: int | None, unit: str, show: bool = True, initial: int = 0) -> ProgressBar:
    """Make a bar on standard error. Where that is no terminal, it is redrawn rarely.

    Args:
        total: How much work there is, if that is known.
        unit: What is counted, in the singular.
        show: Whether to draw anything.
        initial: How much is already done.
    """
    interval = 0.1 if sys.stderr.isatty() else 10.0
    bar: ProgressBar = tqdm(
        total=total, unit=unit, initial=initial, disable=not show, mininterval=interval, delay=1e-9
    )
    return bar
