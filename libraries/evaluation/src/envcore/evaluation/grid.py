"""Reads the swept options of a command, and names the points of their grid."""

import itertools
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from envcore.errors import OptionError
from envcore.evaluation.comparing.sweep_grid import split_values
from envcore.evaluation.digests import text_digest
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore.toolkit.commands import parse_pairs
from envcore.toolkit.redaction import secrets_in

MOST_POINTS = 1000
_TARGETS = {"option": "options", "policy": "policy_options"}
_LONGEST_FOLDER = 100


@dataclass(frozen=True)
class Axis:
    """One swept option. `target` is the argument of `evaluate` that holds `key`."""

    target: str
    key: str
    values: Sequence[str]
    keeps_text: bool = False

    def parsed(self, value: str) -> Unchecked:
        """Read one of its values, as `--option` or `--policy-option` would."""
        return parse_pairs([f"value={value}"], "--sweep", ["value"] if self.keeps_text else [])[
            "value"
        ]


def parse_axis(text: str, policy_text_keys: Collection[str] = ()) -> Axis:
    """Read the text after one `--sweep`. Some of the policy's options may be kept as text."""
    name, equals, listed = text.partition("=")
    kind, _, key = name.strip().partition(".")
    values = [value.strip() for value in split_values(listed)]
    if not (equals and key and kind in _TARGETS and all(values)):
        raise OptionError(f"--sweep takes option.KEY=A,B or policy.KEY=A,B, not {text!r}.")
    axis = Axis(_TARGETS[kind], key, values, kind == "policy" and key in policy_text_keys)
    parsed = [axis.parsed(value) for value in values]
    if any(secrets_in({key: parsed})):
        raise OptionError(
            f"{key} cannot be swept, since it may hold a secret, and a sweep names its folders by "
            "their values. Run each value into a folder that you name."
        )
    if len(set(map(repr, parsed))) < len(values):
        raise OptionError(f"--sweep {text} lists a value twice. Give each once.")
    return axis


def folder_name(name: str) -> str:
    """Name a point's folder, so that any system takes it and no other point has it."""
    safe = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", name).strip(".")
    if safe == name and len(name) <= _LONGEST_FOLDER:
        return name
    return f"{safe[:_LONGEST_FOLDER]}-{text_digest(name)[:8]}"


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
            point[axis.target][axis.key] = axis.parsed(value)
        points[",".join(f"{a.key}={value}" for a, value in zip(axes, values, strict=True))] = point
    return points
