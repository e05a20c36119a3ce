"""Means with 95% intervals, and what it takes to repeat a run."""

import math
import platform
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from importlib_metadata import PackageNotFoundError, version

from envcore._host.registry import REGISTRY
from envcore.evaluation.rollout import Row

FORMAT_VERSION = 1
METRICS = ("return", "max_reward", "length", "success")

_Z = 1.959963984540054
_SMALL_T = (12.706205, 4.302653, 3.182446, 2.776445)  # Student's t, from one degree of freedom
_LIBRARIES = ("numba", "pymunk", "jax", "brax", "mujoco", "torch", "ray")


def _student_t(freedom: int) -> float:
    """The 97.5% point, by Fisher's expansion where that is good to three decimals."""
    if freedom <= len(_SMALL_T):
        return _SMALL_T[freedom - 1]
    terms = (
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
        (79 * _Z**9 + 776 * _Z**7 + 1482 * _Z**5 - 1920 * _Z**3 - 945 * _Z) / 92160,
    )
    return _Z + sum(term / float(freedom**power) for power, term in enumerate(terms, 1))


def mean_interval(values: Sequence[float]) -> list[float] | None:
    if len(values) < 2:
        return None
    half = _student_t(len(values) - 1) * np.std(values, ddof=1) / math.sqrt(len(values))
    return [float(np.mean(values) - half), float(np.mean(values) + half)]


def share_interval(values: Sequence[bool]) -> list[float]:
    """Wilson's, which stays inside [0, 1] and is not empty when all succeed."""
    count, hits = len(values), sum(values)
    half = _Z * math.sqrt(hits * (count - hits) / count + _Z**2 / 4)
    return [
        min(max((hits + _Z**2 / 2 + side) / (count + _Z**2), 0.0), 1.0) for side in (-half, half)
    ]


def summarize_run(settings: dict[str, Any], rows: Sequence[Row]) -> dict[str, Any]:
    metrics = {}
    for name in METRICS:
        if any(name in row for row in rows):
            values = [row.get(name, False) for row in rows]
            interval = share_interval(values) if name == "success" else mean_interval(values)
            metrics[name] = {"mean": float(np.mean(values)), "ci95": interval}
    return {
        "format_version": FORMAT_VERSION,
        **settings,
        "episodes": len(rows),
        "metrics": metrics,
        "versions": _versions(),
    }


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    plugins = [dist.name for plugin in REGISTRY.working() if (dist := plugin.entry_point.dist)]
    for name in ("envcore", "gymnasium", "numpy", *plugins, *_LIBRARIES):
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            if name in sys.modules:
                versions[name] = "unknown"
    return versions


def metric_rows(summary: dict[str, Any]) -> list[list[str]]:
    rows = [["", "mean", "95% interval"]]
    for name, metric in summary["metrics"].items():
        interval = "{:.4g} to {:.4g}".format(*metric["ci95"]) if metric["ci95"] else "-"
        rows.append([name, f"{metric['mean']:.4g}", interval])
    return rows
