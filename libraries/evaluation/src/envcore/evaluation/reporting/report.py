"""Builds a run's `report.html`."""

import base64
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from envcore.evaluation.reporting.page import histogram, link_to, render
from envcore.evaluation.reporting.wording import counted, is_flat
from envcore.evaluation.running.scores import Row
from envcore.evaluation.storing.summary import RATES, metric_rows, ranked, remarks
from envcore.evaluation.storing.trajectories import load_curves
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.atomic import PathLike, user_path
from envcore.toolkit.trees import flatten

_EXTREMES = 5
_EMBEDDED_BYTES = 16 * 2**20  # of all videos, so that the page can still be mailed
_LONGEST_NAME = 32
_NO_FACTS = ("metrics", "draws", "success_by_rule", "worker_code", "independent_starts")
# Settings that say nothing while they have these values.
_UNUSED = {
    **dict.fromkeys(("obs_steps", "action_steps"), 1),
    **dict.fromkeys(("latency_steps", "action_delay", "diverged"), 0),
    **dict.fromkeys(("unseeded", "trajectories", "trajectory_pictures"), False),
    "reward": "reward",
}


def policy_label(policy: object) -> str:
    """Shorten a policy's name for a title: `runs/a/mine.py:make` becomes `mine.py:make`."""
    name = policy.get("function", "") if isinstance(policy, Mapping) else policy
    if "://" in str(name):
        return str(name).partition("?")[0]
    short = re.split(r"[/\\]", str(name).rstrip("/\\"))[-1].replace(".<locals>", "")
    return short if len(short) <= _LONGEST_NAME else short.rpartition(":")[2]


def report_html(
    summary: JsonObject, rows: Sequence[Row], folder: Path, video: PathLike | None = None
) -> str:
    """Build the page of a run. `video` is a further file of its first episode."""
    has_success, metrics = "success" in summary["metrics"], metric_rows(summary, in_percent=True)
    metric = "success" if has_success else "return"
    _, mean, interval = next(row for row in metrics if row[0] == metric)
    order, count = ranked(rows), min(_EXTREMES, len(rows) // 2)
    extremes = {"Best": order[: count or 1], "Worst": order[::-1][:count]}
    shown = {name: value for name, value in summary.items() if name not in _NO_FACTS}
    facts = [
        (name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
        for name, value in ((key.replace(".", ": ", 1), one) for key, one in flatten(shown))
        if value not in (None, []) and _UNUSED.get(name, ()) != value
    ]
    return render(
        "report",
        title=f"{policy_label(summary['policy'])} on {summary['env_id']}",
        metric=metric,
        mean=mean,
        interval=interval,
        episodes=counted(len(rows), "episode"),
        seed=summary["seed"],
        remarks=remarks(summary),
        films=list(_films(rows, folder, video)),
        metrics=metrics,
        histograms=list(_histograms(summary, rows)),
        ranking="success, then max_reward" if has_success else "return",
        extremes=[(which, _as_table(chosen)) for which, chosen in extremes.items() if chosen],
        settings=[("name", "value"), *facts],
    )


def _as_table(rows: Sequence[Row]) -> list[list[object]]:
    """Lay out episodes, without what a randomiser drew for whole arrays."""
    flat = [
        {k if k in row else k.partition(".")[2]: v for k, v in flatten(row) if _fits_a_cell(v)}
        for row in rows
    ]
    names = list(dict.fromkeys(name for row in flat for name in row))
    return [[*names], *([row.get(name, "") for name in names] for row in flat)]


def _fits_a_cell(value: object) -> bool:
    return not isinstance(value, list) or (len(value) <= 4 and list not in map(type, value))


def _histograms(summary: JsonObject, rows: Sequence[Row]) -> Iterator[str]:
    """Draw the scores that vary. The best single reward matters only where there is a goal."""
    skipped = {*RATES, *(() if "success" in summary["metrics"] else ["max_reward"])}
    for name in (name for name in summary["metrics"] if name not in skipped):
        if not is_flat(values := [row[name] for row in rows]):
            yield histogram(name, values)


def _films(rows: Sequence[Row], folder: Path, extra: PathLike | None) -> Iterator[JsonObject]:
    """Describe each video. The worst episodes are embedded first, while they fit."""
    from envcore.evaluation.reporting.figures import inline_svg, over_time

    found = [] if extra is None else [(rows[0], user_path(extra))]
    files = {file.name for file in folder.glob("seed-*.mp4")}
    for row in ranked(rows)[::-1] if files else ():
        names = (f"seed-{row['seed']}{ending}.mp4" for ending in ("", "-rerun"))
        found += [(row, folder / name) for name in names if name in files]
    room = _EMBEDDED_BYTES
    for row, file in found:
        caption, is_gif = _caption(row, file), file.suffix.lower() == ".gif"
        if (size := file.stat().st_size) <= room:
            room -= size
            data = base64.b64encode(file.read_bytes()).decode()
            source = f"data:{'image/gif' if is_gif else 'video/mp4'};base64,{data}"
        else:
            source = link_to(file, folder)
            caption += f". Plays from {file.name}, which is not inside this page"
        curves = load_curves(folder, file.name)
        plot = curves and inline_svg(
            over_time(f"step of the episode with seed {row['seed']}", curves)
        )
        yield {"source": source, "is_gif": is_gif, "caption": caption, "plot": plot}


def _caption(row: Row, file: Path) -> str:
    caption = f"Seed {row['seed']}: return {row['return']:.4g}"
    if "success" in row:
        outcome = "success" if row["success"] else "no success"
        caption += f", best reward {row['max_reward']:.4g}, {outcome}"
    elif row.get("terminated"):
        caption += f", terminated at step {row['length']}"
    if file.stem.endswith("-rerun"):
        caption += ". Recorded in a second run, which scored differently"
    return caption
