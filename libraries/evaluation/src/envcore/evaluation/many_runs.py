"""What sweeps and suites share: a folder of run folders, held alone, and one session of Ray."""

import contextlib
import json
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from envcore.errors import OptionError, OutputError, suggest
from envcore.evaluation.digests import text_digest
from envcore.evaluation.job import Job
from envcore.evaluation.running.scores import recorded_columns
from envcore.evaluation.storing.stored_run import LOG
from envcore.evaluation.storing.summary import METRICS
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.atomic import remove_drafts, reporting_write_errors, write_text
from envcore.toolkit.cluster import connected
from envcore.toolkit.locks import claim
from envcore.toolkit.spares import keeping_spares

_LONGEST_FOLDER = 100


def folder_name(name: str) -> str:
    """Name a run's folder, so that any system takes it and no other run has it."""
    safe = re.sub(r"[^A-Za-z0-9_.,=+-]", "_", name).strip(".")
    if safe == name and len(name) <= _LONGEST_FOLDER:
        return name
    return f"{safe[:_LONGEST_FOLDER]}-{text_digest(name)[:8]}"


def require_metric(metric: str | None, job: Job, columns: Collection[str] = ()) -> None:
    """Refuse a metric that is not among some columns, by default all that the job might give."""
    recorded = [column for key in job.settings.record for column in recorded_columns(key)]
    known = [*(columns or [*METRICS, *recorded]), "diverged"]
    if metric and metric not in known:
        raise OptionError(f"The runs have no score {metric!r}. {suggest(metric, known)}")


@contextlib.contextmanager
def sharing_workers(job: Job) -> Iterator[None]:
    """Let the jobs of a block, which are like this one, use the same processes."""
    on_ray = connected(job.ray, job.workers) if job.ray else contextlib.nullcontext()
    with keeping_spares(), on_ray:
        yield


def write_listing(file: Path, listing: JsonObject) -> None:
    """Write the file that says which runs a folder has."""
    write_text(file, json.dumps(listing, indent=2) + "\n")


@contextlib.contextmanager
def holding(listing: Path, runs: Collection[Path]) -> Iterator[None]:
    """Lock a listing's folder. If the block fails before a new run has a row, undo what is new."""
    out, kind = listing.parent, listing.stem
    with reporting_write_errors(out):
        is_free = not out.is_dir() or all(path.name[0] == "." for path in out.iterdir())
        if not (is_free or listing.exists()):
            raise OutputError(f"{out} holds files that are not a {kind}'s. Choose another folder.")
        new = [path for path in (listing, out / ".lock", out, *out.parents) if not path.exists()]
        out.mkdir(parents=True, exist_ok=True)
        lock = claim(out / ".lock", f"Another {kind} is writing to {out}. Wait for it to end.")
    new_runs, never_started = [path for path in runs if not path.exists()], False
    try:
        yield
        remove_drafts(out)
    except BaseException:
        logs = [path / LOG for path in new_runs]
        if never_started := not any(log.exists() and log.stat().st_size for log in logs):
            for path in new_runs:
                shutil.rmtree(path, ignore_errors=True)
            _remove(new)
        raise
    finally:
        lock.release()
        if never_started:  # Windows removes a lock's file only on its release
            _remove([path for path in new if path.is_dir()])


def _remove(paths: list[Path]) -> None:
    for path in paths:
        with contextlib.suppress(OSError):  # it is gone already, or another has put files in it
            remove = path.rmdir if path.is_dir() else path.unlink
            remove()
