"""Scenes as a snapshot holds them: checked on the way in, and brought up from older formats."""

from collections.abc import Mapping

import numpy as np

from envcore import DataError
from envcore_pusht.engines.columns import checked_column, from_columns, to_columns
from envcore_pusht.engines.scene import GEOMETRY, MOST_CONTACTS, SCENE, fit_geometry
from envcore_pusht.simulation.snapshot import Snapshot
from envcore_pusht.simulation.traits import Traits
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.family import TRAITS, is_within_limits
from envcore_pusht.task.options import Options

_DERIVED = [field[0] for field in GEOMETRY]


def scene_columns(scenes: Array) -> dict[str, Array]:
    """Copy scenes into a snapshot's arrays, without the fields that can be recomputed."""
    return to_columns(scenes, "scene", _DERIVED)


def checked_scenes(arrays: Mapping[str, Array], options: Options) -> Array:
    """Rebuild scenes from a snapshot's arrays, refusing values that are out of range."""
    scenes = from_columns(arrays, "scene", SCENE, _DERIVED)
    ticks, counts = scenes["ticks"].astype(np.int64), scenes["tick_count"]
    is_drawn = np.arange(MOST_CONTACTS) < counts[:, None]
    sound = {
        **{name: is_within_limits(name, scenes[name]) for name in TRAITS},
        **{
            name: ((scenes[name] >= 0) & (scenes[name] <= 1)).all()
            for name in ("coverage", "max_coverage")
        },
        "tick_count": ((counts >= 0) & (counts <= MOST_CONTACTS)).all(),
        "ticks": (np.abs(ticks[..., 2:] - ticks[..., :2])[is_drawn] <= 2 * world.ARENA).all(),
    }
    for name in (name for name, is_sound in sound.items() if not is_sound):
        raise DataError(f"The snapshot's scene.{name} is out of range. Take it again.")
    fit_geometry(scenes, np.arange(len(scenes)), options.block_cog)
    return scenes


def current_arrays(snapshot: Snapshot) -> Mapping[str, Array]:
    """Return a snapshot's arrays in today's format.

    Format 1 knew only the default T, and its tables had room for two parts.
    """
    if snapshot.version > 1:
        return snapshot.arrays
    old, scenes = snapshot.arrays, np.zeros(len(snapshot), SCENE)
    Traits(Options(), scenes)
    scenes["legacy"] = snapshot.settings.get("legacy", False)
    arrays = {**scene_columns(scenes), **old}
    arrays["scene.goal_pose"] = checked_column(old, "scene.goal", (None, 3))
    arrays["scene.variation_key"] = checked_column(old, "scene.start_stream", (None, 4))[:, 0]
    return arrays | (
        _replay_of_format_1(old) if "replay.start" in old else _bodies_of_format_1(old)
    )


def _replay_of_format_1(old: Mapping[str, Array]) -> dict[str, Array]:
    starts, targets = (
        checked_column(old, "replay.start", (None, 5)),
        checked_column(old, "replay.targets", (None, None, 2)),
    )
    gains = np.broadcast_to((world.STIFFNESS, world.AGENT_DAMPING), targets.shape)
    return {
        "replay.start": np.pad(starts, ((0, 0), (0, 2))),
        "replay.steps": np.dstack([targets, gains]),
    }


def _bodies_of_format_1(old: Mapping[str, Array]) -> dict[str, Array]:
    def column(name: str, *row: int) -> Array:
        return checked_column(old, f"body.{name}", (None, *row))

    def renumbered(shapes: Array) -> Array:
        return np.asarray(shapes + (shapes >= 2))  # the agent and the walls follow a third part

    rows = {
        "corners": (2, 4, 2),
        "boxes": (3, 4),
        "padded_boxes": (3, 4),
        "partner_count": (3,),
        "partners": (3, 5),
    }
    rows |= {
        "search_hints": (2, 5),
        "touched_at": (2, 5),
        "impulses": (2, 5, 2),
        "features": (2, 5, 2),
    }
    new = {
        f"body.{name}": np.insert(column(name, *row), 2, 0, axis=1) for name, row in rows.items()
    }
    boxes, order = (
        column("boxes", 3, 4)[:, :2],
        np.pad(renumbered(column("order", 3)), ((0, 0), (0, 1))),
    )
    return new | {
        "body.partners": renumbered(new["body.partners"]),
        "body.order": order,
        "body.depths": np.tile(np.arange(4), (len(order), 1)),
        "body.extent": np.hstack([boxes[..., :2].min(axis=1), boxes[..., 2:].max(axis=1)]),
        "scene.tick_count": column("tick_count"),
        "scene.ticks": np.pad(column("ticks", 10, 4), ((0, 0), (0, MOST_CONTACTS - 10), (0, 0))),
    }
