"""The statistics file."""

import dataclasses
from types import SimpleNamespace
from typing import Any

from envcore import DataError, OptionError
from envcore.toolkit.aliases import AnySpace, OptionMap
from envcore.toolkit.archive import load_archive, save_archive
from envcore.toolkit.atomic import PathLike
from envcore.toolkit.trees import to_numpy
from envcore_baselines_norm.scaler import Options, Scaler
from envcore_baselines_norm.stats import RunningStats
from envcore_baselines_norm.tracker import Tracker

FORMAT = "normalisation statistics"
FORMAT_VERSION = 1
_FIELDS = ("mean", "var", "count")


def save(path: PathLike, tracker: Tracker) -> None:
    """Write a wrapper's statistics, options and running returns to a file."""
    scaler = tracker.scaler
    named = {f"obs_{index}": stats for index, stats in enumerate(scaler.obs_stats.values())}
    arrays = {"returns": to_numpy(tracker.returns), "ended": to_numpy(tracker.ended)}
    for name, stats in {**named, "return": scaler.return_stats}.items():
        checked = RunningStats.copy_of(stats)  # users may have assigned anything
        arrays |= {f"{name}_{field}": getattr(checked, field) for field in _FIELDS}
    header = {"options": dataclasses.asdict(scaler.options), "keys": list(scaler.obs_stats)}
    save_archive(path, FORMAT, FORMAT_VERSION, header, arrays)


def load(
    path: PathLike, raw_space: AnySpace, overrides: OptionMap | None = None
) -> tuple[Scaler, Any, Any]:
    """Read a file. Return a scaler for this space, and the saved running returns and endings.

    `overrides` win over the file's options.
    """
    header, arrays = load_archive(path, FORMAT, FORMAT_VERSION)

    def stats(name: str) -> SimpleNamespace:
        return SimpleNamespace(**{field: arrays[f"{name}_{field}"] for field in _FIELDS})

    try:
        scaler = Scaler(raw_space, Options(**{**header["options"], **(overrides or {})}))
        by_key = {key: stats(f"obs_{index}") for index, key in enumerate(header["keys"])}
        scaler.obs_stats = scaler.checked_obs_stats(by_key)
        scaler.return_stats = RunningStats.copy_of(stats("return"), ())
        return scaler, arrays["returns"], arrays["ended"]
    except (DataError, OptionError) as error:
        raise DataError(f"Cannot load {path}. {error}") from error
    except (KeyError, TypeError) as error:
        raise DataError(f"{path} is incomplete ({error}). Save it again.") from error
