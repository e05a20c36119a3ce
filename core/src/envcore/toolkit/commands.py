"""Pieces of a command: subcommands, typed values, tables, and errors as an exit code."""

import argparse
import ast
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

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


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def parse_value(text: str) -> Any:
    """JSON or a Python literal; anything else is a string."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError):
            continue
    return text
