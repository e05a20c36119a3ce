"""The command `envcore compare`, which compares stored runs."""

import argparse
import contextlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from envcore.errors import OptionError
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.atomic import PathLike, check_writable, user_path, write_text
from envcore.toolkit.commands import Subcommands, add_command, print_table

if TYPE_CHECKING:
    from envcore.evaluation.comparing.one_task import Pairing
    from envcore.evaluation.comparing.sweep_grid import Grid

_PAGES, _FIGURES = (".html", ".htm"), (".pdf", ".svg", ".png")


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    parser = add_command(commands, "compare", _compare)
    add = parser.add_argument
    add(
        "dirs",
        nargs="+",
        metavar="DIR",
        help="the folder of a run, sweep or suite; NAME=DIR,DIR pools training seeds",
    )
    add("--metric", help="a column of the rows (default: success if all have it, else return)")
    add("--out", metavar="FILE", help="also write a page (.html), or the figure (.pdf, .svg, .png)")
    add("--grid", action="store_true", help="print a sweep over one or two options as a table")
    forms = parser.add_mutually_exclusive_group()
    for form in ("json", "csv", "latex"):
        forms.add_argument(
            f"--{form}",
            action="store_const",
            const=form,
            dest="form",
            help=f"print the table as {form}",
        )


def _compare(args: argparse.Namespace) -> None:
    """Compare runs with the first, on the seeds that they share."""
    if args.out:
        if Path(args.out).suffix.lower() not in (*_PAGES, *_FIGURES):
            raise OptionError(
                f"Cannot write {args.out}: its name must end in .html, .pdf, .svg or .png."
            )
        check_writable(args.out)
    show_comparison(args.dirs, args.metric, args.form, args.out, args.grid)


def show_comparison(
    dirs: Sequence[PathLike],
    metric: str | None,
    form: str | None,
    out: PathLike | None,
    as_grid: bool = False,
) -> None:
    """Compare runs, write a page or a figure if one is named, and print the result."""
    from envcore.evaluation.comparing.comparison import compare_with_pairings
    from envcore.evaluation.comparing.sweep_grid import grid_of

    (result, pairings), grid = compare_with_pairings(dirs, metric), None
    with contextlib.nullcontext() if as_grid else contextlib.suppress(OptionError):
        grid = grid_of(result["runs"])
    if out:
        _write(out, result, pairings, grid)
    print_result(result, form, grid if as_grid else None)
    if out and not form:
        print(f"wrote: {out}")


def _write(
    out: PathLike, result: JsonObject, pairings: Sequence["Pairing"], grid: "Grid | None"
) -> None:
    from envcore.evaluation.reporting import (
        comparison_formats,
        figures,
        grid_formats,
        suite_formats,
    )

    is_suite, is_page = "tasks" in result, Path(out).suffix.lower() in _PAGES
    if is_page and is_suite:
        write_text(out, suite_formats.as_html(result, user_path(out).parent))
    elif is_page:
        write_text(out, comparison_formats.as_html(result, pairings, grid))
    elif grid:
        figures.save(grid_formats.figure(result, grid), out)
    else:
        figures.save((suite_formats if is_suite else comparison_formats).figure(result), out)


def print_result(result: JsonObject, form: str | None, grid: "Grid | None" = None) -> None:
    """Print what `compare` has returned, in the chosen form."""
    from envcore.evaluation.reporting.escaping import printable

    if grid:
        _print_grid(result, grid, form)
    else:
        _print_comparison(result, form)
    for text in result["warnings"]:  # the other forms hold them too
        print(f"warning: {printable(text)}", file=sys.stderr if form else sys.stdout)


def _print_comparison(result: JsonObject, form: str | None) -> None:
    from envcore.evaluation.reporting import comparison_formats, suite_formats

    formats = suite_formats if "tasks" in result else comparison_formats
    notes = comparison_formats.notes(result)
    for note in notes if form else ():  # standard output is then for a program
        print(f"note: {note}", file=sys.stderr)
    if form == "json":
        print(json.dumps(result, indent=2))
    elif form:
        print((formats.as_csv if form == "csv" else formats.as_latex)(result), end="")
    else:
        print_table(formats.table_rows(result))
        explain = suite_formats.caption if "tasks" in result else comparison_formats.method
        print(explain(result), *notes, sep="\n")


def _print_grid(result: JsonObject, grid: "Grid", form: str | None) -> None:
    from envcore.evaluation.reporting import grid_formats as formats

    if form == "json":
        print(json.dumps({**result, "grid": grid._asdict()}, indent=2))
    elif form:
        print((formats.as_csv if form == "csv" else formats.as_latex)(result, grid), end="")
    else:
        print_table(formats.table_rows(result, grid))
        print(formats.caption(result))
