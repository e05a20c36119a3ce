"""The words for what went wrong in a run."""

import traceback
from collections.abc import Iterable
from pathlib import Path

from envcore.errors import EnvcoreError, summarize

ENV_NOTE = "The env raised this on "
_MOST_SEEDS = 16


def explain(error: BaseException) -> str:
    """Someone else's error gets its type and place."""
    if isinstance(error, EnvcoreError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{summarize(error)} ({Path(frame.filename).name}, line {frame.lineno})"


def name_seeds(seeds: Iterable[int | None]) -> str:
    running = [str(seed) for seed in seeds if seed is not None]
    more = ", ..." if len(running) > _MOST_SEEDS else ""
    return f"seed{'s' * (len(running) > 1)} {', '.join(running[:_MOST_SEEDS])}{more}"
