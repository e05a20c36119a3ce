"""Writes a run's folder, so that the run can go on after a kill or a full disk."""

import json
import os
from collections.abc import Container, Mapping, Sequence
from typing import Self

from envcore.errors import DataError, OutputError
from envcore.evaluation.running.answers import FirstAnswers
from envcore.evaluation.running.backend import Backend
from envcore.evaluation.running.recording import Recording
from envcore.evaluation.running.scores import Row, is_repeat
from envcore.evaluation.running.watched_files import WatchedFiles
from envcore.evaluation.storing import stored_run
from envcore.evaluation.storing.identity import Identity
from envcore.evaluation.storing.stored_run import (
    FORMAT_VERSION,
    FRESH,
    LOG,
    REPORT,
    SETTINGS,
    SUMMARY,
    set_aside,
)
from envcore.evaluation.storing.summary import ORIGINAL_REWARD, hook_wrappers
from envcore.evaluation.storing.trajectories import (
    has_trajectory,
    save_trajectory,
    tidy_trajectories,
)
from envcore.toolkit.aliases import JsonObject
from envcore.toolkit.atomic import (
    PathLike,
    atomic_file,
    reporting_write_errors,
    user_path,
    write_text,
)
from envcore.toolkit.locks import claim
from envcore.toolkit.redaction import HIDDEN


def video_name(seed: int, is_same_episode: bool = True) -> str:
    """Name an episode's video. One that scored otherwise when filmed is marked as a rerun."""
    return f"seed-{seed}.mp4" if is_same_episode else f"seed-{seed}-rerun.mp4"


class RunFolder:
    """A locked run folder. Nothing is written before `begin`.

    Attributes:
        stored: Its settings, if it held a run when it was opened.
        rows: The episodes that it held.
        reward: What they add up: the env's `reward`, or the `original_reward` in its info.
        identity: Of the experiment that adds to it. Set it before `begin`.
        warning: Why its rows may be of more than one experiment.
        backend: What its rows were played on.
        left_out: The scores that the env gives now, but did not when the first rows were stored.
    """

    identity: Identity

    def __init__(self, path: PathLike, settings: JsonObject, seeds: range) -> None:
        self.path = user_path(path)
        self._settings, self._seeds = settings, seeds
        self._log, self._written = self.path / LOG, JsonObject()
        self.stored: JsonObject = {}
        self.rows: list[Row] = []
        self.reward, self._whole_bytes, self._line_end = "reward", 0, ""
        self._first_answers: JsonObject | None = None
        self._files_read: dict[str, str] = {}
        self.warning: str | None = None
        self.may_use_own_batch = True
        self.left_out: list[str] = []
        self.backend = Backend()
        self._forgotten: dict[int, Row] = {}
        self._is_log_stale = False
        with reporting_write_errors(path):
            self._require_room()
            self.path.mkdir(parents=True, exist_ok=True)
            busy = f"Another run is writing to {path}. Wait for it to end."
            self._lock = claim(self.path / ".lock", busy)
        try:
            if self._log.exists() or any(self.path.glob("*.mp4")):
                self._read()
        except BaseException:
            self._lock.release()
            raise

    def _require_room(self) -> None:
        is_run = (self.path / SETTINGS).exists()
        if not is_run and self.path.is_dir() and any(p.name[0] != "." for p in self.path.iterdir()):
            raise OutputError(
                f"{self.path} holds files that are not a run's. Choose another folder."
            )

    def _read(self) -> None:
        self.stored = stored = stored_run.read_settings(self.path)
        self.reward = stored["reward"]
        for row, line in stored_run.read_rows(self.path):
            self._whole_bytes += len(line)
            self._line_end = "" if line.endswith(b"\n") else "\n"
            self.rows += [row] if row else []
        if self.rows:
            self._first_answers = stored.get("first_answers")
            self._files_read = dict(stored.get("files_read", {}))
            self.warning = stored.get("policy_warning")
            self.left_out, self.backend = stored.get("left_out", []), Backend.stored_in(stored)
            self.may_use_own_batch = bool(stored.get("may_use_own_batch"))

    def require_no_further_seeds(self) -> None:
        """Refuse a folder that holds more episodes than are asked for."""
        if any(row["seed"] not in self._seeds for row in self.rows):
            raise DataError(
                f"{self.path} holds a run with different settings: it has more than "
                f"{len(self._seeds)} episodes. Ask for at least as many. {FRESH}"
            )

    def forget_rows_without_trajectories(self) -> None:
        """Count episodes whose trajectories are lost or cut as not yet played.

        A row and its trajectory are then always of one episode, even if the policy is stochastic.
        """
        if self._settings["trajectories"]:
            lost = (row for row in self.rows if not has_trajectory(self.path, row["seed"]))
            self._forgotten = {row["seed"]: row for row in lost}
            self.rows = [row for row in self.rows if row["seed"] not in self._forgotten]
            self._is_log_stale = bool(self._forgotten)

    def mark_mixed(self, warning: str, answers: FirstAnswers | None) -> None:
        """Go on with another experiment, whose first answers these are, and say so for good."""
        self.warning, self._files_read = warning, {}
        self.backend = Backend(self.backend.engine, success_rule=self.backend.success_rule)
        self._first_answers = vars(answers) if answers else None

    def note(self, answers: FirstAnswers | None, files: WatchedFiles, backend: Backend) -> None:
        """Store with the next rows the policy's files and first answers, and the backend."""
        self.backend = backend
        if answers and self._first_answers is None and not self._whole_bytes:
            self._first_answers = vars(answers)
        read = {**files.read, **self._files_read}
        self._files_read = {path: read[path] for path in read if path not in files.changing}

    def with_its_columns(self, row: Row) -> Row:
        """Drop from a new row what the stored ones lack, or those would count as failures."""
        return {name: value for name, value in row.items() if name not in self.left_out}

    def versions(self) -> JsonObject:
        """Return the versions under which the latest episodes were played, and any earlier ones."""
        then = self.stored["versions"] if self.rows else {}
        earlier = dict(self.stored.get("earlier_versions", {}))
        if not self._written:
            return {"versions": then, "earlier_versions": earlier}
        now = self.identity.versions
        changed = {name: then[name] for name in now if then.get(name, now[name]) != now[name]}
        return {"versions": now, "earlier_versions": changed | earlier}

    def begin(self, unscaled: bool = False) -> None:
        """Write the settings, before the first video or row, and again when they have grown.

        `unscaled` says that the rows will hold `original_reward`.
        """
        if unscaled and self.reward != ORIGINAL_REWARD:
            if self.rows and self.stored["format_version"] == 1:
                raise DataError(
                    f"{self.path} cannot be resumed: its rewards were scored after a wrapper had "
                    f"scaled them, so new episodes would not match its own. {FRESH}"
                )
            self.reward = ORIGINAL_REWARD
        growing = {
            **self.backend._asdict(),
            "reward": self.reward,
            "first_answers": self._first_answers,
            "files_read": self._files_read,
        }
        if growing == self._written:
            return
        if not self._written:
            tidy_trajectories(self.path, bool(self.rows))
        with reporting_write_errors(self.path):
            for name in (SUMMARY, REPORT):  # they speak of fewer episodes
                if (self.path / name).exists():
                    (self.path / name).replace(set_aside(self.path, name))
        self._written = growing
        self._write_settings(
            {
                "format_version": FORMAT_VERSION,
                **self._settings,
                "hook_wrappers": hook_wrappers(),
                **self.identity.to_json(),
                **self.versions(),
                "policy_warning": self.warning,
                "may_use_own_batch": self.may_use_own_batch,
                "left_out": self.left_out,
                **growing,
            }
        )

    def _write_settings(self, stored: JsonObject) -> None:
        write_text(self.path / SETTINGS, json.dumps(stored, indent=2) + "\n")

    def append(
        self,
        rows: Sequence[Row],
        unscaled: bool,
        kept: Mapping[int, Recording],
        filmed: Container[int],
    ) -> None:
        """Add rows to the log, after their trajectories. If that fails, the log stays as it was."""
        self.begin(unscaled)
        if self._is_log_stale:
            self._write_log(self.rows)
        for row in rows if self._settings["trajectories"] else ():
            seed = row["seed"]
            save_trajectory(self.path, seed, kept[seed])
            if not is_repeat(row, self._forgotten.get(seed, row)) and seed not in filmed:
                (self.path / video_name(seed)).unlink(missing_ok=True)  # of the former episode
        text = (self._line_end + "".join(json.dumps(row) + "\n" for row in rows)).encode()
        with reporting_write_errors(self._log):
            self._log.touch()
            os.truncate(self._log, self._whole_bytes)
            try:
                with self._log.open("ab") as file:
                    file.write(text)
            except OSError:
                os.truncate(self._log, self._whole_bytes)
                raise
        self._whole_bytes, self._line_end = self._whole_bytes + len(text), ""

    def _write_log(self, rows: Sequence[Row]) -> None:
        with atomic_file(self._log) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        self._whole_bytes, self._line_end = self._log.stat().st_size, ""
        self._is_log_stale = False

    def finish(self, summary: JsonObject, rows: Sequence[Row]) -> None:
        """Put the log in seed order, and add the summary."""
        self._write_log(rows)
        if not self._written and HIDDEN in json.dumps(self.stored):
            self._write_settings(self.stored)  # an earlier release kept secrets in them
        self.publish(SUMMARY, json.dumps(summary, indent=2) + "\n")

    def publish(self, name: str, text: str) -> None:
        """Write the summary or the report, with the permissions of the one before it."""
        former = set_aside(self.path, name)
        write_text(former if former.exists() else self.path / name, text)
        if former.exists():
            with reporting_write_errors(self.path / name):
                former.replace(self.path / name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()
