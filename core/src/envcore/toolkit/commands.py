"""Pieces of a command: subcommands, typed values, tables, and errors as an exit code."""

import argparse
import ast
import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeAlias

from envcore._host.declared_options import nest_dotted
from envcore.errors import EnvcoreError, OptionError
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.redaction import hiding_secrets

__all__ = [
    "Subcommands",
    "add_command",
    "dispatch",
    "foreign_output",
    "nest_dotted",
    "parse_env_options",
    "parse_pairs",
    "parse_value",
    "print_table",
]

DEBUG_VARIABLE = "ENVCORE_DEBUG"
_INTERRUPTED = 130

Subcommands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Subcommands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """Add a subcommand, and return its parser.

    Args:
        commands: What `parser.add_subparsers` returned.
        name: The word that users type.
        run: Takes the parsed arguments, and returns an exit code or `None`. Its docstring is
            the help.
    """
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=run.__doc__, description=run.__doc__
    )
    parser.set_defaults(run=run)
    return parser


def dispatch(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Run the chosen subcommand. An `EnvcoreError` becomes one message, without a traceback.

    Args:
        parser: Its subcommands come from `add_command`.
        argv: The words after the command's name; by default the process's own.

    Returns:
        The exit code: the subcommand's own, 1 after an error, or 130 after Ctrl-C.
    """
    args = parser.parse_args(argv)
    return exit_code_of(lambda: args.run(args), sys.argv[1:] if argv is None else argv)


def exit_code_of(run: Callable[[], int | None], words: Sequence[str]) -> int:
    """Run a command's function, and return its exit code. Errors hide the secrets in `words`."""
    pairs = (re.sub(r"^--[\w-]+=", "", word).partition("=") for word in words)
    typed = [*words, *({key: parse_value(text.strip())} for key, _, text in pairs if text)]
    try:
        with hiding_secrets(typed):
            code = run() or 0
        sys.stdout.flush()
        return int(code)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        if not _reader_has_left():  # so the pipe was an env's, or a policy's
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (EnvcoreError, MemoryError) as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        print(f"error: {str(error) or 'Out of memory. Use fewer envs.'}", file=sys.stderr)
        return 1


def _reader_has_left() -> bool:
    """Return whether the reader of standard output has closed it, as `head` does."""
    try:
        print(flush=True)
    except BrokenPipeError:
        return True
    return False


def foreign_output() -> contextlib.AbstractContextManager[object]:
    """Send what a block prints to standard error. Use it around plugins' and users' code."""
    return contextlib.redirect_stdout(sys.stderr)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print columns, aligned left.

    Args:
        rows: Equally many cells in each.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def parse_value(text: str) -> Any:
    """Read the value of `KEY=VALUE` on a command line.

    Args:
        text: JSON or a Python literal, or true and false in any case. Anything else stays a string.
    """
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError):
            continue
    return text


def parse_env_options(env_id: str, pairs: Iterable[str]) -> OptionDict:
    """Read an env's options from a command line, as `envcore run` does, dotted ones included.

    Args:
        env_id: Any id that Gymnasium knows.
        pairs: Each as `KEY=VALUE`.
    """
    return nest_dotted(env_id, parse_pairs(pairs, "--option"))


def parse_pairs(pairs: Iterable[str], flag: str, text_keys: Collection[str] = ()) -> OptionDict:
    """Read options from a command line, each value by `parse_value`.

    Args:
        pairs: Each as `KEY=VALUE`.
        flag: The flag that took them, for the message.
        text_keys: Those whose values stay text, as a version must: 1.10 is not 1.1.

    Raises:
        OptionError: One is not of that form.
    """
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (equals and key.strip()):
            raise OptionError(f"{flag} takes key=value, such as legacy=true, not {pair!r}.")
        key, text = key.strip(), text.strip()
        value = parse_value(text)
        options[key] = text if key in text_keys and not isinstance(value, str) else value
    return options
