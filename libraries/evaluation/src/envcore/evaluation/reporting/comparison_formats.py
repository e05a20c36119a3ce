"""A comparison as a table, CSV, LaTeX or a page. Users' names stay text in each."""

import csv
import io
from collections.abc import Iterator, Sequence

from envcore.evaluation.comparing.comparison import Pairing
from envcore.evaluation.reporting.escaping import for_csv, for_latex, printable
from envcore.evaluation.reporting.page import element, page, side_by_side, table
from envcore.evaluation.reporting.plots import histogram, interval_plot
from envcore.toolkit.aliases import JsonObject


def _entries(result: JsonObject) -> Iterator[tuple[JsonObject, JsonObject | None]]:
    return zip(result["runs"], [None, *result["comparisons"]], strict=True)


def _span(interval: Sequence[float] | None, form: str) -> str:
    return " to ".join(format(end, form) for end in interval) if interval else "-"


def table_rows(result: JsonObject) -> list[list[str]]:
    """Lay out a comparison as cells of text, with the head first."""
    head = ["run", "episodes", printable(result["metric"]), "95% interval"]
    rows = [[*head, "difference", "its 95% interval", "p", "p (Holm)"]]
    for run, one in _entries(result):
        runs, episodes = len(run["folders"]), run["episodes"]
        count = f"{runs} x {episodes}" if runs > 1 else str(episodes)
        rows.append(
            [printable(run["name"]), count, f"{run['mean']:.4g}", _span(run["ci95"], ".4g")]
        )
        if one is None:
            rows[-1] += [""] * 4
        else:
            rows[-1] += [f"{one['difference']:+.4g}", _span(one["ci95"], "+.4g")]
            rows[-1] += [f"{one[p]:.2g}" if one[p] else "< 1e-300" for p in ("p_value", "p_holm")]
    return rows


def method(result: JsonObject) -> str:
    """Write the line that says how a comparison was made."""
    tests = " and ".join(dict.fromkeys(one["test"] for one in result["comparisons"]))
    first = printable(result["runs"][0]["name"])
    return f"Differences are from {first}, on shared seeds. Test: {tests}."


def notes(result: JsonObject) -> list[str]:
    """List what a reader must know about some comparisons, each note with their names."""
    names: dict[str, list[str]] = {}
    for one in result["comparisons"]:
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
    head, *body = (
        " & ".join(for_latex(cell) for cell in row) + r" \\" for row in table_rows(result)
    )
    lines = [r"\begin{tabular}{lrrrrrrr}", r"\hline", head, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, *latex_warnings(result, 8), r"\end{tabular}", ""])


def latex_warnings(result: JsonObject, columns: int) -> list[str]:
    """Write a comparison's warnings as the last rows of a `tabular`."""
    cell = rf"\multicolumn{{{columns}}}{{p{{0.9\linewidth}}}}"
    return [rf"{cell}{{\footnotesize {for_latex(text)}}} \\" for text in result["warnings"]]


def as_html(result: JsonObject, pairings: Sequence[Pairing], grid: Sequence[str] = ()) -> str:
    """Write a comparison as a page, with plots and the seeds on which the runs disagree most.

    `grid` is HTML that goes above the tables.
    """
    metric, comparisons = result["metric"], result["comparisons"]
    means = [(printable(run["name"]), run["mean"], run["ci95"]) for run in result["runs"]]
    gaps = [(printable(one["name"]), one["difference"], one["ci95"]) for one in comparisons]
    cells = table_rows(result)
    parts = [
        element("p", method(result)),
        *(element("p", printable(text), "note") for text in result["warnings"]),
        *(element("p", text, "note") for text in notes(result)),
        *grid,
        table([row[:4] for row in cells]),
        table([[row[0], *row[4:]] for row in (cells[0], *cells[2:])]),
        side_by_side(
            [
                interval_plot(f"mean {metric}, with its 95% interval", means),
                interval_plot(f"difference in {metric}, with its 95% interval", gaps, 0),
            ]
        ),
        "<h2>The seeds on which they disagree most</h2>",
    ]
    for one, pairing in zip(comparisons, pairings, strict=True):
        rows = [[*row.values(), row["later"] - row["first"]] for row in one["disagreements"]]
        listing = table([["seed", "first", "this", "difference"], *rows]) if rows else ""
        plot = histogram(f"the difference in {metric}", pairing.differences)
        parts += [element("h3", printable(one["name"])), side_by_side([plot, listing])]
    return page(f"{len(means)} runs, compared by {metric}", parts)
