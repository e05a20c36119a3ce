"""Reads what the paths of some checkpoints or runs say: their steps, and what sets each apart."""

import re
import statistics
from collections.abc import Sequence
from decimal import Decimal
from pathlib import PurePath

_NUMBER = re.compile(
    r"""(?<![\d.])
    (?P<digits>
        \d+(?:\.\d*)?[eE][+-]?\d\d?(?!\d)             # 1.5e6, 2.0e+06
        | [1-9]\d{0,2}(?:[_,]\d{3})*[_,]000(?!\d)     # 1_500_000
        | \d+[.p]\d+(?=[kKmMbBG])                     # the 1.5 of 1.5M or 1p5M
        | \d+
    )
    (?:(?P<unit>(?i:million|billion|mil|[kmb])|G)(?=(?i:step|iter)|[^a-z]|$))?""",
    re.VERBOSE,
)
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9}  # by their first letters
_SAYS_STEP = re.compile(r"(?:steps?|iter(?:ation)?|epoch|update)s?[_=-]?$", re.IGNORECASE)
_SAYS_OTHER = re.compile(r"(?:seed|run|(?<![a-z])[sv])[_=-]?$", re.IGNORECASE)
_ENDING = re.compile(r"(\.[A-Za-z]\w*)?(:\w+)?$")
_LONGEST_WHOLE = 24  # characters, above which a label drops the words that all share


def steps_in(paths: Sequence[str]) -> list[int | None]:
    """Read the training step in each checkpoint's path. One such as `best.zip` has none.

    It is the number that is called a step or an epoch, or else the last. Only names that begin
    alike have steps, and only if no two have the same.
    """
    names = [parts[-1] for parts in _differing(paths)]
    found = [("", None) if "://" in p else _step_in(n) for p, n in zip(paths, names, strict=True)]
    usual = statistics.mode([start for start, step in found if step is not None] or [""])
    steps = [step if start == usual else None for start, step in found]
    known = [step for step in steps if step is not None]
    return steps if len(set(known)) == len(known) > 1 else [None] * len(paths)


def _step_in(name: str) -> tuple[str, int | None]:
    """Give the letters before a name's step, and the step."""
    name = _ENDING.sub("", name, count=1)
    numbers = [
        one
        for one in _NUMBER.finditer(name)
        if not _SAYS_OTHER.search(name[: one.start()]) and "-" not in one["digits"]  # as in 3e-4
    ]
    called = [one for one in numbers if name[one.end() :].lstrip("_-").lower().startswith("step")]
    called = [one for one in numbers if _SAYS_STEP.search(name[: one.start()])] or called
    if not numbers:
        return "", None
    chosen = (called or numbers)[-1]
    digits, unit = chosen.groups("")
    step = round(Decimal(digits.replace(",", "").replace("p", ".")) * _UNITS[unit[:1].lower()])
    return re.sub(r"\d", "", name[: chosen.start()]), step


def short_names(paths: Sequence[str]) -> list[str]:
    """Shorten each path to the fewest last parts that tell it from the others."""
    split, names = _differing(paths), list(paths)
    for count in range(max(map(len, split), default=0), 0, -1):
        tried = ["/".join(parts[-count:]) for parts in split]
        if len(set(tried)) == len(set(paths)):
            names = tried
    if len(set(names)) < 2 or max(map(len, names)) <= _LONGEST_WHOLE:
        return names
    words = _without_shared_end([re.split(r"(?<=[_,/ -])", name) for name in names])
    words = _without_shared_end([one[::-1] for one in words])
    trimmed = ["".join(one[::-1]).rstrip("_,/ -") for one in words]
    return trimmed if all(trimmed) and len(set(trimmed)) == len(set(names)) else names


def _differing(paths: Sequence[str]) -> list[list[str]]:
    """Split paths into their parts, without the last ones that all share."""
    split = [list(PurePath(path).parts) or [path] for path in paths]
    return _without_shared_end(split) if len(set(paths)) > 1 else split


def _without_shared_end(lists: list[list[str]]) -> list[list[str]]:
    while all(len(one) > 1 and one[-1] == lists[0][-1] for one in lists):
        lists = [one[:-1] for one in lists]
    return lists
