"""Loads a task, stock or a user's own, as the pure functions that the JAX batch runs."""

import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp

from envcore import OptionError
from envcore.batching import usable_cores
from envcore.jax_batch import (
    Device,
    HostCalls,
    JaxTask,
    Source,
    State,
    accept_old_clip_names,
    check_contract,
)
from envcore.options import Frozen, freeze
from envcore.toolkit.aliases import Unchecked
from envcore.toolkit.mujoco_drawing.tracing.warp_scope import use_our_kernel_cache
from envcore.toolkit.trees import flatten
from envcore_playground import randomizing
from envcore_playground.building import Built, build
from envcore_playground.c_engine.bridge import OnCEngine
from envcore_playground.c_engine.choosing import Use, use_under
from envcore_playground.definitions import Randomizer, TaskDefinition, define, find_randomizer
from envcore_playground.joystick import HeldJoystick
from envcore_playground.looks import pure_attributes, scenery_of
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
from envcore_playground.success import reporting_success
from envcore_playground.task_models import using_model, with_mjx_edits
from envcore_playground.tasks import DEFAULT_STEPS, TASKS
from envcore_playground.upstream_types import UpstreamEnv
from envcore_playground.vision.bridge import seeing

_POSE = ("qpos", "mocap_pos", "mocap_quat")  # the fields of a state that a picture shows
_OLD_CLIP_NAMES = ("LeapCubeReorient", "PandaRobotiqPushCube")


class Loaded(NamedTuple):
    """Upstream's env, the same as a `JaxTask`, and how many actions its episodes have."""

    env: UpstreamEnv
    task: JaxTask
    episode_steps: int


class _Request(NamedTuple):
    """All that decides what is loaded."""

    definition: TaskDefinition
    overrides: Frozen
    physics: Frozen
    randomizer: Randomizer | None
    assets: Path | None
    device: Device
    c_engine: Use
    num_threads: int | None
    warp_worlds: int | None


def load(
    task: Unchecked, options: TaskOptions, device: Device, num_envs: int | None = None
) -> Loaded:
    """Load a task, which is given as the option `task` is. `num_envs` sizes Warp's buffers.

    Equal settings get the same objects, and so share their compiled code, unless a user's own code
    or files are among them: those may have changed.
    """
    use_our_kernel_cache()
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
        use_under(options, device),
        options.num_threads,
        num_envs if overrides.get("impl") == "warp" else None,
    )
    is_fixed = definition.is_fixed and options.randomizer is None
    with jax.default_device(device):
        loaded = (_load_once if is_fixed else _load)(request)
    if overrides.get("vision") or not definition.has_stock_code:
        require_overrides_to_hold(definition.name, options, loaded.env._config)
    if options.num_threads and not loaded.task.host_calls:
        raise OptionError(
            f'num_threads is for impl="mujoco", and {definition.name} does not run on that. JAX '
            "sizes its own pool."
        )
    return loaded


def _load(request: _Request) -> Loaded:
    built = _built(request, _may_stand_in(request))
    if not request.c_engine.is_for(built.env.mj_model):
        return _assembled(request, built, on_c_engine=False)
    try:
        return _assembled(request, built, on_c_engine=True)
    except OptionError as refusal:
        if request.c_engine is Use.ALWAYS:
            raise
        note = f"It runs on MJX, which can take minutes. {refusal}"
    loaded = _load(request._replace(c_engine=Use.NEVER))  # a fault of the task's own shows again
    return loaded._replace(task=dataclasses.replace(loaded.task, compile_note=note))


_load_once = functools.lru_cache(maxsize=16)(_load)


def _may_stand_in(request: _Request) -> bool:
    """Tell whether only upstream's code runs, which is known to read nothing of a seen mesh."""
    is_upstreams = request.randomizer is None or randomizing.is_upstreams(request.randomizer)
    return request.definition.is_stock and is_upstreams


def _built(request: _Request, may_stand_in: bool) -> Built:
    """Construct the task, and apply `model` and `model_scale`."""
    definition, physics = request.definition, request.physics.value
    arguments = (definition.recipe, request.overrides.value, request.assets, may_stand_in)
    plain = build(*arguments)
    if not any(physics.values()):
        return plain
    model = with_mjx_edits(plain.env.mj_model, plain.env.mjx_model)
    edits = read_edits(model, **physics)
    require_effects(model, edits)
    edited = rebuilt(lambda: build(*arguments), model, edits, request.c_engine.is_for(model))
    if request.randomizer:
        changed = [real for edit in edits for real in stored_in(edit.field)]
        randomizing.refuse_overwritten(edited.env, plain.env.mjx_model, request.randomizer, changed)
    return edited


def _assembled(request: _Request, built: Built, on_c_engine: bool) -> Loaded:
    definition, env = request.definition, built.env
    if request.warp_worlds and definition.stock_names:
        keep = request.overrides.value
        scale_contacts(definition.stock_names[0], env._config, request.warp_worlds, keep)
    for name in set(definition.stock_names).intersection(_OLD_CLIP_NAMES):
        accept_old_clip_names(define(name).task_class.__module__)
    task, joystick = _as_task(request, built, on_c_engine), HeldJoystick(env)
    if joystick.can_hold or not definition.has_stock_code:
        task = dataclasses.replace(task, reset=joystick.reset, step=joystick.step)
    task, threads = (
        reporting_success(definition, env, task),
        request.num_threads or usable_cores(),
    )
    if built.contexts:
        task = seeing(env, task, built.contexts, threads)
    if request.randomizer:
        task = randomizing.randomized(task, env, request.randomizer)
    if on_c_engine:
        task = _on_c_engine(request, env, task, threads)
    elif not definition.has_stock_code:
        check_contract(task, env.mj_model.nu)
    if joystick.can_hold:
        task = dataclasses.replace(task, joystick=joystick)
    length = env._config.get("episode_length", DEFAULT_STEPS)
    return Loaded(env, task, math.ceil(length / task.action_repeat))


def _on_c_engine(request: _Request, env: UpstreamEnv, task: JaxTask, num_threads: int) -> JaxTask:
    engines, on_mjx = [engine := OnCEngine(env, task, num_threads)], task

    @functools.cache
    def with_all_fields() -> tuple[Callable[..., State], Callable[..., State]]:
        engines.append(whole := OnCEngine(env, on_mjx, num_threads))
        return whole.reset, whole.step

    def release() -> None:
        on_mjx.release()
        for one in engines:
            one.release()

    assert task.source
    task = dataclasses.replace(
        task,
        reset=engine.reset,
        step=engine.step,
        release=release,
        source=dataclasses.replace(task.source, whole=with_all_fields),
        unroll_random=True,
        compile_note="It takes some seconds.",
    )
    if not request.definition.has_stock_code:
        check_contract(task, env.mj_model.nu)
    if request.definition.has_stock_code or request.randomizer:
        jax.eval_shape(functools.partial(_first_step, task), jax.random.PRNGKey(0))
    engine.drop_unused_fields()
    return task


def _first_step(task: JaxTask, key: jax.Array) -> State:
    """Reset and step one env, with its own model if it has one."""
    with task.use_params({name: rows[0] for name, rows in task.randomize(key[None]).items()}):
        return task.step(task.reset(key), jnp.zeros(task.action_size))


def _as_task(request: _Request, built: Built, on_c_engine: bool) -> JaxTask:
    definition, env = request.definition, built.env
    repeat, is_on_cpu = env._config.get("action_repeat", 1), request.device.platform == "cpu"
    engine = "mujoco" if on_c_engine else env.mjx_model.impl.value
    in_control_suite = definition.has_stock_code and not TASKS[definition.stock_names[0]].robot
    posed = _POSE if env.mj_model.nmocap else ("qpos",)  # empty arrays slow each step

    def twin() -> UpstreamEnv:
        with jax.default_device(request.device):
            return _built(request, not built.has_stand_ins).env

    with_meshes = twin if built.has_stand_ins else lambda: env
    task = JaxTask(
        name=definition.name,
        reset=env.reset,
        step=env.step,
        action_size=env.action_size,
        seconds_per_step=env.dt * repeat,
        action_repeat=repeat,
        is_told_steps=True,
        ends_early=bool(built.contexts) or not in_control_suite,
        pose=lambda state: {key: getattr(state.data, key) for key in posed},
        open_studio=scenery_of(definition, built, with_meshes, request.num_threads).open,
        check_params=functools.partial(require_obeyed, env.mjx_model, engine),
    )
    if on_c_engine or built.contexts:
        calls = HostCalls(is_on_cpu, has_own_jits=not definition.has_stock_code)
        task = dataclasses.replace(task, host_calls=calls)
    has_meshes = env.mj_model.nmesh > 0
    source = Source(
        env,
        engine,
        "_mjx_model",
        env.mjx_model,
        functools.partial(using_model, env),
        attributes=pure_attributes(task, with_meshes) if has_meshes else {},
        config=dict(flatten(env._config)),
        engine_option="impl",
        load_twin=(lambda: twin().mjx_model) if has_meshes else None,
    )
    return dataclasses.replace(task, source=source)
