"""Reads what a command sweeps, and lists the points of the grid."""

import glob
import itertools
import math
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from envcore.errors import OptionError, PolicyError, suggest
from envcore.evaluation.checkpoints import steps_in
from envcore.evaluation.comparing.sweep_grid import POLICY
from envcore.evaluation.running.loading import is_for_plugins, opened
from envcore.evaluation.storing.listings import split_values
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore.toolkit.commands import parse_pairs
from envcore.toolkit.redaction import secrets_in

MOST_POINTS = 1000
FLAGS = ("obs_steps", "action_steps", "latency_steps", "action_delay")
_TARGETS = {
    "option": "options",
    "reset": "reset_options",
    "policy": "policy_options",
    "wrap": "wrappers",
}
_FORMS = f"reset.KEY, policy.KEY, wrap.NAME.KEY, policy, {', '.join(FLAGS)}"


@dataclass(frozen=True)
class Axis:
    """One thing that is swept. `target` is the argument of `evaluate` that it is, or is a key of.

    The key of a wrapper's option is `NAME.KEY`.
    """

    target: str
    key: str
    values: Sequence[str]

    @property
    def own_key(self) -> str:
        """The key, without a wrapper's name."""
        return self.key.rpartition(".")[2] if self.target == "wrappers" else self.key


class Point(NamedTuple):
    """One run of a sweep: its value of each axis as that was typed, and its arguments."""

    values: Sequence[str]
    arguments: OptionDict


def parse_axis(text: str) -> Axis:
    """Read the text after one `--sweep`."""
    name, equals, listed = text.partition("=")
    kind, _, key = (name := name.strip()).partition(".")
    values = [value.strip() for value in split_values(listed)]
    if not key and (flag := name.replace("-", "_")) in (POLICY, *FLAGS):
        target = key = flag
    else:
        target = _TARGETS.get(kind, "")
    if not (equals and key and target and all(values)) or (kind == "wrap" and "." not in key):
        raise OptionError(f"--sweep takes option.KEY=A,B, or the same for {_FORMS}; not {text!r}.")
    if any(secrets_in({key.rpartition(".")[2]: [_parsed(value) for value in values]})):
        raise OptionError(
            f"{key} cannot be swept, since it may hold a secret, and a sweep names its folders by "
            "their values. Run each value into a folder that you name."
        )
    return Axis(target, key, _policies(values) if target == POLICY else values)


def parse_tasks(text: str) -> dict[str, list[Unchecked]]:
    """Read the text after `--tasks`, as `evaluate_suite` takes it."""
    name, _, listed = text.partition("=")
    values = [value.strip() for value in split_values(listed)]
    if not all(values):
        raise OptionError(f"--tasks takes option.KEY=A,B or reset.KEY=A,B, not {text!r}.")
    return {name.strip(): list(map(_parsed, values))}


def _parsed(value: str, keeps_text: bool = False) -> Unchecked:
    """Read a value as `--option` would."""
    return parse_pairs([f"value={value}"], "--sweep", ["value"] if keeps_text else [])["value"]


def _policies(typed: Sequence[str]) -> list[str]:
    """Expand any patterns, and order checkpoints by their steps. Others keep their places."""
    policies = [one for text in typed for one in _matches(str(_parsed(text, keeps_text=True)))]
    steps = steps_in(policies)
    in_order = iter(
        sorted((s, one) for s, one in zip(steps, policies, strict=True) if s is not None)
    )
    return [one if s is None else next(in_order)[1] for s, one in zip(steps, policies, strict=True)]


def _matches(text: str) -> list[str]:
    place, ending = re.fullmatch(r"(?s)(.*?)((?<=\.py):\w+)?", text).groups("")  # type: ignore[union-attr]
    place = os.path.expanduser(place)  # noqa: PTH111 (which never raises)
    if "://" in text or not glob.has_magic(place) or os.path.exists(place):  # noqa: PTH110
        return [text]
    paths = sorted(glob.glob(place, recursive=True))  # noqa: PTH207 (whose pattern may be absolute)
    # A link such as `last` is one of the others again.
    real = {os.path.abspath(path) for path in paths}  # noqa: PTH100
    paths = [p for p in paths if not (os.path.islink(p) and os.path.realpath(p) in real)]  # noqa: PTH114
    steps = dict(zip(paths, steps_in(paths), strict=True))
    kept = [path + ending for path in paths if steps[path] is not None]
    kept += [p + ending for p in paths if steps[p] is None and (ending or _is_a_policy(p))]
    if not kept:
        raise OptionError(f"No checkpoint matches {text}. Check the pattern, and its quotes.")
    return kept


def _is_a_policy(path: str) -> bool:
    """Tell a checkpoint from another file that lies beside it, such as a config."""
    try:
        with opened(path):
            return is_for_plugins(path)
    except PolicyError as error:
        if "no installed plugin knows" not in str(error):
            raise
        return False


def grid_points(
    axes: Sequence[Axis], arguments: OptionMap, policy_text_keys: Collection[str] = ()
) -> dict[str, Point]:
    """Name each point. Some of the policy's options may be kept as text."""
    if not 2 <= (count := math.prod(len(axis.values) for axis in axes)) <= MOST_POINTS:
        raise OptionError(f"A sweep has from 2 to {MOST_POINTS:,} runs, not {count:,}.")
    parsed = []
    for axis in axes:
        is_text = axis.target == "policy_options" and axis.key in policy_text_keys
        own = {one: one if axis.target == POLICY else _parsed(one, is_text) for one in axis.values}
        if len(set(map(repr, own.values()))) < len(axis.values):
            raise OptionError(f"--sweep lists a value of {axis.key} twice. Give each once.")
        parsed.append(own)
    points = {}
    for values in itertools.product(*parsed):
        point = dict(arguments)
        for axis, value, meanings in zip(axes, values, parsed, strict=True):
            point[axis.target] = _with(axis, meanings[value], point)
        name = ",".join(f"{axis.key}={value}" for axis, value in zip(axes, values, strict=True))
        points[name] = Point(values, point)
    return points


def _with(axis: Axis, value: Unchecked, point: OptionMap) -> Unchecked:
    """Return what an axis's argument is, with this value in it."""
    if axis.target in (POLICY, *FLAGS):
        return _added(axis, value, point)[axis.key]
    if axis.target != "wrappers":
        return _added(axis, value, point[axis.target])
    wrappers, name = list(point["wrappers"]), axis.key.rpartition(".")[0]
    places = [i for i, (one, _) in enumerate(wrappers) if name in (one, re.split("[/:]", one)[-1])]
    if len(places) != 1:
        hint = suggest(name, [one for one, _ in wrappers]) if wrappers else ""
        raise OptionError(f"To sweep wrap.{axis.key}, give --wrap {name} once. {hint}".strip())
    wrapper, options = wrappers[places[0]]
    wrappers[places[0]] = wrapper, _added(axis, value, options)
    return wrappers


def _added(axis: Axis, value: Unchecked, options: OptionMap) -> OptionDict:
    if axis.own_key in options:
        raise OptionError(f"{axis.key} is swept, and set a second time. Give it once.")
    return {**options, axis.own_key: value}
