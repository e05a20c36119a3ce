"""A run's folder, which survives a kill or a full disk and lets the run go on."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from envcore.errors import DataError, OutputError
from envcore.evaluation.report import report_html
from envcore.evaluation.rollout import Row
from envcore.evaluation.summary import FORMAT_VERSION
from envcore.toolkit.archive import require_version
from envcore.toolkit.atomic import PathLike, atomic_file, reporting_write_errors, write_text
from envcore.toolkit.locks import claim

_ROW_TYPES: dict[str, Any] = {
    "seed": int,
    "return": int | float,
    "max_reward": int | float,
    "length": int,
}
_FRESH = "Choose another folder, or remove this one."


class RunFolder:
    """`rows` are the episodes that it held when opened. Nothing is written before `begin`."""

    def __init__(self, path: PathLike, settings: dict[str, Any], seeds: range) -> None:
        self.path = Path(path).expanduser()
        self._settings, self._seeds = settings, seeds
        self._settings_file, self._log = self.path / "settings.json", self.path / "episodes.jsonl"
        self._begun = False
        with reporting_write_errors(path):
            self._check_settings()
            self.path.mkdir(parents=True, exist_ok=True)
            busy = f"Another run is writing to {path}. Wait for it to end."
            self._lock = claim(self.path / ".lock", busy)
        try:
            self._check_settings()  # another run may have come and gone meanwhile
            self.rows, self._whole_bytes = self._read_rows()
        except BaseException:
            self._lock.release()
            raise

    def _check_settings(self) -> None:
        if not self._settings_file.exists():
            if self.path.is_dir() and any(not p.name.startswith(".") for p in self.path.iterdir()):
                raise OutputError(
                    f"{self.path} holds files that are not a run's. Choose another folder."
                )
            return
        try:
            stored = dict(json.loads(self._settings_file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise DataError(f"{self._settings_file} is damaged ({error}). {_FRESH}") from error
        require_version(stored.get("format_version"), FORMAT_VERSION, self._settings_file)
        for name, value in self._settings.items():
            if stored.get(name) != value:
                raise DataError(
                    f"{self.path} holds a run with other settings: its {name} is "
                    f"{stored.get(name)!r}, not {value!r}. {_FRESH}"
                )

    def _read_rows(self) -> tuple[list[Row], int]:
        """Also the length of the log without a last line that a kill has torn."""
        rows: dict[int, Row] = {}
        lines = self._log.read_bytes().splitlines(keepends=True) if self._log.exists() else []
        whole_bytes = 0
        for number, line in enumerate(lines, 1):
            try:
                row = json.loads(line) if line.strip() else None
                if row is not None and not all(
                    isinstance(row[k], t) for k, t in _ROW_TYPES.items()
                ):
                    raise TypeError("a value has the wrong type")
            except (ValueError, TypeError, KeyError) as error:
                if number == len(lines) and not line.endswith(b"\n"):
                    break
                raise DataError(
                    f"Line {number} of {self._log} is damaged ({error}). Delete that line, and its "
                    "episode will run again."
                ) from error
            if not line.endswith(b"\n"):
                break
            whole_bytes += len(line)
            if row is not None:
                rows[row["seed"]] = row
        if any(seed not in self._seeds for seed in rows):
            raise DataError(
                f"{self.path} holds a run with other settings: it has more than "
                f"{len(self._seeds)} episodes. Ask for at least as many. {_FRESH}"
            )
        return list(rows.values()), whole_bytes

    def begin(self) -> None:
        if self._begun:
            return
        with reporting_write_errors(self.path):
            for name in ("summary.json", "report.html"):  # they speak of fewer episodes
                (self.path / name).unlink(missing_ok=True)
        if not self._settings_file.exists():
            stored = {"format_version": FORMAT_VERSION, **self._settings}
            write_text(self._settings_file, json.dumps(stored, indent=2) + "\n")
        self._begun = True

    def video_path(self, seed: int) -> Path:
        return self.path / f"seed-{seed}.mp4"

    def append(self, rows: Sequence[Row]) -> None:
        text = "".join(json.dumps(row) + "\n" for row in rows).encode()
        self.begin()
        with reporting_write_errors(self._log):
            self._log.touch()
            os.truncate(self._log, self._whole_bytes)
            try:
                with self._log.open("ab") as file:
                    file.write(text)
            except OSError:
                os.truncate(self._log, self._whole_bytes)
                raise
        self._whole_bytes += len(text)

    def finish(self, summary: dict[str, Any], rows: Sequence[Row]) -> None:
        """Put the log in seed order, and add the summary and the report."""
        with atomic_file(self._log) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
        write_text(self.path / "summary.json", json.dumps(summary, indent=2) + "\n")
        write_text(self.path / "report.html", report_html(summary, rows, self._videos()))

    def _videos(self) -> Mapping[int, Path]:
        by_seed = {path.stem.removeprefix("seed-"): path for path in self.path.glob("seed-*.mp4")}
        return {int(seed): path for seed, path in by_seed.items() if seed.isdigit()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()
