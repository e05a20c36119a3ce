"""Suites as a table, CSV, LaTeX, a figure or a page: a row per task, per group and overall."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from envcore.evaluation.reporting.comparison_formats import method, notes
from envcore.evaluation.reporting.escaping import for_csv, for_latex, printable
from envcore.evaluation.reporting.page import link_to, render
from envcore.evaluation.reporting.wording import (
    counted,
    decimals_for,
    diverged_in,
    episodes_of,
    latex_notes,
    p_value,
)
from envcore.evaluation.storing.stored_run import REPORT
from envcore.toolkit.aliases import JsonObject

if TYPE_CHECKING:
    from envcore.evaluation.reporting.figures import Drawing

_MOST_PLOTTED = 100  # tasks on a page's figure; with more it has only the groups


def _rows(result: JsonObject, is_short: bool = False) -> Iterator[tuple[str, JsonObject]]:
    """Yield each row's name and its results. A short name lacks the namespace that all share."""
    shares = len({env_id.rpartition("/")[0] for env_id in result["tasks"]}) == 1
    for env_id, task in result["tasks"].items():
        yield env_id.rpartition("/")[2] if is_short and shares else env_id, task
    for name, group in _groups(result).items():
        held = len(group["ids"])
        yield (
            f"{name} ({f'{held} of ' * (held < group['size'])}{counted(group['size'], 'task')})",
            group,
        )
    yield "overall", result


def _groups(result: JsonObject) -> JsonObject:
    """Pick the groups to show. One that holds every task would repeat the overall score."""
    count = len(result["tasks"])
    return {name: group for name, group in result["groups"].items() if len(group["ids"]) < count}


def _sums(result: JsonObject) -> int:
    return len(_groups(result)) + 1


def _number(result: JsonObject, part: JsonObject) -> Callable[[float], str]:
    """Choose how a row's numbers are written. A rate is in percent."""
    if result["is_rate"]:
        return lambda value: f"{100 * value:z.1f}"
    decimals = decimals_for(part["runs"])
    return lambda value: f"{value:z.{decimals}f}"


def _estimate(number: Callable[[float], str], value: float, span: Sequence[float] | None) -> str:
    return f"{number(value)} [{number(span[0])}, {number(span[1])}]" if span else number(value)


def _metric(result: JsonObject) -> str:
    return f"{result['metric']} in %" if result["is_rate"] else result["metric"]


def table_rows(result: JsonObject, is_short: bool = False) -> list[list[str]]:
    """Lay suites out as cells of text, with the head first."""
    labels = [printable(run["label"]) for run in result["runs"]]
    gaps = ["difference"] if len(labels) == 2 else [f"{one} - {labels[0]}" for one in labels[1:]]
    rows = [["task", *labels, *(head for gap in gaps for head in (gap, "p (Holm)"))]]
    for name, part in _rows(result, is_short):
        number = _number(result, part)
        cells = [_estimate(number, run["mean"], run["ci95"]) for run in part["runs"]]
        for one in part["comparisons"]:
            cells += [_estimate(number, one["difference"], one["ci95"]), p_value(one["p_holm"])]
        rows.append([printable(name), *cells])
    return rows


def caption(result: JsonObject) -> str:
    """Write the sentences that say what the cells are."""
    text = (
        f"Mean {printable(_metric(result))} [its 95% interval], over {episodes_of(result)} a task. "
        f"Overall is the mean of the means of {counted(len(result['tasks']), 'task')}."
    )
    if not result["comparisons"]:
        return text
    return f"{text} {method(result, 'label')} The tasks' p-values are corrected for their number."


def as_csv(result: JsonObject) -> str:
    """Write suites as CSV, with unrounded numbers."""
    head, body = ["task", "kind", "metric", "episodes"], []
    for index, run in enumerate(result["runs"]):
        ends = ["", " low", " high"]
        ends += [" difference", " difference low", " difference high", " p", " p_holm"] * bool(
            index
        )
        head += [for_csv(run["label"] + end) for end in ends]
    named: list[tuple[str, JsonObject]] = [
        ("task", result["tasks"]),
        ("group", _groups(result)),
        ("overall", {"overall": result}),
    ]
    for kind, (name, part) in ((kind, item) for kind, parts in named for item in parts.items()):
        cells = [for_csv(name), kind, for_csv(result["metric"]), part["runs"][0]["episodes"]]
        for run, one in zip(part["runs"], [None, *part["comparisons"]], strict=True):
            cells += [run["mean"], *(run["ci95"] or ["", ""])]
            if one:
                cells += [
                    one["difference"],
                    *(one["ci95"] or ["", ""]),
                    one["p_value"],
                    one["p_holm"],
                ]
        body.append(
            cells + [for_csv(" ".join(part.get("warnings", ())))] * bool(result["warnings"])
        )
    head += ["warnings"] * bool(result["warnings"])
    csv.writer(out := io.StringIO(), lineterminator="\n").writerows([head, *body])
    return out.getvalue()


def as_latex(result: JsonObject) -> str:
    """Write suites as a LaTeX `tabular`, for the package booktabs."""
    head, *body = table_rows(result, is_short=True)
    lines = [rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}", r"\toprule"]
    lines.append(" & ".join(map(for_latex, head)) + r" \\")
    for index, (name, *cells) in enumerate(body):
        lines += [r"\midrule"] * (index in (0, len(result["tasks"]), len(body) - 1))
        lines.append(" & ".join([for_latex(name), *map(_as_mathematics, cells)]) + r" \\")
    ending = latex_notes([caption(result), *result["warnings"], *notes(result)], [head, *body])
    return "\n".join([*lines, r"\bottomrule", *ending, r"\end{tabular}", ""])


def _as_mathematics(cell: str) -> str:
    digits, has_power, power = cell.replace(" [", r"\ [").partition("e")
    return rf"${digits} \cdot 10^{{{int(power)}}}$" if has_power else f"${digits}$"


def figure(result: JsonObject, most_tasks: int | None = None) -> "Drawing":
    """Plot each row's means, with their intervals. With too many tasks, those are left out."""
    from envcore.evaluation.reporting.figures import Estimate, intervals

    rows, scale = list(_rows(result, is_short=True)), 100 if result["is_rate"] else 1
    if most_tasks and len(result["tasks"]) > most_tasks:
        rows = rows[-_sums(result) :]

    def scaled(run: JsonObject) -> Estimate:
        return Estimate(scale * run["mean"], [scale * end for end in run["ci95"] or ()])

    series = [
        (run["label"], [scaled(part["runs"][index]) for _, part in rows])
        for index, run in enumerate(result["runs"])
    ]
    label = f"mean {_metric(result)} and its 95% interval, over {episodes_of(result)} a task"
    label += diverged_in(result)
    return intervals(label, [name for name, _ in rows], series, sums=_sums(result))


def as_html(result: JsonObject, folder: Path) -> str:
    """Write suites as a page that lies in `folder`, and links to each task's reports."""
    from envcore.evaluation.reporting.figures import inline_svg

    number, sides = _number(result, result), result["runs"]
    means = [run["mean"] for task in result["tasks"].values() for run in task["runs"]]
    rows = list(_rows(result, is_short=True))[: -_sums(result)]
    return render(
        "suite",
        title=f"{_metric(result)} on {counted(len(rows), 'task')}",
        sides=[
            {
                "label": run["label"],
                "mean": number(run["mean"]),
                "interval": " to ".join(map(number, run["ci95"] or ())),
            }
            for run in sides
        ],
        caption=caption(result),
        notes=[*result["warnings"], *notes(result)],
        glance=f"Mean {_metric(result)}, over {episodes_of(result)}. Each links to its report.",
        tasks=[{"label": name, "bars": _bars(result, name, task, folder)} for name, task in rows],
        low=min(0, *means),
        high=1 if result["is_rate"] else max(means),
        rows=table_rows(result, is_short=True),
        sums=_sums(result),
        plot=inline_svg(figure(result, _MOST_PLOTTED)),
    )


def _bars(result: JsonObject, name: str, task: JsonObject, folder: Path) -> list[JsonObject]:
    return [
        {
            "label": side["label"] if result["comparisons"] else name,
            "mean": run["mean"],
            "text": _number(result, task)(run["mean"]),
            "links": [link_to(Path(one, REPORT), folder) for one in run["folders"]],
        }
        for side, run in zip(result["runs"], task["runs"], strict=True)
    ]
