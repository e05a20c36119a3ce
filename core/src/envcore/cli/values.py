"""Reads the values that users type after `--option` and `--wrap`."""

from collections.abc import Iterable
from typing import Any

from envcore.errors import OptionError
from envcore.toolkit.commands import parse_value


def parse_pairs(pairs: Iterable[str], flag: str) -> dict[str, Any]:
    options = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (equals and key.strip()):
            raise OptionError(f"{flag} takes key=value, such as legacy=true, not {pair!r}.")
        options[key.strip()] = parse_value(text.strip())
    return options


def parse_wrapper(words: list[str]) -> tuple[str, dict[str, Any]]:
    return words[0], parse_pairs(words[1:], f"--wrap {words[0]}")
