"""Loads upstream's tasks, without letting them download anything."""

import contextlib
import dataclasses
import functools
import math
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import jax
import mujoco
from mujoco_playground import registry
from mujoco_playground._src import mjx_env

from envcore import OptionError
from envcore.errors import summarize
from envcore.jax_batch import Device, JaxTask, accept_old_clip_names
from envcore.options import Frozen, freeze
from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.mujoco_drawing.painter import MujocoPainter
from envcore.toolkit.mujoco_log import no_log_file
from envcore_playground import randomizing, stand_ins
from envcore_playground.c_engine.bridge import OnCEngine
from envcore_playground.c_engine.constants import with_constants
from envcore_playground.c_engine.host import available_threads
from envcore_playground.menagerie import assets_for
from envcore_playground.patching import LOCK, patched
from envcore_playground.settings import TaskOptions, overrides_for, randomizer_of, scale_contacts
from envcore_playground.tasks import TASKS
from envcore_playground.upstream_types import UpstreamEnv


class Loaded(NamedTuple):
    """Upstream's env, the same as a `JaxTask`, and how many actions its episodes have."""

    env: UpstreamEnv
    task: JaxTask
    episode_steps: int


def load(name: str, options: TaskOptions, device: Device, num_envs: int | None = None) -> Loaded:
    """Load a task. `num_envs` sizes Warp's buffers.

    Equal settings get the same objects, and so share their compiled code.
    """
    overrides = overrides_for(name, options, device.platform)
    randomizes = options.use_domain_randomization and randomizer_of(name) is not None
    threads = (options.num_threads or available_threads()) if options.impl == "mujoco" else None
    worlds = num_envs if overrides.get("impl") == "warp" else None
    return _load(name, freeze(overrides), randomizes, assets_for(name), device, threads, worlds)


@functools.lru_cache(maxsize=16)
def _load(
    name: str,
    overrides: Frozen,
    randomizes: bool,
    assets: Path | None,
    device: Device,
    c_threads: int | None,
    warp_worlds: int | None,
) -> Loaded:
    with jax.default_device(device):
        env = load_upstream(name, overrides.value, assets)
    if warp_worlds:
        scale_contacts(name, env._config, warp_worlds, keep=overrides.value)
    if name in ("LeapCubeReorient", "PandaRobotiqPushCube"):
        accept_old_clip_names(type(env).__module__)
    task = _as_task(name, env, is_skeleton=TASKS[name].robot is not None and assets is None)
    if randomizes:
        draw = functools.partial(randomizing.random_fields, name, env, env.mjx_model)
        task = dataclasses.replace(
            task,
            randomize=(lambda keys: with_constants(env.mj_model, draw(keys)))
            if c_threads
            else draw,
            use_params=functools.partial(randomizing.using_fields, env),
        )
    if c_threads:
        with jax.default_device(device):
            varied = jax.eval_shape(task.randomize, jax.random.PRNGKey(0)[None])
            engine = OnCEngine(env, sorted(varied), c_threads)
        task = dataclasses.replace(
            task,
            reset=engine.reset,
            step=engine.step,
            release=engine.release,
            unroll_random=True,
            compile_note="It takes up to half a minute.",
        )
    elif device.platform == "cpu":
        note = f'{task.compile_note} With impl="mujoco" it is far quicker, and robots run faster.'
        task = dataclasses.replace(task, compile_note=note)
    return Loaded(env, task, math.ceil(env._config.episode_length / task.action_repeat))


def _as_task(name: str, env: UpstreamEnv, is_skeleton: bool) -> JaxTask:
    painter = stand_ins.skeleton_painter if is_skeleton else MujocoPainter
    skeleton_warning = (
        f"{name} has stand-in meshes, so a policy would see a skeleton, not the robot. For its "
        "real look, run: envcore-playground fetch-assets"
    )
    return JaxTask(
        name=name,
        reset=env.reset,
        step=env.step,
        action_size=env.action_size,
        seconds_per_step=env.dt * env._config.action_repeat,
        action_repeat=env._config.action_repeat,
        clip_actions=True,
        ends_early=TASKS[name].robot is not None,
        pose=lambda state: {
            key: getattr(state.data, key) for key in ("qpos", "mocap_pos", "mocap_quat")
        },
        make_painter=functools.partial(painter, env.mj_model),
        make_fast_painter=functools.partial(painter, env.mj_model, fast=True),
        picture_warning=skeleton_warning if is_skeleton else None,
    )


def load_upstream(
    name: str, overrides: OptionDict, assets: Path | None, mesh_size: float = stand_ins.SIZE
) -> UpstreamEnv:
    """Build upstream's env, with meshes from `assets`, or else with stand-ins."""
    with LOCK, tempfile.TemporaryDirectory() as empty, contextlib.ExitStack() as stack:
        update_assets = mjx_env.update_assets

        def update_and_fill(found: dict[str, bytes], *arguments: Any, **keywords: Any) -> None:
            update_assets(found, *arguments, **keywords)
            stand_ins.add_missing_meshes(found, mesh_size)

        folder = type(mjx_env.MENAGERIE_PATH)(assets or empty)  # it exists, so nothing is cloned
        stack.enter_context(patched(mjx_env, "MENAGERIE_PATH", folder))
        if assets is None and TASKS[name].robot:
            stack.enter_context(patched(mjx_env, "update_assets", update_and_fill))
        # Reacher compares versions as text, and so takes MuJoCo 3.17 for older than 3.3.
        stack.enter_context(patched(mujoco.MjSpec, "find_body", mujoco.MjSpec.body))
        stack.enter_context(no_log_file())
        try:
            return registry.load(name, config_overrides=overrides)
        except (TypeError, ValueError, KeyError) as error:
            place = f" from {assets}" if assets else ""
            raise OptionError(
                f"Playground cannot load {name}{place} with {overrides}: {summarize(error)}"
            ) from error
