"""Writes a run's folder, so that the run can go on after a kill or a full disk."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from envcore._host.aliases import JsonObject
from envcore.errors import DataError, OutputError
from envcore.evaluation.running.answers import FirstAnswers
from envcore.evaluation.running.scores import Row
from envcore.evaluation.storing import stored_run
from envcore.evaluation.storing.identity import Identity
from envcore.evaluation.storing.resuming import is_unverified, require_same_run
from envcore.evaluation.storing.stored_run import (
    FORMAT_VERSION,
    FRESH,
    LOG,
    REPORT,
    SETTINGS,
    SUMMARY,
)
from envcore.evaluation.storing.summary import ORIGINAL_REWARD, hook_wrappers
from envcore.toolkit.atomic import (
    PathLike,
    atomic_file,
    reporting_write_errors,
    user_path,
    write_text,
)
from envcore.toolkit.locks import claim


def video_name(seed: int, is_same_episode: bool = True) -> str:
    """Name an episode's video. One that scored otherwise when filmed is marked as a rerun."""
    return f"seed-{seed}.mp4" if is_same_episode else f"seed-{seed}-rerun.mp4"


class RunFolder:
    """A locked run folder. Opening one that holds another run is refused.

    `rows` are the episodes that it held when it was opened. `reward` names what they add up: the
    env's `reward`, or the `original_reward` in its info. Nothing is written before `begin`.

    `first_answers` are those of the policy that began the folder; earlier releases kept none.
    `policy_warning` says why its rows may be of more than one policy.
    """

    def __init__(
        self, path: PathLike, settings: JsonObject, seeds: range, identity: Identity
    ) -> None:
        self.path = user_path(path)
        self._settings, self._seeds, self._identity = settings, seeds, identity
        self._log, self._begun = self.path / LOG, False
        self.rows: list[Row] = []
        self.reward, self._unverified, self._has_format_1_rows = "reward", False, False
        self._whole_bytes, self._line_end = 0, ""
        self.first_answers: FirstAnswers | None = None
        self.policy_warning: str | None = None
        self.may_use_own_batch = True
        with reporting_write_errors(path):
            self._require_room()
            self.path.mkdir(parents=True, exist_ok=True)
            busy = f"Another run is writing to {path}. Wait for it to end."
            self._lock = claim(self.path / ".lock", busy)
        try:
            if self._log.exists() or any(self.path.glob("*.mp4")):
                self._resume()
        except BaseException:
            self._lock.release()
            raise

    def _require_room(self) -> None:
        is_run = (self.path / SETTINGS).exists()
        if not is_run and self.path.is_dir() and any(p.name[0] != "." for p in self.path.iterdir()):
            raise OutputError(
                f"{self.path} holds files that are not a run's. Choose another folder."
            )

    def _resume(self) -> None:
        stored = stored_run.read_settings(self.path)
        require_same_run(self.path, stored, self._settings, self._identity)
        self.reward, self._unverified = stored["reward"], is_unverified(stored)
        for row, line in stored_run.read_rows(self.path):
            self._whole_bytes += len(line)
            self._line_end = "" if line.endswith(b"\n") else "\n"
            self.rows += [row] if row else []
        self._has_format_1_rows = bool(self.rows) and stored["format_version"] == 1
        if self.rows:
            self.first_answers = stored_run.first_answers_in(self.path, stored)
            self.policy_warning = stored.get("policy_warning")
            self.may_use_own_batch = bool(stored.get("may_use_own_batch"))
        if any(row["seed"] not in self._seeds for row in self.rows):
            raise DataError(
                f"{self.path} holds a run with other settings: it has more than "
                f"{len(self._seeds)} episodes. Ask for at least as many. {FRESH}"
            )

    def keep_first_answers(self, answers: FirstAnswers) -> None:
        """Store these with the next rows, if they are the folder's first."""
        if not self._whole_bytes and self.first_answers is None:
            self.first_answers, self._begun = answers, False

    def begin(self, unscaled: bool = False) -> None:
        """Write the settings, before the first video or row.

        `unscaled` says that the rows will hold `original_reward`.
        """
        if unscaled and self.reward != ORIGINAL_REWARD:
            if self._has_format_1_rows:
                raise DataError(
                    f"{self.path} cannot go on: its rewards were scored after a wrapper had "
                    f"scaled them, so new episodes would not match its own. {FRESH}"
                )
            self.reward, self._begun = ORIGINAL_REWARD, False
        if self._begun:
            return
        with reporting_write_errors(self.path):
            for name in (SUMMARY, REPORT):  # they speak of fewer episodes
                if (self.path / name).exists():
                    (self.path / name).replace(self._set_aside(name))
        stored = {
            "format_version": FORMAT_VERSION,
            **self._settings,
            "reward": self.reward,
            "hook_wrappers": hook_wrappers(),
            **self._identity.to_json(),
            "unverified": self._unverified,
            "first_answers": self.first_answers and vars(self.first_answers),
            "policy_warning": self.policy_warning,
            "may_use_own_batch": self.may_use_own_batch,
        }
        write_text(self.path / SETTINGS, json.dumps(stored, indent=2) + "\n")
        self._begun = True

    def _set_aside(self, name: str) -> Path:
        """Name the hidden place of an outdated file, whose permissions its successor takes."""
        return self.path / f".{name}.old"

    def append(self, rows: Sequence[Row], unscaled: bool) -> None:
        """Add rows to the log. If that fails, the log stays as it was."""
        text = (self._line_end + "".join(json.dumps(row) + "\n" for row in rows)).encode()
        self.begin(unscaled)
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

    def finish(self, summary: JsonObject, rows: Sequence[Row]) -> None:
        """Put the log in seed order, and add the summary."""
        with atomic_file(self._log) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        self.publish(SUMMARY, json.dumps(summary, indent=2) + "\n")

    def publish(self, name: str, text: str) -> None:
        """Write the summary or the report, with the permissions of the one before it."""
        former = self._set_aside(name)
        write_text(former if former.exists() else self.path / name, text)
        if former.exists():
            with reporting_write_errors(self.path / name):
                former.replace(self.path / name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()
