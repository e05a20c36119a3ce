"""A comparison as a table, CSV, LaTeX, a figure or a page. Users' names stay text in each."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from envcore.evaluation.comparing.one_task import Pairing
from envcore.evaluation.comparing.sweep_grid import Grid
from envcore.evaluation.reporting import grid_formats
from envcore.evaluation.reporting.escaping import for_csv, for_latex, printable
from envcore.evaluation.reporting.page import histogram, render
from envcore.evaluation.reporting.wording import (
    counted,
    diverged_in,
    episodes_of,
    is_flat,
    latex_notes,
    p_value,
)
from envcore.toolkit.aliases import JsonObject

if TYPE_CHECKING:
    from envcore.evaluation.reporting.figures import Drawing


def _entries(result: JsonObject) -> Iterator[tuple[JsonObject, JsonObject | None]]:
    return zip(result["runs"], [None, *result["comparisons"]], strict=True)


def _span(interval: Sequence[float] | None, form: str) -> str:
    return " to ".join(format(end, form) for end in interval) if interval else "-"


def table_rows(result: JsonObject, naming: str = "name") -> list[list[str]]:
    """Lay out a comparison as cells of text, with the head first. A run has its name or label."""
    head = ["run", "episodes", printable(result["metric"]), "95% interval"]
    rows = [[*head, "difference", "its 95% interval", "p", "p (Holm)"]]
    for run, one in _entries(result):
        runs, episodes = len(run["folders"]), run["episodes"]
        count = f"{runs} x {episodes}" if runs > 1 else str(episodes)
        rows.append(
            [printable(run[naming]), count, f"{run['mean']:.4g}", _span(run["ci95"], ".4g")]
        )
        if one is None:
            rows[-1] += [""] * 4
        else:
            rows[-1] += [f"{one['difference']:+.4g}", _span(one["ci95"], "+.4g")]
            rows[-1] += [p_value(one[p]) for p in ("p_value", "p_holm")]
    return rows


def method(result: JsonObject, naming: str = "name") -> str:
    """Write the line that says how a comparison was made."""
    tests = " and ".join(dict.fromkeys(one["test"] for one in result["comparisons"]))
    first = printable(result["runs"][0][naming])
    return f"Differences are from {first}, on shared seeds. Test: {tests}."


def notes(result: JsonObject) -> list[str]:
    """List what a reader must know about some comparisons, each note with their names."""
    names: dict[str, list[str]] = {}
    for one in (*result["runs"], *result["comparisons"]):
        for note in one["notes"]:
            names.setdefault(note, []).append(printable(one["name"]))
    return [f"{'; '.join(listed)}: {note}" for note, listed in names.items()]


def as_csv(result: JsonObject) -> str:
    """Write a comparison as CSV, with unrounded numbers."""
    writer = csv.writer(out := io.StringIO(), lineterminator="\n")
    own = ["run", "metric", "runs", "episodes", "mean", "mean_low", "mean_high"]
    head = [*own, "shared_seeds", "difference", "ci95_low", "ci95_high", "p_value", "p_holm"]
    writer.writerow([*head, "warnings"] if result["warnings"] else head)
    for run, one in _entries(result):
        cells = [
            for_csv(run["name"]),
            for_csv(result["metric"]),
            len(run["folders"]),
            run["episodes"],
        ]
        cells += [run["mean"], *(run["ci95"] or ["", ""])]
        if one is None:
            cells += [""] * 6
        else:
            cells += [one["shared_seeds"], one["difference"], *(one["ci95"] or ["", ""])]
            cells += [one["p_value"], one["p_holm"]]
        if result["warnings"]:
            cells.append(for_csv(" ".join(run["warnings"])))
        writer.writerow(cells)
    return out.getvalue()


def as_latex(result: JsonObject) -> str:
    """Write a comparison as a LaTeX `tabular`."""
    rows = table_rows(result, "label")
    remarks = [*result["warnings"], *(note for run in result["runs"] for note in run["notes"])]
    head, *body = (" & ".join(map(for_latex, row)) + r" \\" for row in rows)
    lines = [r"\begin{tabular}{lrrrrrrr}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join(
        [*lines, *latex_notes(list(dict.fromkeys(remarks)), rows), r"\end{tabular}", ""]
    )


def figure(result: JsonObject) -> "Drawing":
    """Plot each side's mean, with its interval."""
    from envcore.evaluation.reporting.figures import Estimate, intervals

    means = [Estimate(run["mean"], run["ci95"]) for run in result["runs"]]
    label = f"mean {result['metric']} and its 95% interval, over {episodes_of(result)}"
    label += diverged_in(result)
    return intervals(label, [run["label"] for run in result["runs"]], [("", means)])


def as_html(result: JsonObject, pairings: Sequence[Pairing], grid: Grid | None) -> str:
    """Write a comparison as a page, with plots and the seeds on which the runs disagree most."""
    from envcore.evaluation.reporting.figures import Estimate, inline_svg, intervals

    metric, comparisons, cells = (
        result["metric"],
        result["comparisons"],
        table_rows(result, "label"),
    )
    first, *labels = (run["label"] for run in result["runs"])
    gaps = [("", [Estimate(one["difference"], one["ci95"]) for one in comparisons])]
    of_gaps = (
        f"difference in {metric} from {first} and its 95% interval, over {episodes_of(result)}"
    )
    folders = [[run["label"], folder] for run in result["runs"] for folder in run["folders"]]
    return render(
        "comparison",
        title=f"{len(result['runs'])} runs, compared by {metric}",
        notes=[*result["warnings"], *notes(result)],
        grid=grid
        and {
            "plot": inline_svg(grid_formats.figure(result, grid)),
            "rows": grid_formats.table_rows(result, grid),
            "caption": grid_formats.caption(result),
        },
        plots=map(inline_svg, [figure(result), intervals(of_gaps, labels, gaps, reference=0)]),
        caption=f"Mean {metric}, over {episodes_of(result)} each.",
        method=method(result, "label"),
        means=[row[:4] for row in cells],
        differences=[[row[0], *row[4:]] for row in (cells[0], *cells[2:])],
        disagreements=[
            _disagreement(metric, first, *each)
            for each in zip(labels, comparisons, pairings, strict=True)
        ],
        folders=[["run", "folder"], *folders],
    )


def _disagreement(
    metric: str, first: str, label: str, comparison: JsonObject, pairing: Pairing
) -> JsonObject:
    rows = [[*row.values(), row["later"] - row["first"]] for row in comparison["disagreements"]]
    plot = None
    if not is_flat(pairing.differences):
        plot = histogram(f"the difference in {metric}", pairing.differences)
    return {
        "label": label,
        "plot": plot,
        "rows": [["seed", first, label, "difference"], *rows],
        "caption": f"{metric} in {len(rows)} of {counted(len(pairing.seeds), 'episode')}.",
    }
