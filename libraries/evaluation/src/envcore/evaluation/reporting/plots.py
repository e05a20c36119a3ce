"""Small SVG plots with labelled axes, narrow enough for a phone."""

import math
from collections.abc import Callable, Sequence
from html import escape

import numpy as np
from numpy.typing import ArrayLike

from envcore.evaluation.reporting.page import element

_WIDTH, _LEFT, _RIGHT = 340, 50, 325
_COLORS = ("#4169e1", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MOST_X_LABELS, _LETTER_WIDTH = 8, 7
_MOST_BINS, _LONGEST_LABEL, _ROW_HEIGHT = 20, 44, 38


def _ticks(low: float, high: float) -> list[float]:
    """Choose two to five round numbers between two bounds."""
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    step = next(one * unit for one in (1, 2, 5, 10) if (high - low) / (one * unit) <= 5)
    return [step * one for one in range(math.ceil(low / step), math.floor(high / step + 1e-9) + 1)]


def _scale(low: float, high: float, start: float, end: float) -> Callable[[float], float]:
    return lambda value: round(start + (value - low) / (high - low) * (end - start), 1)


def _text(x: float, y: float, words: object, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}"{more}>{escape(str(words))}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, more: str = "") -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"{more}/>'


def _with_x_axis(marks: list[str], low: float, high: float, y: int, label: str) -> str:
    x, axis = _scale(low, high, _LEFT, _RIGHT), [_line(_LEFT, y, _RIGHT, y)]
    for tick in _ticks(low, high):
        axis += [_line(x(tick), y, x(tick), y + 4), _text(x(tick), y + 17, f"{tick:.6g}")]
    axis.append(_text((_LEFT + _RIGHT) / 2, y + 35, label))
    return _svg(marks + axis, y + 42, label)


def _svg(marks: list[str], height: int, label: str) -> str:
    opening = f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(label)}">'
    return "".join([opening, *marks, "</svg>"])


def is_flat(low: float, high: float) -> bool:
    """Tell whether two bounds are too close for labels of four digits to tell apart."""
    return high - low <= max(1e-3 * max(abs(low), abs(high)), 1e-9)


def histogram(label: str, values: ArrayLike) -> str:
    """Draw the distribution of one value per episode, or say that all are equal."""
    values = np.asarray(values, float)
    low, high = float(values.min()), float(values.max())
    if is_flat(low, high):
        return element("p", f"In every episode, {label} is {low:.3g}.")
    counts, edges = np.histogram(values, min(_MOST_BINS, max(len(values), 5)))
    top, bottom = 10, 150
    x, y = _scale(low, high, _LEFT, _RIGHT), _scale(0, counts.max(), bottom, top)
    marks = [
        f'<rect class="mark" x="{x(start) + 0.5}" y="{y(count)}" '
        f'width="{x(end) - x(start) - 1:.1f}" height="{bottom - y(count):.1f}">'
        f"<title>{count} from {start:.4g} to {end:.4g}</title></rect>"
        for count, start, end in zip(counts, edges, edges[1:], strict=False)
    ]
    marks.append(_line(_LEFT - 3, top, _LEFT - 3, bottom))
    for tick in (tick for tick in _ticks(0, counts.max()) if tick == round(tick)):
        marks.append(_text(_LEFT - 7, y(tick) + 4, f"{tick:g}", "end"))
    marks.append(_text(-(top + bottom) / 2, 10, "episodes", more=' transform="rotate(-90)"'))
    return _with_x_axis(marks, low, high, bottom, label)


def interval_plot(
    label: str,
    entries: Sequence[tuple[str, float, Sequence[float] | None]],
    reference: float | None = None,
) -> str:
    """Draw a row for each name, with its value and interval, and a line at `reference`."""
    points = [one for _, value, interval in entries for one in (value, *(interval or ()))]
    points += [] if reference is None else [reference]
    low, high = min(points), max(points)
    margin = max(abs(low), 1.0) / 10 if is_flat(low, high) else (high - low) / 20
    low, high, bottom = low - margin, high + margin, _ROW_HEIGHT * len(entries) + 6
    x, marks = _scale(low, high, _LEFT, _RIGHT), []
    if reference is not None:
        marks.append(_line(x(reference), 0, x(reference), bottom, ' stroke-dasharray="3"'))
    for row, (name, value, interval) in enumerate(entries):
        y, (start, end) = _ROW_HEIGHT * row + 26, interval or (value, value)
        marks += [
            _text(0, y - 11, _shortened(name, _LONGEST_LABEL), "start"),
            _line(x(start), y, x(end), y, ' class="mark"'),
            f'<circle class="mark" cx="{x(value)}" cy="{y}" r="4"/>',
        ]
    return _with_x_axis(marks, low, high, bottom, label)


def line_plot(
    x_label: str,
    y_label: str,
    steps: Sequence[str],
    series: Sequence[tuple[str, Sequence[tuple[float, Sequence[float] | None]]]],
) -> str:
    """Draw a line for each named series, through its value and interval at evenly spaced steps."""
    ends = [end for _, points in series for mean, span in points for end in (mean, *(span or ()))]
    low, high = min(ends), max(ends)
    margin = max(abs(low), 1.0) / 10 if is_flat(low, high) else (high - low) / 20
    low, high, top, bottom = low - margin, high + margin, 10, 190
    x, y = _scale(-0.5, len(steps) - 0.5, _LEFT, _RIGHT), _scale(low, high, bottom, top)
    marks = [_line(_LEFT, top, _LEFT, bottom), _line(_LEFT, bottom, _RIGHT, bottom)]
    marks += [_text(_LEFT - 5, y(tick) + 4, f"{tick:.4g}", "end") for tick in _ticks(low, high)]
    marks.append(_text(-(top + bottom) / 2, 8, y_label, more=' transform="rotate(-90)"'))
    stride = math.ceil(len(steps) / _MOST_X_LABELS)
    room = (_RIGHT - _LEFT) * stride // len(steps) // _LETTER_WIDTH
    for index in range(0, len(steps), stride):
        marks.append(_text(x(index), bottom + 17, _shortened(steps[index], room)))
    marks.append(_text((_LEFT + _RIGHT) / 2, bottom + 35, _shortened(x_label, _LONGEST_LABEL)))
    height = bottom + 42
    for index, (name, points) in enumerate(series):
        color, shift = _COLORS[index % len(_COLORS)], 0.2 * ((index + 0.5) / len(series) - 0.5)
        marks += _series(color, [(x(step + shift), *point) for step, point in enumerate(points)], y)
        if name:
            height += 17
            marks.append(f'<circle cx="{_LEFT}" cy="{height - 9}" r="4" fill="{color}"/>')
            marks.append(
                _text(_LEFT + 10, height - 5, _shortened(name, _LONGEST_LABEL - 6), "start")
            )
    return _svg(marks, height, f"{y_label} by {x_label}")


def _series(
    color: str,
    points: Sequence[tuple[float, float, Sequence[float] | None]],
    y: Callable[[float], float],
) -> list[str]:
    through = " ".join(f"{x},{y(mean)}" for x, mean, _ in points)
    marks = [f'<polyline points="{through}" fill="none" stroke="{color}" stroke-width="1.5"/>']
    for x, mean, interval in points:
        start, end = interval or (mean, mean)
        marks.append(_line(x, y(start), x, y(end), f' style="stroke:{color}"'))
        marks.append(f'<circle cx="{x}" cy="{y(mean)}" r="3" fill="{color}"/>')
    return marks


def _shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else "…" + text[-longest:]
