"""The root attribute in which a store of ours says how it was made."""

import dataclasses
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from envcore import DataError
from envcore.options import reject_unknown
from envcore.toolkit.aliases import JsonObject, OptionDict, OptionMap, Unchecked
from envcore.toolkit.archive import require_version
from envcore_pusht.data import layout
from envcore_pusht.data.files import REMEDY
from envcore_pusht.task import world
from envcore_pusht.task.family import TRAITS, checked_trait
from envcore_pusht.task.options import Options

# The env's options that decide a store's rows.
SETTINGS = (
    *("legacy", "block_cog", "damping", "solid_walls", "relative_actions", "pygame_version"),
    *("show_goal", "vary", *TRAITS),
)
_OF_FORMAT_1 = {"legacy": True, "goal_pose": list(world.GOAL_POSE), "pygame_version": "2.6"}
_TYPES: JsonObject = {
    "source": str | None,
    "first_seed": int,
    "unseeded_episodes": int,
    "options": dict,
    "types": dict,
    "whole_episodes": int | None,
}


@dataclass(frozen=True)
class Mark:
    """What a store of ours records about how it was made.

    Episode i starts from the seed `first_seed + i`, except perhaps the first `unseeded_episodes`.
    `types` are those of the arrays that carry checksums. `whole_episodes` is set only during an
    append.
    """

    source: str | None = None
    first_seed: int = 0
    unseeded_episodes: int = 0
    options: OptionDict = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    whole_episodes: int | None = None

    def to_json(self) -> JsonObject:
        """Return the attribute's value, with its version and checksum."""
        fields = {"format_version": layout.FORMAT_VERSION, **dataclasses.asdict(self)}
        if self.whole_episodes is None:
            del fields["whole_episodes"]
        return {**fields, "checksum": _checksum(fields)}


def _checksum(fields: Mapping[str, Any]) -> int:
    lasting = {k: v for k, v in fields.items() if k not in ("checksum", "whole_episodes")}
    return zlib.crc32(json.dumps(lasting, sort_keys=True).encode())


def read_mark(attributes: Mapping[str, Any], path: Path) -> Mark | None:
    """Read and check the mark in a store's attributes. Another team's store has none."""
    if layout.ATTRIBUTE not in attributes:
        return None
    stored, name = attributes[layout.ATTRIBUTE], f"{path}: the attribute {layout.ATTRIBUTE}"
    if not isinstance(stored, dict):
        raise DataError(f"{name} is {stored!r:.60}, not a JSON object. Remove it, or: {REMEDY}")
    require_version(stored.get("format_version", 1), layout.FORMAT_VERSION, path)
    fields = {key: stored[key] for key in _TYPES if key in stored}
    for key, value in fields.items():
        if not isinstance(value, _TYPES[key]) or (isinstance(value, int) and value < 0):
            raise DataError(f"{name} has {key}={value!r:.60}, which cannot be. {REMEDY}")
    if "checksum" in stored and stored["checksum"] != _checksum(stored):
        raise DataError(f"{name} is damaged. If you edited it, remove its checksum. Else: {REMEDY}")
    if stored.get("format_version", 1) == 1:
        fields["options"] = dict(_OF_FORMAT_1)
    return Mark(**fields)


def checked_settings(given: OptionMap) -> JsonObject:
    """Check a store's settings, and convert them to plain JSON data."""
    reject_unknown(given, SETTINGS, "a store")
    options = Options(**given)
    for name in given.keys() & TRAITS.keys():
        if given[name] is not None or name != "block_scale":
            checked_trait(name, given[name], 1)
    plain = {name: getattr(options, name) for name in given}
    settings: JsonObject = json.loads(json.dumps(plain, default=_listed))
    return settings


def all_settings(given: OptionMap) -> JsonObject:
    """Check a store's settings and spell out the defaults, so that it does not depend on them."""
    return checked_settings({**{name: getattr(Options, name) for name in SETTINGS}, **given})


def _listed(value: Unchecked) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr) * 2  # two entries alone would be a range
    return np.asarray(value).tolist()
