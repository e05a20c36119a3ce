"""Reads the values that users type after `--option` and `--wrap`."""

from envcore._host.aliases import OptionDict
from envcore.toolkit.commands import parse_pairs as parse_pairs
from envcore.toolkit.commands import parse_value as parse_value


def parse_wrapper(words: list[str]) -> tuple[str, OptionDict]:
    """Split the words after `--wrap` into the wrapper's name and its options."""
    return words[0], parse_pairs(words[1:], f"--wrap {words[0]}")
