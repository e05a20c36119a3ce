"""Writes the numbers and captions that tables and figures share."""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from envcore.evaluation.intervals import Values
from envcore.evaluation.reporting.escaping import for_latex
from envcore.toolkit.aliases import JsonObject

_MOST_DECIMALS = 12
_EMS_PER_LETTER, _NARROWEST_NOTE = 0.4, 12


def counted(count: int, noun: str) -> str:
    """Write such as "1 episode" or "1,000 episodes"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def episodes_of(result: JsonObject) -> str:
    """Say how many episodes the sides of a comparison have, and how many runs a group has."""

    def span(counts: Sequence[int], noun: str) -> str:
        least = f"{min(counts):,} to " * (min(counts) < max(counts))
        return least + counted(max(counts), noun)

    episodes = span([run["episodes"] for run in result["runs"]], "episode")
    sizes = [max(len(run["folders"]), 1) for run in result["runs"]]
    return episodes if max(sizes) == 1 else f"{span(sizes, 'run')} of {episodes}"


def diverged_in(result: JsonObject) -> str:
    """Write the end of a figure's label that counts the episodes that diverged, if any did."""
    count = sum(run["diverged"] for run in result["runs"])
    return f"; in all, {counted(count, 'episode')} diverged" if count else ""


def decimals_for(runs: Sequence[JsonObject]) -> int:
    """Choose one precision for some means: two digits of the typical half-interval."""
    halves = [(run["ci95"][1] - run["ci95"][0]) / 2 for run in runs if run["ci95"]]
    largest = max(abs(run["mean"]) for run in runs)
    wide = [half for half in halves if half > 1e-9 * largest]
    typical = statistics.median(wide) if wide else largest / 10 or 1
    return min(max(1 - math.floor(math.log10(typical)), 0), _MOST_DECIMALS)


def p_value(value: float) -> str:
    """Write a p-value."""
    return f"{value:.2g}" if value else "< 1e-300"


def is_flat(values: Values) -> bool:
    """Tell whether some values are too close for labels of four digits to tell apart."""
    return bool(np.ptp(values) <= max(1e-3 * np.abs(values).max(), 1e-9))


def latex_notes(texts: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """Write some sentences as the last rows of a `tabular`, about as wide as its other `rows`."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    width = max(round(_EMS_PER_LETTER * sum(widths)) + len(widths), _NARROWEST_NOTE)
    cell = rf"\multicolumn{{{len(widths)}}}{{p{{{width}em}}}}"
    return [rf"{cell}{{\footnotesize {for_latex(text)}}} \\" for text in texts]
