"""Reads a run's folder, of any format, and refuses rows that are not scores."""

import contextlib
import json
import math
from collections.abc import Iterator
from pathlib import Path
from types import UnionType

from envcore.errors import DataError
from envcore.evaluation.running.answers import FirstAnswers
from envcore.evaluation.running.scores import RECORDED_PREFIXES, Row
from envcore.evaluation.running.settings import LATER_DEFAULTS
from envcore.evaluation.running.success import ANY, LAST, LOST
from envcore.options import require_int
from envcore.toolkit.aliases import Json, JsonObject
from envcore.toolkit.archive import require_version
from envcore.toolkit.redaction import without_secrets

FORMAT_VERSION = 4
SETTINGS, LOG, SUMMARY, REPORT = "settings.json", "episodes.jsonl", "summary.json", "report.html"
FRESH = "Choose another folder, or remove this one."
_MAY_HOLD_SECRETS = ("policy", "options", "policy_options", "wrappers")
_NUMBERS, _COUNTS, _FLAGS = (
    ("return", "max_reward"),
    {"seed": 0, "length": 1},
    ("success", LOST, "diverged", "terminated"),
)
_TYPES: dict[str, type | UnionType] = {
    **dict.fromkeys(("env_id", "reward"), str),
    **dict.fromkeys(("seed", "obs_steps", "action_steps", "latency_steps", "action_delay"), int),
    **dict.fromkeys(("options", "reset_options", "policy_options", "digests", "files"), dict),
    **dict.fromkeys(("hints", "versions", "earlier_versions", "files_read"), dict),
    **dict.fromkeys(("record", "unidentified", "simulators", "left_out"), list),
    **dict.fromkeys(("worker_versions", "worker_code"), dict),
    "independent_starts": bool,
    "wrappers": list | str | dict,
    **dict.fromkeys(("max_steps", "num_starts"), int | None),
    **dict.fromkeys(("policy_warning", "engine"), str | None),
}


def read_settings(folder: Path) -> JsonObject:
    """Read a folder's settings, with defaults for those that its format lacked."""
    file = folder / SETTINGS
    try:
        stored = dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise DataError(f"{file} is damaged ({error}). {FRESH}") from error
    require_version(stored.get("format_version"), FORMAT_VERSION, file)
    if wrong := next(_wrongly_typed(stored), None):
        raise DataError(f"{file} is damaged (its {wrong} is {stored[wrong]!r:.40}). {FRESH}")
    settings = {name: without_secrets(stored[name]) for name in _MAY_HOLD_SECRETS if name in stored}
    versions = read_summary(folder).get("versions")  # formats 1 and 2 have them only there
    earlier = {"reward": "reward", "versions": versions if isinstance(versions, dict) else {}}
    if stored["format_version"] < 4:
        earlier["success_rule"] = ANY
    return {**LATER_DEFAULTS, **earlier, **stored, **settings}


def set_aside(folder: Path, name: str) -> Path:
    """Name the hidden place of an outdated file, whose permissions its successor takes."""
    return folder / f".{name}.old"


def read_summary(folder: Path) -> JsonObject:
    """Read a folder's latest summary, even an outdated one. If none can be read, it is empty."""
    for file in (folder / SUMMARY, set_aside(folder, SUMMARY)):
        with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
            return dict(json.loads(file.read_bytes()))
    return {}


def release_of(stored: JsonObject) -> str:
    """Name the release that last added to a folder, such as "1.2", from its settings."""
    if stored["format_version"] == 1:
        return "1.0"
    if stored["format_version"] == 2:
        return "1.2" if "may_use_own_batch" in stored else "1.1"
    return ".".join(stored["versions"].get("envcore", "1.3").split(".")[:2])


def ran_side_by_side(stored: JsonObject) -> bool:
    """Tell from a folder's settings whether its policy was asked about several episodes at once."""
    first = stored.get("first_answers")
    first = first if isinstance(first, dict) else {}
    # An earlier release filmed in a batch of one, and then went on in a larger one.
    may_have_grown = stored["format_version"] < 4 and first.get("draws", True)
    return first.get("episodes", 1) != 1 or may_have_grown or "ray" in stored["versions"]


def _wrongly_typed(stored: JsonObject) -> Iterator[str]:
    """Name the settings whose values no release writes."""
    for name, kind in _TYPES.items():
        if name in stored and not isinstance(stored[name], kind):
            yield name
    yield from (n for n in ("success", "success_rule") if stored.get(n) not in (None, ANY, LAST))
    if isinstance(stored.get("num_starts"), int) and stored["num_starts"] < 1:
        yield "num_starts"
    for name in (
        "digests",
        "files",
        "hints",
        "versions",
        "worker_versions",
        "worker_code",
        "files_read",
    ):
        if not all(isinstance(one, str) for one in stored.get(name, {}).values()):
            yield name
    for wrapper in stored.get("wrappers", ()) if isinstance(stored.get("wrappers"), list) else ():
        match wrapper:
            case str() | dict() | [str() | dict(), dict()]:  # a dict describes a partial
                pass
            case _:
                yield "wrappers"


def first_answers_in(folder: Path, stored: JsonObject) -> FirstAnswers | None:
    """Return the policy's first answers from a folder's settings, if they have them."""
    if stored.get("first_answers") is None:
        return None
    try:
        answers = FirstAnswers(**stored["first_answers"])
        answers.calls = [(int(seen), float(a), float(b)) for seen, a, b in answers.calls]
        answers.earned = [float(total) for total in answers.earned]
        require_int("first_seed", answers.first_seed, 0)
        require_int("episodes", answers.episodes, 1, require_int("num_envs", answers.num_envs, 1))
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{folder / SETTINGS} is damaged ({error}). {FRESH}") from error
    return answers


def read_rows(folder: Path) -> Iterator[tuple[Row | None, bytes]]:
    """Yield each line of the log with its row, or with `None` if it is blank.

    A last line that a kill has cut off is left out.
    """
    log = folder / LOG
    if not log.exists():
        return
    lines_by_seed: dict[int, int] = {}
    with log.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                row = _checked(json.loads(line)) if line.strip() else None
                if row and (first := lines_by_seed.setdefault(row["seed"], number)) != number:
                    raise ValueError(f"seed {row['seed']} has a row already, on line {first}")
            except (ValueError, OverflowError, RecursionError) as error:
                if isinstance(error, json.JSONDecodeError) and not line.endswith(b"\n"):
                    return
                raise DataError(
                    f"Line {number} of {log} is damaged ({error}). Delete that line; an episode "
                    "that then has none will run again."
                ) from error
            yield row, line


def _checked(row: Json) -> Row:
    if not isinstance(row, dict):
        raise ValueError("it is not a JSON object")
    for name, least in _COUNTS.items():
        if type(row.get(name)) is not int or row[name] < least:
            raise ValueError(f"its {name} is {row.get(name)!r:.40}, not an integer from {least}")
    for name, value in {**dict.fromkeys(_NUMBERS), **row}.items():
        if name in _FLAGS:
            if type(value) is not bool:
                raise ValueError(f"its {name} is {value!r:.40}, not true or false")
        elif (name in _NUMBERS or name.startswith(RECORDED_PREFIXES) or type(value) is float) and (
            type(value) not in (int, float) or not math.isfinite(value)
        ):
            raise ValueError(f"its {name} is {value!r:.40}, not a finite number")
    return row
