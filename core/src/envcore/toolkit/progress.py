"""A progress bar, for libraries and commands alike."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(total: int, unit: str, show: bool = True, initial: int = 0) -> Any:
    """On standard error; in a log it is redrawn rarely."""
    interval = 0.1 if sys.stderr.isatty() else 10.0
    return tqdm(
        total=total, unit=unit, initial=initial, disable=not show, mininterval=interval, delay=1e-9
    )
