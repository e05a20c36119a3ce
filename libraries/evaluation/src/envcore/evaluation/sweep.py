"""Runs a grid of options, each point into a folder of its own."""

import contextlib
import dataclasses
import json
import shutil
import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Self

from envcore.errors import OptionError, OutputError, suggest
from envcore.evaluation.comparing.contenders import SWEEP, SWEEP_VERSION
from envcore.evaluation.evaluate import Evaluation, default_batch, evaluate
from envcore.evaluation.grid import Axis, folder_name, grid_points
from envcore.evaluation.running.faults import hiding_secrets
from envcore.evaluation.running.generators import seed_generators, seeded_generators
from envcore.evaluation.running.loading import opened
from envcore.evaluation.running.scores import recorded_columns
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.running.watched_files import WatchedFiles
from envcore.evaluation.storing.folder import RunFolder
from envcore.evaluation.storing.resuming import start_in
from envcore.evaluation.storing.stored_run import LOG, SETTINGS
from envcore.evaluation.storing.summary import METRICS
from envcore.evaluation.user_files import each_file_once
from envcore.options import require_int
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.atomic import remove_drafts, reporting_write_errors, write_text
from envcore.toolkit.cluster import connected
from envcore.toolkit.commands import nest_dotted
from envcore.toolkit.hosting import REGISTRY, resolve_id
from envcore.toolkit.locks import claim

_SETTINGS = [field.name for field in dataclasses.fields(Settings)]


class Sweep:
    """A grid of runs in one folder, which it holds alone within a `with` block.

    A sweep that is refused, or whose first run fails to start, leaves the folder as it was. An
    earlier sweep's listing stays until this one has finished. `compare` then takes the folder.

    Args:
        env_id: Any id that Gymnasium knows.
        axes: The swept options.
        out: The folder.
        metric: What the runs will be compared by, if that is chosen.
        arguments: Those of `evaluate`, with `policy`, `seed` and the others that a run stores.
    """

    def __init__(
        self, env_id: str, axes: Sequence[Axis], out: Path, metric: str | None, arguments: OptionMap
    ) -> None:
        self._env_id, self._out, self._metric = resolve_id(env_id), out, metric
        self._swept = [axis.key for axis in axes if axis.target == "options"]
        self._points = {
            name: {**arguments, **point, "options": nest_dotted(self._env_id, point["options"])}
            for name, point in grid_points(axes, arguments).items()
        }
        self._folders = {name: out / folder_name(name) for name in self._points}
        self._first_folder = next(iter(self._folders.values()))
        recorded = [column for key in arguments["record"] for column in recorded_columns(key)]
        self._require_metric([*METRICS, "diverged", *recorded])
        self._try_env_options()

    def _require_metric(self, columns: Collection[str]) -> None:
        if self._metric and self._metric not in columns:
            hint = suggest(self._metric, columns)
            raise OptionError(f"The runs have no score {self._metric!r}. {hint}")

    def _try_env_options(self) -> None:
        """Make an env with each set of options: a bad value should not wait for earlier runs."""
        env_id = self._env_id
        info = REGISTRY.env_info(env_id) if env_id in REGISTRY.names("env") else None
        if info and info.nondeterministic:
            return
        is_batched = info and info.vectorized  # at the run's own size, JAX then traces only once
        for point in {repr(one["options"]): one for one in self._points.values()}.values():
            bare = Settings(env_id, "random", point["seed"], point["options"], {}, (), 1, 1)
            bare.make_envs(self._batch_size(point) if is_batched else 1).close()

    def _batch_size(self, point: OptionMap) -> int:
        count = require_int("episodes", point["episodes"], 1, sys.maxsize)
        return min(
            require_int("num_envs", point["num_envs"] or default_batch(self._env_id), 1), count
        )

    def __enter__(self) -> Self:
        out = self._out
        with reporting_write_errors(out):
            is_free = not out.is_dir() or all(path.name[0] == "." for path in out.iterdir())
            if not (is_free or (out / SWEEP).exists()):
                raise OutputError(
                    f"{out} holds files that are not a sweep's. Choose another folder."
                )
            new = [path for path in (out / ".lock", out, *out.parents) if not path.exists()]
            out.mkdir(parents=True, exist_ok=True)
            self._lock = claim(
                out / ".lock", f"Another sweep is writing to {out}. Wait for it to end."
            )
        # What a sweep that never starts must remove again, innermost first.
        self._new = [path for path in (self._first_folder, out / SWEEP) if not path.exists()] + new
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        never_started = False
        try:
            if never_started := bool(failure and not self._has_begun_a_folder()):
                self._remove_what_is_new()
        finally:
            self._lock.release()
        for folder in self._new if never_started else ():
            with contextlib.suppress(OSError):  # Windows removes a lock's file only on its release
                folder.rmdir()

    def _has_begun_a_folder(self) -> bool:
        log = self._first_folder / LOG
        return self._first_folder in self._new and log.exists() and log.stat().st_size > 0

    def _remove_what_is_new(self) -> None:
        if self._first_folder in self._new:
            shutil.rmtree(self._first_folder, ignore_errors=True)
        for path in self._new:
            with contextlib.suppress(OSError):  # it is gone already, or another has put files in it
                remove = path.rmdir if path.is_dir() else path.unlink
                remove()

    def run(self) -> Iterator[tuple[str, Evaluation]]:
        """Run every point, and yield each one's name and result."""
        self._require_stored_runs_to_match()
        if not (self._out / SWEEP).exists():  # so that the folder is a sweep's after a kill
            self._write_listing()
        first = next(iter(self._points.values()))
        ray = first.get("ray")
        with connected(ray, first.get("workers")) if ray else contextlib.nullcontext():
            for name, point in self._points.items():
                result = evaluate(self._env_id, out=self._folders[name], **point)
                self._require_metric([*result.summary["metrics"], "diverged"])
                yield name, result
        self._write_listing()
        remove_drafts(self._out)

    def _require_stored_runs_to_match(self) -> None:
        """Refuse now if a point's folder holds another run, and not after the points before it."""
        with seeded_generators(0), each_file_once(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the run itself gives them
            for name, point in self._points.items():
                if (self._folders[name] / SETTINGS).exists():
                    self._require_match(self._folders[name], point)

    def _require_match(self, path: Path, point: OptionMap) -> None:
        given = {key: value for key, value in point.items() if key in _SETTINGS}
        settings = Settings(self._env_id, **given, files=WatchedFiles(notes_reads=True))
        count = require_int("episodes", point["episodes"], 1, sys.maxsize)
        seeds = range(settings.seed, settings.seed + count)
        num_envs = require_int("num_envs", point["num_envs"] or default_batch(self._env_id), 1)
        seed_generators(settings.seed)
        with contextlib.ExitStack() as stack:
            stack.enter_context(hiding_secrets(settings.with_secrets()))
            with settings.files.watching():
                loaded = stack.enter_context(opened(settings.policy))
            folder = stack.enter_context(RunFolder(path, settings.to_json(), seeds))
            on_ray, unchecked = point["ray"] is not None, point["resume_unchecked"]
            start_in(folder, settings, loaded, num_envs, on_ray, unchecked)

    def _write_listing(self) -> None:
        listing = {
            "format_version": SWEEP_VERSION,
            "options": self._swept,
            "baseline": next(iter(self._folders)),
            "runs": {name: folder.name for name, folder in self._folders.items()},
        }
        write_text(self._out / SWEEP, json.dumps(listing, indent=2) + "\n")
