"""Loads upstream's tasks, without letting them download anything."""

import contextlib
import dataclasses
import functools
import math
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import mujoco
from mujoco_playground import registry
from mujoco_playground._src import mjx_env

from envcore import OptionError
from envcore.errors import summarize
from envcore.jax_batch import JaxTask, accept_old_clip_names
from envcore.options import Frozen, freeze
from envcore.toolkit.mujoco_drawing.painter import MujocoPainter
from envcore_playground import stand_ins
from envcore_playground.menagerie import assets_for
from envcore_playground.settings import TaskOptions, overrides_for, randomizer_of
from envcore_playground.tasks import TASKS

_LOADING = threading.Lock()
_MODEL_STREAM = 2**31 - 1  # folded into an env's key, apart from the keys of its starts


class Loaded(NamedTuple):
    env: Any
    task: JaxTask
    episode_steps: int


def load(name: str, options: TaskOptions, device: Any) -> Loaded:
    """Equal settings share one result, and so its compiled code."""
    overrides = freeze(overrides_for(name, options, device.platform))
    randomizes = options.use_domain_randomization and randomizer_of(name) is not None
    return _load(name, overrides, randomizes, assets_for(name), device)


@functools.lru_cache(maxsize=16)
def _load(
    name: str, overrides: Frozen, randomizes: bool, assets: Path | None, device: Any
) -> Loaded:
    with jax.default_device(device):
        env = load_upstream(name, overrides.value, assets)
    if name in ("LeapCubeReorient", "PandaRobotiqPushCube"):
        accept_old_clip_names(type(env).__module__)
    repeat = env._config.action_repeat
    is_skeleton = TASKS[name].robot is not None and assets is None
    task = JaxTask(
        name=name,
        reset=env.reset,
        step=env.step,
        action_size=env.action_size,
        seconds_per_step=env.dt * repeat,
        action_repeat=repeat,
        clip_actions=True,
        ends_early=TASKS[name].robot is not None,
        pose=lambda state: {
            key: getattr(state.data, key) for key in ("qpos", "mocap_pos", "mocap_quat")
        },
        make_painter=functools.partial(
            stand_ins.skeleton_painter if is_skeleton else MujocoPainter, env.mj_model
        ),
    )
    if randomizes:
        task = dataclasses.replace(
            task,
            randomize=functools.partial(_random_fields, randomizer_of(name), env.mjx_model),
            use_params=functools.partial(_using_fields, env),
        )
    return Loaded(env, task, math.ceil(env._config.episode_length / repeat))


def load_upstream(
    name: str, overrides: dict[str, Any], assets: Path | None, mesh_size: float = stand_ins.SIZE
) -> Any:
    """Upstream reads its mesh folder from a module global, which is ours only while it loads."""
    with _LOADING, tempfile.TemporaryDirectory() as empty, _old_name_of_body():
        folder, update_assets = mjx_env.MENAGERIE_PATH, mjx_env.update_assets

        def update_and_fill(found: dict[str, bytes], *arguments: Any, **keywords: Any) -> None:
            update_assets(found, *arguments, **keywords)
            stand_ins.add_missing_meshes(found, mesh_size)

        mjx_env.MENAGERIE_PATH = type(folder)(assets or empty)  # it exists, so nothing is cloned
        if assets is None and TASKS[name].robot:
            mjx_env.update_assets = update_and_fill
        try:
            return registry.load(name, config_overrides=overrides)
        except (TypeError, ValueError, KeyError) as error:
            place = f" from {assets}" if assets else ""
            raise OptionError(
                f"Playground cannot load {name}{place} with {overrides}: {summarize(error)}"
            ) from error
        finally:
            mjx_env.MENAGERIE_PATH, mjx_env.update_assets = folder, update_assets


@contextlib.contextmanager
def _old_name_of_body() -> Iterator[None]:
    """Upstream's Reacher compares versions as text, and so takes MuJoCo 3.17 for older than 3.3."""
    mujoco.MjSpec.find_body = mujoco.MjSpec.body
    try:
        yield
    finally:
        del mujoco.MjSpec.find_body


def _random_fields(randomizer: Any, model: Any, keys: Any) -> dict[str, Any]:
    """The fields of the model that differ between envs."""
    models, _ = randomizer(model, jax.vmap(jax.random.fold_in, (0, None))(keys, _MODEL_STREAM))
    fields = {field.name: getattr(models, field.name) for field in dataclasses.fields(model)}
    return {
        name: values
        for name, values in fields.items()
        if isinstance(values, jax.Array) and values.ndim > getattr(model, name).ndim
    }


@contextlib.contextmanager
def _using_fields(env: Any, fields: dict[str, Any]) -> Iterator[None]:
    with _LOADING:
        model = env._mjx_model
        env._mjx_model = model.replace(**fields)
        try:
            yield
        finally:
            env._mjx_model = model
