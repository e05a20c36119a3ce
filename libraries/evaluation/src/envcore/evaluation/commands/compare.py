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
from envcore.toolkit.atomic import PathLike, check_writable, write_text
from envcore.toolkit.commands import Subcommands, add_command, print_table

if TYPE_CHECKING:
    from envcore.evaluation.comparing.sweep_grid import Grid


def add_to(commands: Subcommands) -> None:
    """Add this command and its flags to the parser."""
    parser = add_command(commands, "compare", _compare)
    add = parser.add_argument
    add(
        "dirs", nargs="+", metavar="DIR", help="a run or sweep folder, or a group: NAME=DIR,DIR,..."
    )
    add("--metric", help="a column of the rows (default: success if all have it, else return)")
    add("--out", metavar="FILE.html", help="also write a page, with plots")
    add("--grid", action="store_true", help="a sweep over one or two options, as mean ± interval")
    forms = parser.add_mutually_exclusive_group()
    for form in ("json", "csv", "latex"):
        forms.add_argument(f"--{form}", action="store_const", const=form, dest="form")


def _compare(args: argparse.Namespace) -> None:
    """Compare runs with the first, on the seeds that they share."""
    if args.out:
        if Path(args.out).suffix.lower() not in (".html", ".htm"):
            raise OptionError(f"Cannot write the page {args.out}: its name must end in .html.")
        check_writable(args.out)
    show_comparison(args.dirs, args.metric, args.form, args.out, args.grid)


def show_comparison(
    dirs: Sequence[PathLike],
    metric: str | None,
    form: str | None,
    page: PathLike | None,
    as_grid: bool = False,
) -> None:
    """Compare runs, print the result in the chosen form, and write the page if one is named."""
    from envcore.evaluation.comparing.comparison import compare_with_pairings
    from envcore.evaluation.comparing.contenders import is_one_sweep
    from envcore.evaluation.comparing.sweep_grid import grid_of
    from envcore.evaluation.reporting import comparison_formats as formats
    from envcore.evaluation.reporting import grid_formats
    from envcore.evaluation.reporting.escaping import printable

    if as_grid and not is_one_sweep(dirs):
        raise OptionError("--grid takes one folder, which `envcore run --sweep` wrote.")
    result, pairings = compare_with_pairings(dirs, metric)
    grid = None
    with contextlib.nullcontext() if as_grid else contextlib.suppress(OptionError):
        grid = grid_of(result["runs"]) if is_one_sweep(dirs) else None
    if page:
        parts = grid_formats.html_parts(result, grid) if grid else []
        write_text(page, formats.as_html(result, pairings, parts))
    if grid and as_grid:
        _print_grid(result, grid, form)
    else:
        _print_comparison(result, form)
    for text in result["warnings"]:  # the other forms hold them too
        print(f"warning: {printable(text)}", file=sys.stderr if form else sys.stdout)
    if page and not form:
        print(f"wrote: {page}")


def _print_comparison(result: JsonObject, form: str | None) -> None:
    from envcore.evaluation.reporting import comparison_formats as formats

    if form:  # standard output is then for a program
        for note in formats.notes(result):
            print(f"note: {note}", file=sys.stderr)
    if form == "json":
        print(json.dumps(result, indent=2))
    elif form:
        print((formats.as_csv if form == "csv" else formats.as_latex)(result), end="")
    else:
        print_table(formats.table_rows(result))
        print(formats.method(result), *formats.notes(result), sep="\n")


def _print_grid(result: JsonObject, grid: "Grid", form: str | None) -> None:
    from envcore.evaluation.reporting import grid_formats as formats

    if form == "json":
        print(json.dumps({**result, "grid": grid._asdict()}, indent=2))
    elif form:
        print((formats.as_csv if form == "csv" else formats.as_latex)(result, grid), end="")
    else:
        print_table(formats.table_rows(result, grid))
        print(formats.caption(result))
