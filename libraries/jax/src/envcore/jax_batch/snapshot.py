"""The state of some envs of a JAX task at one moment, in memory or in a file."""

import contextlib
import functools
import hashlib
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np

from envcore.errors import DataError, OptionError
from envcore.jax_batch.batch import JaxBatch
from envcore.jax_batch.dynamics import BatchState
from envcore.jax_batch.program import Carry
from envcore.jax_batch.randomizers import named_leaves
from envcore.jax_batch.task import SUCCESS, JaxTask
from envcore.toolkit.aliases import JsonObject, NumpyArray, Unchecked
from envcore.toolkit.archive import ArraySnapshot, load_archive, require_version
from envcore.toolkit.atomic import PathLike

FORMAT = "a snapshot of a JAX env"
FORMAT_VERSION = 1
# Parts of the names of a model's arrays that only draw it, or that follow from its others.
_NOT_COMPARED = (
    *("light_", "mat_", "tex_", "cam_", "rgba", "matid", "stat.", "_impl", "_sizes", "mesh_"),
    *("invweight", "M0", "acc0", "length0", "rbound", "aabb", "subtreemass", "meaninertia"),
)


@dataclass(frozen=True, eq=False)
class Snapshot(ArraySnapshot):
    """What `get_state` returns. `snapshot[i]` is env i's alone.

    `settings` name the task, its engine and its model; each array has a row per env.
    """

    kind = FORMAT
    version: int = FORMAT_VERSION

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a file that `save` wrote, in this release or an earlier one."""
        settings, arrays = load_archive(path, FORMAT, FORMAT_VERSION)
        lengths = {array.shape[:1] for array in arrays.values()}
        has_rows = "steps" in arrays and len(lengths) == 1 and lengths != {()}
        if not (
            has_rows and isinstance(settings, dict) and isinstance(settings.get("model"), dict)
        ):
            raise DataError(f"{path} lacks its settings, or a row per env. Save it again.")
        return cls(settings, arrays)


def take_snapshot(batch: JaxBatch) -> Snapshot:
    """Copy a batch's state to the host."""
    carry = _per_env(batch.carry)
    named = zip(_names(batch, carry), jax.tree.leaves(carry), strict=True)
    arrays = {name: _to_host(leaf) for name, leaf in named if leaf.size}
    return Snapshot(dict(_settings(batch.task)), arrays)


def restore_snapshot(batch: JaxBatch, snapshot: Unchecked) -> None:
    """Continue a batch from a snapshot. One that does not fit is refused, and nothing changes."""
    _require_same_task(batch, snapshot)
    shapes = _per_env(batch.carry_shapes)
    names, rows = _names(batch, shapes), np.arange(batch.num_envs) % len(snapshot)
    for name in {
        name for name in snapshot.arrays.keys() ^ set(names) if name.startswith("params.")
    }:
        raise DataError(
            f"Only one of the snapshot and this env randomises {name.removeprefix('params.')}. "
            "Make the env with the same options."
        )
    leaves = [
        _checked_rows(_stored(batch, snapshot, name), name, shape, rows)
        for name, shape in zip(names, jax.tree.leaves(shapes), strict=True)
    ]
    batch.restore(jax.tree.unflatten(jax.tree.structure(shapes), leaves))


def _per_env(carry: Carry) -> Carry:
    """Leave out what is no env's own state: Warp's scratch space, and the last call's poses."""
    worlds, spares = (state._replace(shared={}) for state in (carry.worlds, carry.spares))
    return carry._replace(worlds=worlds, spares=spares, last_pose={})


def _names(batch: JaxBatch, carry: Carry) -> list[str]:
    """Name each array of a carry, such as `state.data.qpos`, in the order of its leaves."""

    def below(prefix: str, tree: object) -> Any:
        def name(path: Any, _: object) -> str:
            return prefix + "".join(f".{jax.tree_util.keystr((key,), simple=True)}" for key in path)

        return jax.tree.map_with_path(name, tree)

    def of_state(prefix: str, state: BatchState) -> BatchState:
        physics, info = (
            {index: f"{prefix}.{batch.leaf_names[index]}" for index in group}
            for group in (state.physics, state.info)
        )
        return BatchState(physics, info, {}, below(f"{prefix}_shown", state.outputs))  # type: ignore[arg-type]

    named = {field: below(field, getattr(carry, field)) for field in carry._fields}
    named |= {"worlds": of_state("state", carry.worlds), "spares": of_state("spare", carry.spares)}
    return jax.tree.leaves(Carry(**named))


def _is_key(leaf: Any) -> bool:
    return bool(jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key))


def _to_host(leaf: jax.Array) -> NumpyArray:
    return np.array(jax.random.key_data(leaf) if _is_key(leaf) else leaf)


def _stored(batch: JaxBatch, snapshot: Snapshot, name: str) -> NumpyArray | None:
    """Find an array. One of metrics gets a column for success, if the task had none then."""
    found, columns = snapshot.arrays.get(name), batch.carry_shapes.worlds.outputs.metrics.shape[1]
    if found is None or not name.endswith("_shown.metrics") or SUCCESS not in batch.metric_names:
        return found
    is_short = found.shape[1:] == (columns - 1,)
    return np.insert(found, batch.metric_names.index(SUCCESS), 0, axis=1) if is_short else found


def _checked_rows(found: NumpyArray | None, name: str, shape: Any, rows: NumpyArray) -> Any:
    if not shape.size:
        return np.zeros(shape.shape, shape.dtype)
    wanted = jax.eval_shape(jax.random.key_data, shape) if _is_key(shape) else shape
    if found is None or (found.shape[1:], found.dtype) != (wanted.shape[1:], wanted.dtype):
        has = "lacks it" if found is None else f"has {found.dtype} of shape {found.shape[1:]}"
        raise DataError(
            f"This env needs {name} as {wanted.dtype} of shape {wanted.shape[1:]}, but the "
            f"snapshot {has}. Make the env with the same options."
        )
    if _is_key(shape):
        return jax.random.wrap_key_data(jax.numpy.asarray(found[rows]))
    return found[rows]


@functools.lru_cache(maxsize=16)
def _settings(task: JaxTask) -> JsonObject:
    source = task.source
    return {
        "task": task.name,
        "engine": source and source.engine,
        "seconds per step": float(f"{task.seconds_per_step:.6g}"),
        "model": _digests(source and source.model),
    }


def _digests(model: object) -> dict[str, str]:
    return {
        name: hashlib.sha256(np.asarray(leaf, np.float32).tobytes()).hexdigest()[:12]
        for name, leaf in named_leaves(model).items()
        if np.size(leaf) and not any(part in name for part in _NOT_COMPARED)
    }


@functools.lru_cache(maxsize=16)
def _digests_of_twin(task: JaxTask) -> dict[str, str]:
    if task.source and task.source.load_twin:
        with contextlib.suppress(OptionError):  # it has none
            return _digests(task.source.load_twin())
    digests: dict[str, str] = _settings(task)["model"]
    return digests


def _differing(ours: dict[str, str], theirs: dict[str, str]) -> list[str]:
    """Name the arrays in which two models differ. Another version of MuJoCo may lack some."""
    return [name for name, digest in ours.items() if theirs.get(name, digest) != digest]


def _require_same_task(batch: JaxBatch, snapshot: Unchecked) -> None:
    if not isinstance(snapshot, Snapshot):
        raise DataError(f"set_state takes what this env's get_state returns, not {type(snapshot)}.")
    require_version(snapshot.version, FORMAT_VERSION, "The snapshot")
    ours, theirs = _settings(batch.task), snapshot.settings
    for name in (name for name in ours if name != "model" and ours[name] != theirs.get(name)):
        options = "the same options"
        if name == "engine" and batch.task.source:
            options = f'{batch.task.source.engine_option}="{theirs.get(name)}"'
        raise DataError(
            f"The snapshot's {name} is {theirs.get(name)!r}, but this env's is {ours[name]!r}. "
            f"Make the env with {options}."
        )
    unlike = _differing(ours["model"], theirs["model"])
    if unlike and (unlike_twin := _differing(_digests_of_twin(batch.task), theirs["model"])):
        raise DataError(
            f"The snapshot is of a model with another {min(unlike, unlike_twin, key=len)[0]}. Make "
            "the env with the same options."
        )
    if len(snapshot) not in (1, batch.num_envs):
        raise DataError(
            f"The snapshot holds {len(snapshot)} envs, but there are {batch.num_envs} here. Pick "
            "one with snapshot[i]."
        )
