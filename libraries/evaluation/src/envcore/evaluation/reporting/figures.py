"""Draws figures with Matplotlib. Import this only where one is needed: it takes half a second."""

import contextlib
import html
import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from envcore.evaluation.reporting.escaping import printable
from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.atomic import PathLike, atomic_file, user_path

_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "osD^vP*X"
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": False,
    "grid.color": "#e6e6e6",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "text.parse_math": False,  # a name may have dollars
    "svg.fonttype": "none",
    "svg.hashsalt": "envcore",
    "pdf.fonttype": 42,  # publishers refuse type 3
}
_WIDTH, _ROW = 3.6, 0.17  # inches: of the axes, and of a line of text
_LABEL_LETTERS, _AXIS_LETTERS, _MOST_PIXELS = 32, 56, 30_000

Drawing = Callable[[Figure], None]


class Estimate(NamedTuple):
    """A value and its interval, if it has one."""

    value: float
    interval: Sequence[float] | None


Series = Sequence[tuple[str, Sequence[Estimate]]]  # each with its name, if there are several


def inline_svg(drawing: Drawing) -> str:
    """Draw a figure as an element of a page."""
    with _drawn(drawing) as figure, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser has its own fonts
        figure.savefig(text := io.StringIO(), format="svg", bbox_inches="tight")
    label = html.escape(figure.axes[-1].get_xlabel().replace("\n", " "))
    svg = re.sub(r"(?s)<metadata>.*?</metadata>", "", text.getvalue())
    opening, rest = svg[svg.index("<svg") :].split(">", 1)
    return (
        re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening) + f' role="img" aria-label="{label}">{rest}'
    )


def save(drawing: Drawing, path: PathLike) -> None:
    """Write a figure as a `.pdf`, `.svg` or `.png` file."""
    with _drawn(drawing) as figure, atomic_file(path) as draft:
        dpi = min(300, _MOST_PIXELS / figure.get_figheight())
        figure.savefig(draft, format=user_path(path).suffix[1:], bbox_inches="tight", dpi=dpi)


@contextlib.contextmanager
def _drawn(drawing: Drawing) -> Iterator[Figure]:
    with matplotlib.style.context(["default", _STYLE]):
        drawing(figure := Figure())
        yield figure


def _axes(figure: Figure, height: float, count: int = 1) -> list[Axes]:
    """Fill a figure with axes, one above the other. It grows to hold their labels."""
    figure.set_size_inches(_WIDTH, height)
    edges = {"left": 0, "right": 1, "bottom": 0, "top": 1}
    return list(figure.subplots(count, sharex=True, squeeze=False, gridspec_kw=edges)[:, 0])


def _wrapped(text: str, letters: int = _AXIS_LETTERS) -> str:
    return textwrap.fill(printable(text), letters, break_long_words=False, break_on_hyphens=False)


def _look(index: int) -> dict[str, Any]:
    marker = _MARKERS[index % len(_MARKERS)]
    return {"color": _COLORS[index % len(_COLORS)], "marker": marker, "markersize": 4}


def _columns(estimates: Sequence[Estimate]) -> NumpyArray:
    """Give the values, and the low and the high ends."""
    return np.array([(value, *(span or (value, value))) for value, span in estimates]).T


def _add_legend(axes: Axes, handles: Sequence[Any], series: Series) -> None:
    if len(series) > 1:
        names = [_wrapped(name) for name, _ in series]
        axes.legend(handles, names, loc="lower left", bbox_to_anchor=(0, 1), borderaxespad=0.2)


def over_time(label: str, curves: Mapping[str, NumpyArray]) -> Drawing:
    """Some values at each step of one episode, one above the other."""

    def draw(figure: Figure) -> None:
        rows = _axes(figure, max(2.0, 1.1 * len(curves)), len(curves))
        for axes, (name, values) in zip(rows, curves.items(), strict=True):
            is_sparse = len(values) < 2 or np.isnan(values).any()
            steps = np.arange(1, len(values) + 1)
            axes.plot(steps, values, ".-" if is_sparse else "-", color=_COLORS[0], linewidth=1)
            axes.set_title(_wrapped(name), loc="left", fontsize=9, pad=3)
        figure.subplots_adjust(hspace=0.45)
        rows[-1].xaxis.set_major_locator(MaxNLocator(6, integer=True))
        rows[-1].set_xlabel(label)

    return draw


def intervals(
    label: str, rows: Sequence[str], series: Series, reference: float | None = None, sums: int = 0
) -> Drawing:
    """A row for each name, with each series' value and interval. The last `sums` are in bold."""

    def draw(figure: Figure) -> None:
        names = [_wrapped(name, _LABEL_LETTERS) for name in rows]
        lines = max(*(name.count("\n") + 1 for name in names), 0.6 * len(series))
        (axes,) = _axes(figure, max(_ROW * lines * len(rows) + 0.15, 0.7))
        handles = []
        for index, (_, estimates) in enumerate(series):
            values, lows, highs = _columns(estimates)
            places = np.arange(len(rows)) + 0.7 * ((index + 0.5) / len(series) - 0.5)
            axes.hlines(places, lows, highs, _look(index)["color"], linewidth=1.2)
            handles += axes.plot(values, places, linestyle="", **_look(index))
        if reference is not None:
            axes.axvline(reference, color="#777777", linestyle="--", linewidth=0.8)
        for place, name in enumerate(names):  # far quicker than as many ticks
            weight = "bold" if place >= len(rows) - sums else "normal"
            beside = axes.get_yaxis_transform()
            axes.text(-0.02, place, name, transform=beside, ha="right", va="center", weight=weight)
        axes.hlines(range(len(rows)), 0, 1, "#eeeeee", transform=beside, linewidth=0.6, zorder=0)
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[], xlabel=_wrapped(label))
        axes.grid(axis="x")
        _add_legend(axes, handles, series)

    return draw


def lines(
    x_label: str, y_label: str, places: Sequence[str] | Sequence[int], series: Series
) -> Drawing:
    """A line for each series. Training steps get a band, and other places a bar each."""

    def draw(figure: Figure) -> None:
        (axes,), handles = _axes(figure, 2.3), []
        for index, (_, estimates) in enumerate(series):
            (values, lows, highs), look = _columns(estimates), _look(index)
            if isinstance(places[0], int):
                at = np.array(places, float)
                axes.fill_between(at, lows, highs, color=look["color"], alpha=0.2, linewidth=0)
            else:
                at = np.arange(len(places)) + 0.2 * ((index + 0.5) / len(series) - 0.5)
                axes.vlines(at, lows, highs, look["color"], linewidth=1.2)
            handles += axes.plot(at, values, linewidth=1.2, **look)
        if isinstance(places[0], int):
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        else:
            names = [printable(str(place)) for place in places]
            is_crowded = max(map(len, names)) * len(names) > 44
            axes.set_xticks(range(len(names)), names, rotation=90 * is_crowded)
            figure.set_figwidth(max(_WIDTH, _ROW * len(names)))
        axes.set(xlabel=_wrapped(x_label), ylabel=_wrapped(y_label, 36))
        axes.grid(axis="y")
        _add_legend(axes, handles, series)

    return draw
