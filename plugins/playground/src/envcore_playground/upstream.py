"""Loads a task, stock or a user's own, as the pure functions that the JAX batch runs."""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp

from envcore.jax_batch import Device, JaxTask, Source, State, accept_old_clip_names, check_contract
from envcore.options import Frozen, freeze
from envcore.toolkit.aliases import Unchecked
from envcore.toolkit.mujoco_drawing.painter import MujocoPainter
from envcore_playground import randomizing, stand_ins
from envcore_playground.building import Built, build
from envcore_playground.c_engine.bridge import OnCEngine
from envcore_playground.c_engine.host import available_threads
from envcore_playground.definitions import (
    Randomizer,
    TaskDefinition,
    define,
    find_randomizer,
    flatten,
)
from envcore_playground.joystick import HeldJoystick
from envcore_playground.menagerie import needs_files
from envcore_playground.physics.edits import read_edits
from envcore_playground.physics.effects import require_effects
from envcore_playground.physics.fields import stored_in
from envcore_playground.physics.obeying import require_obeyed
from envcore_playground.physics.rebuilding import rebuilt
from envcore_playground.settings import (
    TaskOptions,
    overrides_for,
    require_overrides_to_hold,
    scale_contacts,
)
from envcore_playground.task_models import using_model, with_mjx_edits
from envcore_playground.tasks import DEFAULT_STEPS, TASKS
from envcore_playground.upstream_types import UpstreamEnv

_OLD_CLIP_NAMES = ("LeapCubeReorient", "PandaRobotiqPushCube")


class Loaded(NamedTuple):
    """Upstream's env, the same as a `JaxTask`, and how many actions its episodes have."""

    env: UpstreamEnv
    task: JaxTask
    episode_steps: int


class _Request(NamedTuple):
    """All that decides what is loaded. `c_threads` is `None` unless it is for the C engine."""

    definition: TaskDefinition
    overrides: Frozen
    physics: Frozen
    randomizer: Randomizer | None
    assets: Path | None
    device: Device
    c_threads: int | None
    warp_worlds: int | None


def load(
    task: Unchecked, options: TaskOptions, device: Device, num_envs: int | None = None
) -> Loaded:
    """Load a task, which is given as the option `task` is. `num_envs` sizes Warp's buffers.

    Equal settings get the same objects, and so share their compiled code, unless a user's own code
    or files are among them: those may have changed.
    """
    definition = define(task)
    overrides = overrides_for(definition, options, device.platform)
    if options.randomizer is not None:
        randomizer: Randomizer | None = find_randomizer(options.randomizer)
    else:
        randomizer = definition.randomizer if options.use_domain_randomization else None
    request = _Request(
        definition,
        freeze(overrides),
        freeze({"values": options.model or {}, "scales": options.model_scale or {}}),
        randomizer,
        definition.assets(),
        device,
        (options.num_threads or available_threads()) if options.impl == "mujoco" else None,
        num_envs if overrides.get("impl") == "warp" else None,
    )
    is_fixed = definition.is_fixed and options.randomizer is None
    with jax.default_device(device):
        loaded = (_load_once if is_fixed else _load)(request)
    if not definition.has_stock_code:
        require_overrides_to_hold(definition.name, options, loaded.env._config)
    return loaded


def _load(request: _Request) -> Loaded:
    definition = request.definition
    env, has_stand_ins = _built(request)
    if request.warp_worlds and definition.stock_names:
        keep = request.overrides.value
        scale_contacts(definition.stock_names[0], env._config, request.warp_worlds, keep)
    for name in set(definition.stock_names).intersection(_OLD_CLIP_NAMES):
        accept_old_clip_names(define(name).task_class.__module__)
    task, joystick = _as_task(definition, env, has_stand_ins), HeldJoystick(env)
    if joystick.can_hold or not definition.has_stock_code:
        task = dataclasses.replace(task, reset=joystick.reset, step=joystick.step)
    if request.c_threads:
        task = _on_c_engine(definition, env, task, request.c_threads)
    elif request.device.platform == "cpu":
        note = f'{task.compile_note} With impl="mujoco" it is far quicker, and robots run faster.'
        task = dataclasses.replace(task, compile_note=note)
    if not (request.c_threads or definition.has_stock_code):
        check_contract(task, env.mj_model.nu)
    if joystick.can_hold:
        task = dataclasses.replace(task, joystick=joystick)
    assert task.source
    check = functools.partial(require_obeyed, env.mjx_model, task.source.engine)
    task = dataclasses.replace(task, check_params=check)
    if request.randomizer:
        task = randomizing.randomized(task, env, request.randomizer)
    length = env._config.get("episode_length", DEFAULT_STEPS)
    return Loaded(env, task, math.ceil(length / task.action_repeat))


_load_once = functools.lru_cache(maxsize=16)(_load)


def _built(request: _Request) -> Built:
    """Construct the task, prove any stand-ins harmless, and apply `model` and `model_scale`."""
    definition, physics = request.definition, request.physics.value
    construct = functools.partial(build, definition.recipe, request.overrides.value, request.assets)
    env, has_stand_ins = construct()
    if has_stand_ins and not (definition.is_fixed and definition.name in TASKS):
        both = (env, construct(3 * stand_ins.SIZE).env)
        small, large = (with_mjx_edits(one.mj_model, one.mjx_model) for one in both)
        if cause := stand_ins.physics_that_differs(small, large):
            raise needs_files(
                f"{definition.name} cannot use stand-ins, as {cause}. It needs meshes"
            )
    if not any(physics.values()):
        return Built(env, has_stand_ins)
    model = with_mjx_edits(env.mj_model, env.mjx_model)
    edits = read_edits(model, **physics)
    require_effects(model, edits)
    edited = rebuilt(lambda: construct().env, model, edits, bool(request.c_threads))
    if request.randomizer:
        changed = [real for edit in edits for real in stored_in(edit.field)]
        randomizing.refuse_overwritten(edited, env.mjx_model, request.randomizer, changed)
    return Built(edited, has_stand_ins)


def _on_c_engine(
    definition: TaskDefinition, env: UpstreamEnv, task: JaxTask, num_threads: int
) -> JaxTask:
    engines, on_mjx = [engine := OnCEngine(env, task, num_threads)], task

    @functools.cache
    def with_all_fields() -> tuple[Callable[..., State], Callable[..., State]]:
        engines.append(whole := OnCEngine(env, on_mjx, num_threads))
        return whole.reset, whole.step

    def release() -> None:
        for one in engines:
            one.release()

    assert task.source
    task = dataclasses.replace(
        task,
        reset=engine.reset,
        step=engine.step,
        release=release,
        source=dataclasses.replace(task.source, engine="mujoco", whole=with_all_fields),
        unroll_random=True,
        compile_note="It takes some seconds.",
    )
    if definition.has_stock_code:
        action = jnp.zeros(task.action_size)
        jax.eval_shape(lambda key: task.step(task.reset(key), action), jax.random.PRNGKey(0))
    else:
        check_contract(task, env.mj_model.nu)
    engine.drop_unused_fields()
    return task


def _as_task(definition: TaskDefinition, env: UpstreamEnv, has_stand_ins: bool) -> JaxTask:
    name, repeat = definition.name, env._config.get("action_repeat", 1)
    painter = stand_ins.skeleton_painter if has_stand_ins else MujocoPainter
    skeleton_warning = (
        f"{name} has stand-in meshes, so a policy would see a skeleton, not the robot. For its "
        "real look, run: envcore-playground fetch-assets"
    )
    in_control_suite = definition.has_stock_code and not TASKS[definition.stock_names[0]].robot
    posed = stand_ins.POSE if env.mj_model.nmocap else ("qpos",)  # empty arrays slow each step
    return JaxTask(
        name=name,
        reset=env.reset,
        step=env.step,
        action_size=env.action_size,
        seconds_per_step=env.dt * repeat,
        action_repeat=repeat,
        is_told_steps=True,
        ends_early=not in_control_suite,
        pose=lambda state: {key: getattr(state.data, key) for key in posed},
        make_painter=functools.partial(painter, env.mj_model),
        make_fast_painter=functools.partial(painter, env.mj_model, fast=True),
        picture_warning=skeleton_warning if has_stand_ins else None,
        source=Source(
            env,
            env.mjx_model.impl.value,
            "_mjx_model",
            env.mjx_model,
            functools.partial(using_model, env),
            attributes={"render": functools.partial(stand_ins.film, env.mj_model)}
            if has_stand_ins
            else {},
            config=dict(flatten(env._config)),
        ),
    )
