"""Reads the swept options of a command, and names the points of their grid."""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from envcore._host.aliases import OptionDict, OptionMap
from envcore.errors import OptionError
from envcore.evaluation.digests import text_digest
from envcore.toolkit.commands import parse_value

MOST_POINTS = 1000
_TARGETS = {"option": "options", "policy": "policy_options"}
_LONGEST_FOLDER = 100
_TOKEN = re.compile(r"""(?:(?<=[\[({,:])|^)\s*("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|.""", re.DOTALL)


@dataclass(frozen=True)
class Axis:
    """One swept option. `target` is the argument of `evaluate` that holds `key`."""

    target: str
    key: str
    values: Sequence[str]


def parse_axis(text: str) -> Axis:
    """Read the text after one `--sweep`."""
    name, equals, listed = text.partition("=")
    kind, _, key = name.strip().partition(".")
    values = [value.strip() for value in _split(listed)]
    if not (equals and key and kind in _TARGETS and all(values)):
        raise OptionError(f"--sweep takes option.KEY=A,B or policy.KEY=A,B, not {text!r}.")
    if len({repr(parse_value(value)) for value in values}) < len(values):
        raise OptionError(f"--sweep {text} lists a value twice. Give each once.")
    return Axis(_TARGETS[kind], key, values)


def _split(listed: str) -> list[str]:
    """Split values at commas, but not inside brackets or quotes."""
    values, depth = [""], 0
    for token in (match[0] for match in _TOKEN.finditer(listed)):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and depth == 0:
            values.append("")
        else:
            values[-1] += token
    if depth:
        raise OptionError(f"The brackets of --sweep's values do not match: {listed}")
    return values


def folder_name(name: str) -> str:
    """Name a point's folder, so that any system takes it and no other point has it."""
    safe = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", name).strip(".")
    return (
        name
        if safe == name and len(name) <= _LONGEST_FOLDER
        else f"{safe[:_LONGEST_FOLDER]}-{text_digest(name)[:8]}"
    )


def grid_points(axes: Sequence[Axis], arguments: OptionMap) -> dict[str, OptionDict]:
    """Map each point's name to its options and policy options."""
    keys = [(axis.target, axis.key) for axis in axes]
    for target, key in keys:
        if keys.count((target, key)) > 1 or key in arguments[target]:
            raise OptionError(f"{key} is swept, and set a second time. Give it once.")
    if not 2 <= (count := math.prod(len(axis.values) for axis in axes)) <= MOST_POINTS:
        raise OptionError(f"A sweep has from 2 to {MOST_POINTS:,} runs, not {count:,}.")
    points = {}
    for values in itertools.product(*(axis.values for axis in axes)):
        point = {target: dict(arguments[target]) for target in _TARGETS.values()}
        for axis, value in zip(axes, values, strict=True):
            point[axis.target][axis.key] = parse_value(value)
        points[",".join(f"{a.key}={value}" for a, value in zip(axes, values, strict=True))] = point
    return points
