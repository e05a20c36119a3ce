"""Turns our options into upstream's config."""

import importlib
import math
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from mujoco_playground import registry

from envcore import OptionError
from envcore.errors import suggest
from envcore.options import require_bool, require_choice, require_int, require_positive
from envcore.toolkit.aliases import OptionDict, OptionMap
from envcore_playground.tasks import HUMANOIDS, TASKS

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

    def __post_init__(self) -> None:
        require_choice("impl", self.impl, ("auto", "jax", "warp", "mujoco"))
        if self.num_threads is not None:
            require_int("num_threads", self.num_threads, 1, _MOST_THREADS)
            if self.impl != "mujoco":
                raise OptionError('num_threads is for impl="mujoco". JAX sizes its own pool.')
        for name in _SWITCHES:
            require_bool(name, getattr(self, name))
        if not isinstance(self.config_overrides, Mapping | None):
            raise OptionError('config_overrides must be a dict, such as {"episode_length": 500}.')


def flatten(config: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the entries of a nested config, with dotted keys."""
    for key, value in config.items():
        if hasattr(value, "items"):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def default_config(name: str) -> OptionDict:
    """Return a task's default config, by dotted key."""
    return dict(flatten(registry.get_default_config(name)))


def randomizer_of(name: str) -> Any:
    """Find a task's randomiser, or `None`. The registry's own function would print a remark."""
    for family in (registry.locomotion, registry.manipulation):
        if name in family._randomizer:
            return family._randomizer[name]
    return None


def warn_of_idle_switches(name: str, options: TaskOptions) -> None:
    """Warn of each switch that is on, but does nothing for this task."""
    applies = (name in HUMANOIDS, randomizer_of(name) is not None, name in HUMANOIDS)
    for switch, has_effect in zip(_SWITCHES, applies, strict=True):
        if getattr(options, switch) and not has_effect:
            warnings.warn(f"{switch} does nothing for {name}.", stacklevel=3)


def overrides_for(name: str, options: TaskOptions, platform: str) -> OptionDict:
    """Turn our options into overrides of upstream's config. The user's own overrides win."""
    require_choice("The task", name, TASKS)
    defaults = default_config(name)
    overrides: OptionDict = {}
    if "impl" in defaults:
        automatic = defaults["impl"] if platform == "gpu" else "jax"
        # For the C engine, upstream is loaded as for MJX, and then its physics is never called.
        overrides["impl"] = {"auto": automatic, "mujoco": "jax"}.get(options.impl, options.impl)
    elif options.impl == "warp":
        raise OptionError(f'{name} runs only with impl="jax".')
    if name in HUMANOIDS and options.use_tuned_reward:
        overrides |= {f"reward_config.scales.{key}": scale for key, scale in TUNED_SCALES.items()}
    if name in HUMANOIDS and not options.use_push_randomization:
        overrides |= _NO_PUSHES
    for key, value in flatten(options.config_overrides or {}):
        if key not in defaults:
            endings = [known for known in defaults if known.endswith(f".{key}")]
            hint = f"Did you mean {endings[0]!r}?" if endings else suggest(key, defaults)
            raise OptionError(f"Unknown config key {key!r} for {name}. {hint}")
        overrides[key] = (
            require_int(key, value, 1) if key in ("episode_length", "action_repeat") else value
        )
    if overrides.keys() & {"sim_dt", "ctrl_dt"}:
        _check_periods(name, {**defaults, **overrides})
    if options.impl == "mujoco" and (platform != "cpu" or overrides.get("impl") == "warp"):
        raise OptionError(
            'impl="mujoco" runs on the CPU. Leave out device, and the config\'s impl.'
        )
    if overrides.get("vision"):
        raise OptionError(
            "Upstream's vision mode renders a fixed batch, and is not supported. Use render()."
        )
    return overrides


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
        warnings.warn(
            f"{periods}, so an action really lasts {substeps * sim_dt:g} s: {substeps} physics "
            "step(s). Make ctrl_dt a whole multiple of sim_dt.",
            stacklevel=2,
        )


def scale_contacts(name: str, config: Any, num_envs: int, keep: Collection[str]) -> None:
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
