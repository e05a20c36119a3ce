"""A sweep's grid, as papers print it: text, CSV, LaTeX, or part of a page."""

import csv
import io
import math
import re
import statistics
from collections.abc import Callable

from envcore.evaluation.comparing.sweep_grid import Grid
from envcore.evaluation.reporting.comparison_formats import latex_warnings
from envcore.evaluation.reporting.escaping import for_csv, for_latex, printable
from envcore.evaluation.reporting.page import element, side_by_side, table
from envcore.evaluation.reporting.plots import line_plot
from envcore.toolkit.aliases import JsonObject

_MOST_DECIMALS = 12
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def _decimals(result: JsonObject) -> int:
    """Choose one precision for all cells: two digits of the typical half-interval."""
    if result["is_rate"]:
        return 2
    runs = result["runs"]
    halves = [(run["ci95"][1] - run["ci95"][0]) / 2 for run in runs if run["ci95"]]
    largest = max(abs(run["mean"]) for run in runs)
    wide = [half for half in halves if half > 1e-9 * largest]
    typical = statistics.median(wide) if wide else largest / 10 or 1
    return min(max(1 - math.floor(math.log10(typical)), 0), _MOST_DECIMALS)


def _is_uneven(run: JsonObject, decimals: int) -> bool:
    """Tell whether one printed ± would misstate an end of a run's interval."""
    if not run["ci95"]:
        return False
    low, high = run["ci95"]
    return f"{run['mean'] - low:.{decimals}f}" != f"{high - run['mean']:.{decimals}f}"


def _shows_ends(result: JsonObject) -> bool:
    """Tell whether cells give their intervals' ends. One uneven interval decides it for all."""
    decimals = _decimals(result)
    return result["is_rate"] or any(_is_uneven(run, decimals) for run in result["runs"])


def _cell(run: JsonObject, shows_ends: bool, decimals: int) -> str:
    mean, interval = f"{run['mean']:z.{decimals}f}", run["ci95"]
    if not interval:
        return mean
    low, high = interval
    if shows_ends:
        return f"{mean} [{low:z.{decimals}f}, {high:z.{decimals}f}]"
    return f"{mean} ± {(high - low) / 2:.{decimals}f}"


def table_rows(
    result: JsonObject, grid: Grid, escape: Callable[[str], str] = printable
) -> list[list[str]]:
    """Lay out a grid as cells of text, with the head first. `escape` is for the users' words."""
    decimals, (down, *across) = _decimals(result), grid.values
    shows_ends = _shows_ends(result)
    heads = [f"{grid.keys[1]}={value}" for value in across[0]] if across else [result["metric"]]
    return [
        list(map(escape, [grid.keys[0], *heads])),
        *(
            [
                value if _NUMBER.fullmatch(value) else escape(value),
                *(_cell(run, shows_ends, decimals) for run in runs),
            ]
            for value, runs in zip(down, grid.runs, strict=True)
        ),
    ]


def caption(result: JsonObject) -> str:
    """Write the line that says what the cells are."""
    counts = sorted({run["episodes"] for run in result["runs"]})
    episodes = f"{counts[0]:,}" + (f" to {counts[-1]:,}" if len(counts) > 1 else "")
    spread = "[its 95% interval]" if _shows_ends(result) else "± half of its 95% interval"
    return f"Mean {printable(result['metric'])} {spread}, over {episodes} episodes each."


def as_csv(result: JsonObject, grid: Grid) -> str:
    """Write a grid as CSV."""
    head, *body = table_rows(result, grid, for_csv)
    if result["warnings"]:
        head.append("warnings")
        for cells, runs in zip(body, grid.runs, strict=True):
            cells.append(for_csv(" ".join(text for run in runs for text in run["warnings"])))
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows([head, *body])
    return out.getvalue()


def as_latex(result: JsonObject, grid: Grid) -> str:
    """Write a grid as a LaTeX `tabular`, for the package booktabs."""
    head, *body = table_rows(result, grid, for_latex)
    lines = [rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}", r"\toprule"]
    if len(grid.keys) == 2:  # the second option is named once, above its values
        title = rf"\multicolumn{{{len(head) - 1}}}{{c}}{{{for_latex(grid.keys[1])}}}"
        lines += [rf" & {title} \\", rf"\cmidrule(l){{2-{len(head)}}}"]
        head[1:] = map(for_latex, grid.values[1])
    lines += [" & ".join(head) + r" \\", r"\midrule"]
    for value, *cells in body:
        numbers = [cell.replace("±", r"\pm").replace(" [", r"\ [") for cell in cells]
        lines.append(" & ".join([value, *(f"${cell}$" for cell in numbers)]) + r" \\")
    return "\n".join(
        [*lines, r"\bottomrule", *latex_warnings(result, len(head)), r"\end{tabular}", ""]
    )


def html_parts(result: JsonObject, grid: Grid) -> list[str]:
    """Write a grid and its plot, as pieces of a page."""
    rows = table_rows(result, grid)
    names = rows[0][1:] if len(grid.keys) == 2 else [""]
    series = [
        (name, [(run["mean"], run["ci95"]) for run in runs])
        for name, runs in zip(names, zip(*grid.runs, strict=True), strict=True)
    ]
    plot = line_plot(rows[0][0], printable(result["metric"]), [row[0] for row in rows[1:]], series)
    return [
        element("h2", "The grid"),
        element("p", caption(result)),
        table(rows),
        side_by_side([plot]),
        element("h2", "Each run against the first"),
    ]
