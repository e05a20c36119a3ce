"""Builds the messages for errors in a run."""

import traceback
from collections.abc import Iterable
from pathlib import Path

from envcore.errors import EnvcoreError, summarize

ENV_NOTE = "The env raised this on "
_MOST_SEEDS = 16


def explain(error: BaseException) -> str:
    """Describe an error on one line. One that is not ours gets its type, file and line."""
    if isinstance(error, EnvcoreError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{summarize(error)} ({Path(frame.filename).name}, line {frame.lineno})"


def name_seeds(seeds: Iterable[int | None]) -> str:
    """List the seeds of running episodes, as in "seeds 3, 4"."""
    running = [str(seed) for seed in seeds if seed is not None]
    more = ", ..." if len(running) > _MOST_SEEDS else ""
    noun = "seeds" if len(running) > 1 else "seed"
    return f"{noun} {', '.join(running[:_MOST_SEEDS])}{more}"
