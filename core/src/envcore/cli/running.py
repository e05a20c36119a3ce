"""Runs a subcommand, and turns our errors into a message and an exit code."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

from tqdm import tqdm

from envcore.errors import EnvcoreError

DEBUG_VARIABLE = "ENVCORE_DEBUG"
_INTERRUPTED = 130


def add_command(
    commands: Any, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """The function's docstring is the command's help."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=run.__doc__, description=run.__doc__
    )
    parser.set_defaults(run=run)
    return parser


def dispatch(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    args = parser.parse_args(argv)
    try:
        code = args.run(args) or 0
        sys.stdout.flush()
        return int(code)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (EnvcoreError, MemoryError) as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        print(f"error: {str(error) or 'Out of memory. Use fewer envs.'}", file=sys.stderr)
        return 1


def progress_bar(total: int, unit: str, show: bool = True, initial: int = 0) -> Any:
    """On standard error; in a log it is redrawn rarely."""
    interval = 0.1 if sys.stderr.isatty() else 10.0
    return tqdm(
        total=total, unit=unit, initial=initial, disable=not show, mininterval=interval, delay=1e-9
    )


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
