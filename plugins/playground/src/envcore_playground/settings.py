"""Turns our options into upstream's config."""

import importlib
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from mujoco_playground import registry

from envcore import OptionError
from envcore.errors import suggest
from envcore.options import (
    refuse_text_for_flags,
    require_bool,
    require_choice,
    require_int,
    require_positive,
)
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore.toolkit.trees import flatten
from envcore_playground.definitions import TaskDefinition, define
from envcore_playground.upstream_types import Config

# FastTD3's scales for G1 and T1.
TUNED_SCALES = {
    "energy": -5e-5,
    "action_rate": -0.1,
    "torques": -1e-3,
    "pose": -1.0,
    "tracking_ang_vel": 1.25,
    "tracking_lin_vel": 1.25,
    "feet_phase": 1.0,
    "ang_vel_xy": -0.3,
    "orientation": -5.0,
}
_NO_PUSHES = {"push_config.enable": False, "push_config.magnitude_range": [0.0, 0.0]}
_SECTION_SWITCHES = {"vision_config": "vision", "noise_config": "noise_config.level"}
_MOST_THREADS = 1024
_MOST_SUBSTEPS = 100_000
_LEAST_WORLDS = 16  # a share is a mean, and one env alone may need many times that
_SWITCHES = ("use_tuned_reward", "use_domain_randomization", "use_push_randomization")


@dataclass(frozen=True)
class TaskOptions:
    """The options that decide how a task is loaded. docs/playground.md says what each means."""

    config_overrides: OptionMap | None = None
    impl: str = "auto"
    use_tuned_reward: bool = False
    use_domain_randomization: bool = False
    use_push_randomization: bool = False
    num_threads: int | None = None
    randomizer: Unchecked = None
    model: OptionMap | None = None
    model_scale: OptionMap | None = None
    command: Unchecked = None

    def __post_init__(self) -> None:
        require_choice("impl", self.impl, ("auto", "jax", "warp", "mujoco"))
        if self.num_threads is not None:
            require_int("num_threads", self.num_threads, 1, _MOST_THREADS)
        for name in _SWITCHES:
            require_bool(name, getattr(self, name))
        if not isinstance(self.config_overrides, Mapping | None):
            raise OptionError('config_overrides must be a dict, such as {"episode_length": 500}.')
        for name in ("model", "model_scale"):
            if not isinstance(getattr(self, name), Mapping | None):
                raise OptionError(f'{name} must be a dict, such as {{"body_mass.trunk": 8}}.')


def default_config(name: str) -> OptionDict:
    """Return a registered task's default config, by dotted key."""
    return dict(define(name).defaults)


def refuse_idle_switches(task: TaskDefinition, options: TaskOptions) -> None:
    """Refuse a switch that is on, but would do nothing for this task."""
    can_randomize = options.randomizer is not None or task.randomizer is not None
    applies = (task.is_humanoid, can_randomize, task.is_humanoid)
    for switch, has_effect in zip(_SWITCHES, applies, strict=True):
        if getattr(options, switch) and not has_effect:
            remedy = "It is for G1 and T1: leave it out."
            if switch == "use_domain_randomization":
                remedy = "It has no randomiser: give one as the option randomizer."
            raise OptionError(f"{switch} does nothing for {task.name}. {remedy}")


def overrides_for(task: TaskDefinition, options: TaskOptions, platform: str) -> OptionDict:
    """Turn our options into overrides of upstream's config. The user's own overrides win."""
    name, defaults = task.name, task.defaults
    overrides: OptionDict = {}
    if "impl" in defaults:
        automatic = defaults["impl"] if platform == "gpu" else "jax"
        # For the C engine, upstream is loaded as for MJX, and then MJX is never called.
        overrides["impl"] = {"auto": automatic, "mujoco": "jax"}.get(options.impl, options.impl)
    elif options.impl == "warp":
        raise OptionError(f'{name} has no impl in its config, and so cannot run with impl="warp".')
    if task.is_humanoid and options.use_tuned_reward:
        overrides |= {f"reward_config.scales.{key}": scale for key, scale in TUNED_SCALES.items()}
    given = dict(flatten(options.config_overrides or {}))
    wants_pushes = options.use_push_randomization or given.get("push_config.enable")
    if task.is_humanoid and not wants_pushes and _has_stock_pushes(task):
        overrides |= _NO_PUSHES
    for key, value in given.items():
        if key not in defaults:
            endings = [known for known in defaults if known.endswith(f".{key}")]
            hint = f"Did you mean {endings[0]!r}?" if endings else suggest(key, defaults)
            raise OptionError(f"Unknown config key {key!r} for {name}. {hint}")
        overrides[key] = value
    config = {**defaults, **overrides}
    for key in config.keys() & {"episode_length", "action_repeat"}:
        checked = require_int(key, config[key], 1)
        overrides |= {key: checked} if key in overrides else {}
    refuse_text_for_flags(given, defaults)
    _check_periods(name, config)
    _require_sections_on(name, given, config, defaults)
    if options.impl == "mujoco" and (platform != "cpu" or overrides.get("impl") == "warp"):
        raise OptionError(
            'impl="mujoco" runs on the CPU. Leave out device, and the config\'s impl.'
        )
    return overrides


def _require_sections_on(name: str, given: OptionMap, config: OptionMap, usual: OptionMap) -> None:
    """Refuse a change in a section of the config that is off, unless the user turned it off."""
    for key in given:
        section = key.rpartition(".")[0]
        switch = _SECTION_SWITCHES.get(key.partition(".")[0], f"{section}.enable")
        is_changed = not np.array_equal(np.array(given[key], object), np.array(usual[key], object))
        if is_changed and switch not in given and not config.get(switch, True):
            raise OptionError(
                f"{key} does nothing for {name} while {switch} is off. Also set {switch} in "
                "config_overrides."
            )


def _has_stock_pushes(task: TaskDefinition) -> bool:
    """Tell whether a humanoid's pushes are upstream's. Those that a user has set are left on."""
    stock = default_config(task.stock_names[0])
    pushes = [key for key in stock if key.startswith("push_config.")]
    return all(np.array_equal(task.defaults.get(key, ()), stock[key]) for key in pushes)


def require_overrides_to_hold(name: str, options: TaskOptions, config: Config) -> None:
    """Refuse a user's override that the task's constructor has overwritten."""
    found = dict(flatten(config))
    for key, value in flatten(options.config_overrides or {}):
        if not np.array_equal(np.array(found.get(key), object), np.array(value, object)):
            raise OptionError(
                f"{name} sets {key} to {found.get(key)!r} itself, after config_overrides. Set it "
                "in its default config instead."
            )


def _check_periods(name: str, config: OptionMap) -> None:
    """Check the steps' lengths. Upstream rounds their ratio to a whole number, even to 0."""
    sim_dt, ctrl_dt = (require_positive(key, config[key]) for key in ("sim_dt", "ctrl_dt"))
    substeps = round(min(ctrl_dt / sim_dt, _MOST_SUBSTEPS + 1))
    periods = f"{name} has ctrl_dt={ctrl_dt:g} and sim_dt={sim_dt:g}"
    if not 1 <= substeps <= _MOST_SUBSTEPS:
        raise OptionError(
            f"{periods}, but an action must last from 1 to {_MOST_SUBSTEPS:,} physics steps. Make "
            "ctrl_dt a whole multiple of sim_dt."
        )
    if not math.isclose(substeps * sim_dt, ctrl_dt, rel_tol=1e-6):
        raise OptionError(
            f"{periods}, so an action would really last {substeps * sim_dt:g} s: {substeps} "
            "physics step(s). Make ctrl_dt a whole multiple of sim_dt."
        )


def scale_contacts(name: str, config: Config, num_envs: int, keep: Collection[str]) -> None:
    """Scale Warp's room for contacts, which upstream sized for its own batch, to ours."""
    family = next(
        family
        for family in ("dm_control_suite", "locomotion", "manipulation")
        if name in getattr(registry, family).ALL_ENVS
    )
    params = importlib.import_module(f"mujoco_playground.config.{family}_params")
    ratio = max(num_envs, _LEAST_WORLDS) / params.brax_ppo_config(name).num_envs
    for key in ("naconmax", "naccdmax"):
        if config.get(key) and key not in keep:
            config[key] = math.ceil(config[key] * ratio)
    if config.get("naccdmax") and "naccdmax" not in keep:
        config.naccdmax = min(config.naccdmax, config.naconmax)
