"""The fields of CaRL's config: where a user's come from, and those of the published models."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from envcore import DataError, OptionError
from envcore.toolkit.aliases import Info, OptionDict, Unchecked
from envcore.toolkit.atomic import user_path

_LARGEST_FILE = 2**20

# Where CaRL's train_roach.sh departs from the defaults, in what the simulator reads.
ROACH_MODEL = {
    "penalize_yellow_light": False,
    "use_history": True,
    "use_value_measurements": False,
}
# Where CaRL's train_carl_py.sh departs from the defaults, in what the simulator reads.
CARL_MODEL = {
    "obs_num_channels": 10,
    "bev_semantics_height": 256,
    "bev_semantics_width": 256,
    "num_value_measurements": 10,
    "use_new_bev_obs": True,
    "map_folder": "maps_2ppm_cv",
    "pixels_per_meter": 2.0,
    "pixels_ev_to_bottom": 100,
    "route_width": 6,
    "num_route_points_rendered": 150,
    "condition_outside_junction": False,
    "render_green_tl": True,
    "render_shoulder": False,
    "render_speed_lines": True,
    "render_yellow_time": True,
    "use_shoulder_channel": True,
    "use_value_measurements": True,
    "reward_type": "simple_reward",
    "min_thresh_lat_dist": 2.0,
    "off_road_term_perc": 0.95,
    "penalize_yellow_light": False,
    "speeding_infraction": True,
    "terminal_hint": 1.0,
    "use_comfort_infraction": True,
    "use_exploration_suggest": False,
    "use_leave_route_done": False,
    "use_new_stop_sign_detector": True,
    "use_off_road_term": True,
    "use_outside_route_lanes": True,
    "use_perc_progress": True,
    "use_rl_termination_hint": True,
    "use_termination_hint": True,
    "use_ttc": True,
}


def fields_of(given: Unchecked) -> OptionDict:
    """Read a user's config as a dict. A file's jsonpickle values are never decoded into objects."""
    if isinstance(given, str | os.PathLike):
        given = _read(user_path(given))
    if not isinstance(given, Mapping):
        return dict(getattr(given, "__dict__", {}))
    fields = given.get("py/state", given)
    if not (isinstance(fields, Mapping) and all(isinstance(name, str) for name in fields)):
        raise OptionError("The keys of config must be the names of CaRL's fields.")
    found = {name: value for name, value in fields.items() if not name.startswith("py/")}
    return {**found.pop("others", {}), **found}  # as `dataclasses.asdict` nests ours


def _read(path: Path) -> Info:
    remedy = "Give the config.json that CaRL saves beside a model."
    try:
        if not path.is_file() or path.stat().st_size > _LARGEST_FILE:
            raise ValueError("it is not a file of at most 1 MiB")
        fields = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise DataError(f"Cannot read the config {path}: {error}. {remedy}") from error
    if not (isinstance(fields, dict) and fields):
        raise DataError(f"{path} holds no fields. {remedy}")
    return fields
