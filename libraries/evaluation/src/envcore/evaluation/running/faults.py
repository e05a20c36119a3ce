"""Builds the messages for errors in a run."""

from collections.abc import Iterable

ENV_NOTE = "The env raised this on "
_MOST_SEEDS = 16


def name_seeds(seeds: Iterable[int | None]) -> str:
    """List the seeds of running episodes, as in "seeds 3, 4"."""
    running = [str(seed) for seed in seeds if seed is not None]
    more = ", ..." if len(running) > _MOST_SEEDS else ""
    noun = "seeds" if len(running) > 1 else "seed"
    return f"{noun} {', '.join(running[:_MOST_SEEDS])}{more}"
