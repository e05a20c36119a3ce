"""Runs a grid of options, each point into a folder of its own."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from envcore._host.aliases import OptionDict, OptionMap
from envcore._host.registry import REGISTRY
from envcore.api import resolve_id
from envcore.errors import OptionError, OutputError
from envcore.evaluation.comparing.contenders import SWEEP, SWEEP_VERSION
from envcore.evaluation.digests import text_digest
from envcore.evaluation.evaluate import Evaluation, evaluate
from envcore.evaluation.running.settings import Settings
from envcore.toolkit.atomic import reporting_write_errors, write_text
from envcore.toolkit.cluster import connected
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


def _folder_name(name: str) -> str:
    """Name a point's folder, so that any system takes it and no other point has it."""
    safe = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", name).strip(".")
    return (
        name
        if safe == name and len(name) <= _LONGEST_FOLDER
        else f"{safe[:_LONGEST_FOLDER]}-{text_digest(name)[:8]}"
    )


def _points(axes: Sequence[Axis], arguments: OptionMap) -> dict[str, OptionDict]:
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


def run_sweep(
    env_id: str, axes: Sequence[Axis], out: Path, **arguments: Any
) -> Iterator[tuple[str, Evaluation]]:
    """Run every point of a grid, and yield each one's name and result.

    `arguments` are those of `evaluate`. Afterwards, `compare` takes `out` for all of the runs.
    """
    points, env_id = _points(axes, arguments), resolve_id(env_id)
    if out.is_dir() and not (out / SWEEP).exists() and any(p.name[0] != "." for p in out.iterdir()):
        raise OutputError(f"{out} holds files that are not a sweep's. Choose another folder.")
    if env_id not in REGISTRY.names("env") or not REGISTRY.env_info(env_id).nondeterministic:
        # A bad value should not wait for the runs before it.
        for options in {
            repr(point["options"]): point["options"] for point in points.values()
        }.values():
            Settings(env_id, "random", arguments["seed"], options, {}, (), 1, 1).make_envs(
                1
            ).close()
    folders = {name: _folder_name(name) for name in points}
    swept = [axis.key for axis in axes if axis.target == "options"]
    with reporting_write_errors(out):
        out.mkdir(parents=True, exist_ok=True)
    listing = {"format_version": SWEEP_VERSION, "options": swept, "runs": folders}
    write_text(out / SWEEP, json.dumps(listing, indent=2) + "\n")
    ray, workers = arguments.get("ray"), arguments.get("workers")
    with connected(ray, workers) if ray else contextlib.nullcontext():
        for name, point in points.items():
            yield name, evaluate(env_id, out=out / folders[name], **{**arguments, **point})
