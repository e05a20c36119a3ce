"""Runs a grid of settings, each point into a folder of its own."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from envcore.evaluation.comparing.sweep_grid import POLICY
from envcore.evaluation.evaluate import job_for
from envcore.evaluation.grid import Axis, grid_points
from envcore.evaluation.job import Evaluation
from envcore.evaluation.many_runs import (
    folder_name,
    holding,
    require_metric,
    sharing_workers,
    write_listing,
)
from envcore.evaluation.running.settings import Settings
from envcore.evaluation.storing.listings import SWEEP, SWEEP_VERSION
from envcore.toolkit.aliases import OptionMap
from envcore.toolkit.commands import nest_dotted
from envcore.toolkit.hosting import plugin_info, resolve_id


class Sweep:
    """A grid of runs in one folder, which `compare` takes once they are done.

    A sweep that is refused, or whose first run fails to start, leaves the folder as it was. An
    earlier sweep's listing stays until this one has finished.

    Args:
        env_id: Any id that Gymnasium knows.
        axes: What is swept.
        out: The folder.
        metric: What the runs will be compared by, if that is chosen.
        arguments: Those of `evaluate` that all runs share.
        text_keys: The policy's options whose values stay text.
    """

    def __init__(
        self,
        env_id: str,
        axes: Sequence[Axis],
        out: Path,
        metric: str | None,
        arguments: OptionMap,
        text_keys: Sequence[str] = (),
    ) -> None:
        self._env_id, self._axes, self._metric = resolve_id(env_id), axes, metric
        self._listing, self._points = out / SWEEP, grid_points(axes, arguments, text_keys)
        self._folders = {name: out / folder_name(name) for name in self._points}
        self._jobs = {}
        for name, (_, own) in self._points.items():
            placed = {"options": nest_dotted(env_id, own["options"]), "out": self._folders[name]}
            self._jobs[name] = job_for(env_id, own | placed)
        self._first = next(iter(self._jobs.values()))
        require_metric(metric, self._first)
        self._try_policies()
        self._try_env_options()

    def _try_policies(self) -> None:
        """Open each policy that is swept: a missing one should not wait for earlier runs."""
        if any(axis.target == POLICY for axis in self._axes):
            for job in {job.settings.policy: job for job in self._jobs.values()}.values():
                with job.loading_policy():
                    pass

    def _try_env_options(self) -> None:
        """Make an env with each set of options, for the same reason."""
        env_id, info = self._env_id, plugin_info(self._env_id)
        if info and info.nondeterministic:
            return
        is_batched = info and info.vectorized  # at the run's own size, JAX then traces only once
        for job in {repr(job.settings.options): job for job in self._jobs.values()}.values():
            bare = Settings(env_id, "random", job.settings.seed, job.settings.options, {}, (), 1, 1)
            bare.make_envs(job.batch_size if is_batched else 1).close()

    def held(self) -> contextlib.AbstractContextManager[None]:
        """Hold the folder alone, as `run` needs."""
        return holding(self._listing, self._folders.values())

    def run(self) -> Iterator[tuple[str, Evaluation]]:
        """Run every point, and yield each one's name and result."""
        for job in self._jobs.values():  # now, and not after the points before it
            job.require_own_folder()
        if not self._listing.exists():  # so that the folder is a sweep's after a kill
            self._write_listing()
        with sharing_workers(self._first):
            for name, job in self._jobs.items():
                result = job.run()
                require_metric(self._metric, job, result.summary["metrics"])
                yield name, result
        self._write_listing()

    def _write_listing(self) -> None:
        of_env = [axis for axis in self._axes if axis.target not in (POLICY, "policy_options")]
        listing = {
            "format_version": SWEEP_VERSION,
            "options": [axis.own_key for axis in of_env],
            "axes": [axis.key for axis in self._axes],
            "baseline": next(iter(self._folders)),
            "runs": {name: folder.name for name, folder in self._folders.items()},
            "values": {name: point.values for name, point in self._points.items()},
        }
        write_listing(self._listing, listing)
