"""A sweep's grid, as papers print it: text, CSV, LaTeX, or a figure."""

import csv
import io
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from envcore.evaluation.comparing.sweep_grid import Grid
from envcore.evaluation.reporting.escaping import for_csv, for_latex, printable
from envcore.evaluation.reporting.wording import decimals_for, diverged_in, episodes_of, latex_notes
from envcore.toolkit.aliases import JsonObject

if TYPE_CHECKING:
    from envcore.evaluation.reporting.figures import Drawing

_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def _decimals(result: JsonObject) -> int:
    return 2 if result["is_rate"] else decimals_for(result["runs"])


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
    spread = "[its 95% interval]" if _shows_ends(result) else "± half of its 95% interval"
    return f"Mean {printable(result['metric'])} {spread}, over {episodes_of(result)} each."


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
    notes = latex_notes([caption(result), *result["warnings"]], [head, *body])
    return "\n".join([*lines, r"\bottomrule", *notes, r"\end{tabular}", ""])


def figure(result: JsonObject, grid: Grid) -> "Drawing":
    """Plot a grid, with a line for each value of its second option.

    Checkpoints give a learning curve, which leaves out any that have no step.
    """
    from envcore.evaluation.reporting.figures import Estimate, lines

    x_label, places, rows = grid.keys[0], grid.values[0], grid.runs
    if timed := [row for row in rows if row[0]["step"] is not None]:
        others = [place for place, row in zip(places, rows, strict=True) if row not in timed]
        x_label = "training step" + f" (not shown: {', '.join(others)})" * bool(others)
        places, rows = [row[0]["step"] for row in timed], timed
    names = [f"{grid.keys[1]}={value}" for value in grid.values[1]] if grid.keys[1:] else [""]
    series = [
        (name.removeprefix("sweep="), [Estimate(run["mean"], run["ci95"]) for run in runs])
        for name, runs in zip(names, zip(*rows, strict=True), strict=True)
    ]
    y_label = f"mean {result['metric']} and its 95% interval, over {episodes_of(result)}"
    y_label += diverged_in(result)
    return lines(x_label, y_label, places, series)
