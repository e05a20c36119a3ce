"""`report.html`: one file, with no scripts and nothing fetched."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from envcore.evaluation.rollout import Row
from envcore.evaluation.summary import metric_rows

_EXTREMES = 5
_MOST_BINS = 20
_LARGEST_EMBEDDED_BYTES = 4 * 2**20
_STYLE = """
body { font: 15px system-ui, sans-serif; max-width: 46em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse } th, td { padding: .2em 1.2em .2em 0; text-align: left }
td { overflow-wrap: anywhere } th { border-bottom: 1px solid #999 }
rect { fill: #4169e1 } svg { max-width: 100% } svg text { font-size: 12px }
video { max-width: 20em }
"""


def _table(rows: Iterable[Iterable[Any]]) -> str:
    lines = []
    for index, row in enumerate(rows):
        tag = "td" if index else "th"
        lines.append(
            "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in row) + "</tr>"
        )
    return "<table>" + "\n".join(lines) + "</table>"


def _histogram(name: str, values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    if high - low <= 1e-9 * max(abs(low), abs(high), 1.0):
        return f"<p>Every episode's {name} is {low:.4g}.</p>"
    counts, edges = np.histogram(values, min(_MOST_BINS, len(values)))
    width, bars = 600 / len(counts), []
    for index, count in enumerate(counts):
        height = 120 * count / counts.max()
        bars.append(
            f'<rect x="{index * width:.1f}" y="{140 - height:.1f}" width="{width - 2:.1f}" '
            f'height="{height:.1f}"><title>{edges[index]:.4g} to {edges[index + 1]:.4g}</title>'
            f'</rect><text x="{(index + 0.5) * width:.1f}" y="{136 - height:.1f}" '
            f'text-anchor="middle">{count or ""}</text>'
        )
    return (
        f'<svg viewBox="0 0 600 165" width="600" role="img" aria-label="Episodes by {name}">'
        f'{"".join(bars)}<text y="158">{low:.4g}</text>'
        f'<text x="300" y="158" text-anchor="middle">{name}</text>'
        f'<text x="600" y="158" text-anchor="end">{high:.4g}</text></svg>'
    )


def _episodes(rows: Sequence[Row], videos: Mapping[int, Path]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name, "") for name in names] for row in rows]
    parts = [
        _table([names, *([f"{c:.4g}" if isinstance(c, float) else c for c in r] for r in cells)])
    ]
    for row in rows:
        video = videos.get(row["seed"])
        if video and video.stat().st_size <= _LARGEST_EMBEDDED_BYTES:
            data = base64.b64encode(video.read_bytes()).decode()
            parts.append(
                f'<figure><video controls src="data:video/mp4;base64,{data}"></video>'
                f"<figcaption>Seed {row['seed']}</figcaption></figure>"
            )
    return "\n".join(parts)


def report_html(summary: dict[str, Any], rows: Sequence[Row], videos: Mapping[int, Path]) -> str:
    ranked = sorted(rows, key=lambda row: (row["return"], -row["seed"]))
    title = escape(f"{summary['policy']} on {summary['env_id']}")
    facts = [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in summary.items()
        if name != "metrics"
    ]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            f"<title>{title}</title><style>{_STYLE}</style><h1>{title}</h1>",
            f"<p>{len(rows)} episodes from seed {summary['seed']}.</p>",
            _table(metric_rows(summary)),
            "<h2>Distribution</h2>",
            *(_histogram(name, [row[name] for row in rows]) for name in ("return", "max_reward")),
            "<h2>Best episodes, by return</h2>",
            _episodes(ranked[: -_EXTREMES - 1 : -1], videos),
            "<h2>Worst episodes, by return</h2>",
            _episodes(ranked[:_EXTREMES], videos),
            "<h2>Settings</h2>",
            _table([("name", "value"), *facts]),
            "</html>\n",
        ]
    )
