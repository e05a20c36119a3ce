"""Builds a run's `report.html`."""

import base64
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from envcore.evaluation.reporting.page import element, page, side_by_side, table
from envcore.evaluation.reporting.plots import histogram, is_flat
from envcore.evaluation.running.scores import Row
from envcore.evaluation.storing.summary import RATES, metric_rows, ranked, remarks
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.atomic import PathLike, user_path

_EXTREMES = 5
_EMBEDDED_BYTES = 16 * 2**20  # of all videos, so that the page can still be mailed
_LONGEST_NAME = 32
# Settings that say nothing while they have these values.
_UNUSED = {
    "obs_steps": 1,
    "action_steps": 1,
    "latency_steps": 0,
    "diverged": 0,
    "reward": "reward",
    "unseeded": False,
}


def _short_name(policy: object) -> str:
    """Shorten a policy's name for a title: `runs/a/mine.py:make` becomes `mine.py:make`."""
    name = policy.get("function", "") if isinstance(policy, Mapping) else policy
    if "://" in str(name):
        return str(name).partition("?")[0]
    short = re.split(r"[/\\]", str(name))[-1].replace(".<locals>", "")
    return short if len(short) <= _LONGEST_NAME else short.rpartition(":")[2][-_LONGEST_NAME:]


def _episodes(rows: Sequence[Row]) -> str:
    flat = [dict(_flattened(row, prefixed=False)) for row in rows]
    names = list(dict.fromkeys(name for row in flat for name in row))
    return table([names, *([row.get(name, "") for name in names] for row in flat)])


def _flattened(values: Mapping[str, Any], prefixed: bool = True) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping) and value:
            prefix = f"{name}: " if prefixed else ""
            yield from ((prefix + key, one) for key, one in value.items())
        else:
            yield name, value


def _histograms(summary: JsonObject, rows: Sequence[Row]) -> Iterator[str]:
    """Draw the scores that vary. The best single reward matters only where there is a goal."""
    skipped = {*RATES, *(() if "success" in summary["metrics"] else ["max_reward"])}
    for name in (name for name in summary["metrics"] if name not in skipped):
        values = [row[name] for row in rows]
        if not is_flat(min(values), max(values)):
            yield histogram(name, values)


def _videos(rows: Sequence[Row], folder: Path, extra: PathLike | None) -> Iterator[str]:
    """Yield a figure for each video. The worst episodes are embedded first, while they fit."""
    found = [] if extra is None else [(rows[0], user_path(extra))]
    files = {file.name for file in folder.glob("seed-*.mp4")}
    for row in ranked(rows)[::-1] if files else ():
        names = (f"seed-{row['seed']}{ending}.mp4" for ending in ("", "-rerun"))
        found += [(row, folder / name) for name in names if name in files]
    room = _EMBEDDED_BYTES
    for row, file in found:
        caption = f"Seed {row['seed']}: return {row['return']:.4g}"
        if "success" in row:
            outcome = "success" if row["success"] else "no success"
            caption += f", best reward {row['max_reward']:.4g}, {outcome}"
        elif row.get("terminated"):
            caption += f", terminated at step {row['length']}"
        if file.stem.endswith("-rerun"):
            caption += ". Filmed in a second run, which scored otherwise"
        is_gif = file.suffix.lower() == ".gif"
        if (size := file.stat().st_size) <= room:
            room -= size
            data = base64.b64encode(file.read_bytes()).decode()
            source = f"data:{'image/gif' if is_gif else 'video/mp4'};base64,{data}"
        else:
            source = escape(_link(file, folder))
            caption += f". Plays from {file.name}, which is not inside this page"
        if is_gif:
            player = f'<img alt="" src="{source}">'
        else:
            player = f'<video controls src="{source}"></video>'
        yield f"<figure>{player}{element('figcaption', caption + '.')}</figure>"


def _link(file: Path, folder: Path) -> str:
    """Return the address of a file, for a page that lies in `folder`."""
    try:
        return quote(Path(os.path.relpath(file, folder)).as_posix())
    except ValueError:  # on another of Windows' drives
        return file.absolute().as_uri()


def report_html(
    summary: JsonObject, rows: Sequence[Row], folder: Path, video: PathLike | None = None
) -> str:
    """Build the page of a run. `video` is a further file of its first episode."""
    order, videos = ranked(rows), list(_videos(rows, folder, video))
    by = "success, then max_reward" if "success" in summary["metrics"] else "return"
    facts = [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in _flattened({k: v for k, v in summary.items() if k != "metrics"})
        if value not in (None, [], {}) and _UNUSED.get(name, ()) != value
    ]
    plots = list(_histograms(summary, rows))
    return page(
        f"{_short_name(summary['policy'])} on {summary['env_id']}",
        [
            element("p", f"{len(rows):,} episodes from seed {summary['seed']}."),
            *(element("p", remark, "note") for remark in remarks(summary)),
            table(metric_rows(summary)),
            *(["<h2>Distribution</h2>", side_by_side(plots)] if plots else []),
            f"<h2>Best episodes, by {by}</h2>",
            _episodes(order[:_EXTREMES]),
            f"<h2>Worst episodes, by {by}</h2>",
            _episodes(order[: -_EXTREMES - 1 : -1]),
            *(["<h2>Videos</h2>", side_by_side(videos)] if videos else []),
            "<h2>Settings</h2>",
            table([("name", "value"), *facts]),
        ],
    )
