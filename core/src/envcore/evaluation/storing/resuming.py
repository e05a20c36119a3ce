"""Decides whether a folder's episodes are of the run that is asked for."""

import warnings
from collections.abc import Iterator
from pathlib import Path

from envcore._host.aliases import JsonObject
from envcore._host.registry import REGISTRY
from envcore.catalog import Change
from envcore.errors import DataError
from envcore.evaluation.storing.identity import CODE, MODULE, UNSEEN_WEIGHTS, Identity
from envcore.evaluation.storing.stored_run import FRESH

_RELEASE_OF_FORMAT_1 = "1.0"
_PARTIAL = (CODE, MODULE)


def changes_since(stored: JsonObject) -> Iterator[Change]:
    """Ask the plugins what has changed for a run with these settings, since it was stored."""
    if stored["format_version"] > 1:
        return
    env_id, env_options = stored.get("env_id", ""), stored.get("options") or {}
    wrappers = stored.get("wrappers", [])
    for one in [[env_id, env_options], *(wrappers if isinstance(wrappers, list) else [wrappers])]:
        name, options = one if isinstance(one, list) else (one, {})
        for plugin in REGISTRY.working():
            if str(name).startswith(f"{plugin.name}/"):
                asked = {
                    "env_id": env_id,
                    "env_options": env_options,
                    "since": _RELEASE_OF_FORMAT_1,
                }
                change = REGISTRY.call(
                    plugin.hooks, "describe_change", name=name, options=options, **asked
                )
                if change:
                    yield change


def require_same_run(
    folder: Path, stored: JsonObject, settings: JsonObject, identity: Identity
) -> None:
    """Raise `DataError` unless the stored settings and digests are those of this run."""
    stored = dict(stored)
    for change in list(changes_since(stored)):
        former, given = change.former_options, settings["options"]
        if not former or any(str(given.get(key)) != str(value) for key, value in former.items()):
            way = " ".join(f"--option {key}={value}" for key, value in former.items())
            raise DataError(
                f"{folder} cannot go on: {change.reason}, so new episodes would not match its "
                f"own. {f'To go on as before, add {way}.' if way else FRESH}"
            )
        stored["options"] = {**stored["options"], **{key: given[key] for key in former}}
    for name, value in settings.items():
        if stored.get(name) != value:
            raise DataError(
                f"{folder} holds a run with other settings: its {name} is "
                f"{stored.get(name)!r}, not {value!r}. {FRESH}"
            )
    if stored["format_version"] == 1:
        unknown = [name for name, value in settings.items() if _names_a_closure(str(value))]
        _require_known(folder, [f"its {name} (a lambda or a closure)" for name in unknown])
    else:
        _require_known(folder, [*identity.unknown, *stored.get("unidentified", ())])
        _require_same_digests(folder, stored, identity)
    if is_unverified(stored):
        warnings.warn(
            f"The policy of {folder} was not verified: its first episodes were stored with no "
            "digests. They are reused because its name and options are the same.",
            stacklevel=4,
        )


def is_unverified(stored: JsonObject) -> bool:
    """Return whether a folder holds episodes that were stored without digests of their policy."""
    lacks_digests = stored["format_version"] == 1 and stored.get("policy") != "random"
    return bool(lacks_digests or stored.get("unverified"))


def _names_a_closure(description: str) -> bool:
    return "<lambda>" in description or "<locals>" in description


def _require_known(folder: Path, unknown: list[str]) -> None:
    if UNSEEN_WEIGHTS in unknown:
        raise DataError(
            f"{folder} cannot be resumed, since a server's weights cannot be seen. A run goes on "
            f"only if it was begun with --policy-option version=..., and has the same. {FRESH}"
        )
    if unknown:
        raise DataError(
            f"{folder} cannot be resumed, since {unknown[0]} cannot be identified: its episodes "
            "may be another policy's. Use a function at the top of a file, with options that are "
            f"plain data, arrays or paths. {FRESH}"
        )


def _require_same_digests(folder: Path, stored: JsonObject, identity: Identity) -> None:
    then, now = dict(stored.get("digests") or {}), identity.digests
    paths = {**(stored.get("files") or {}), **identity.paths}
    changed = [
        label
        for label in {**then, **now}
        if then.get(label) != now.get(label)
        and label not in identity.shipped
        and not (label.startswith(_PARTIAL) and not (label in then and label in now))
    ]
    if changed:
        label = min(changed, key=lambda label: label not in paths)
        what = f"{paths[label]} ({label})" if label in paths else label
        raise DataError(
            f"{folder} holds a run with other settings: {what} has changed since its episodes "
            f"were stored. {FRESH}"
        )
