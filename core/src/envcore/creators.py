"""The entry points that Gymnasium calls: `envcore.creators:single/<id>` and `:batch/<id>`.

The id is part of the string, so a spec survives JSON and spawned workers, and its `kwargs` hold
the user's options alone.
"""

import gymnasium
from gymnasium.vector import VectorEnv

from envcore._host.arguments import (
    defaults_in_signature,
    refuse_text_for_flags,
    require_int,
    with_batch_limit,
)
from envcore._host.registry import REGISTRY
from envcore._host.time_limits import explicit_limit, settle_batch_limit, settle_single_limit
from envcore.errors import PluginError
from envcore.hookspecs import AnyEnv
from envcore.toolkit.aliases import OptionDict, Unchecked


class SingleCreator:
    """The entry point of one id, which Gymnasium calls to make a single env."""

    def __init__(self, env_id: str) -> None:
        self.env_id = env_id
        # Gymnasium reads this to decide which render modes it must add by wrapping.
        self.metadata = {"render_modes": list(REGISTRY.env_info(env_id).render_modes)}

    def __call__(self, **options: Unchecked) -> AnyEnv:
        info = REGISTRY.env_info(self.env_id)
        if info.runs_outside_env:
            options["max_episode_steps"] = explicit_limit(info.max_episode_steps)
        env = _ask_owner(self.env_id, None, options)
        refuse_text_for_flags(options, defaults_in_signature(type(env.unwrapped)))
        settle_single_limit(env, info.max_episode_steps)
        return env


class BatchCreator:
    """The vector entry point of one id, which Gymnasium calls to make the plugin's own batch."""

    def __init__(self, env_id: str) -> None:
        self.env_id = env_id

    def __call__(self, num_envs: int = 1, **options: Unchecked) -> AnyEnv:
        num_envs = require_int("num_envs", num_envs, minimum=1)
        info, mode = REGISTRY.env_info(self.env_id), options.get("render_mode")
        given = options.get("max_episode_steps")
        if not info.runs_outside_env:
            options = with_batch_limit(options, info.max_episode_steps)
        is_drawn_by_us = mode in ("human", "rgb_array_list") and mode not in info.render_modes
        if is_drawn_by_us:
            options["render_mode"] = "rgb_array"
        envs = _ask_owner(self.env_id, num_envs, options)
        settle_batch_limit(envs, given, info.max_episode_steps)
        if not is_drawn_by_us:
            return envs

        from envcore.toolkit.batch_rendering import BatchRendering

        assert isinstance(envs, VectorEnv)
        return BatchRendering(envs, str(mode))


def _ask_owner(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Call `make_env` of the plugin that owns an id, and check what it returns."""
    owner = REGISTRY.owner("env", env_id)
    env: AnyEnv = REGISTRY.call(
        owner.hooks, "make_env", env_id=env_id, num_envs=num_envs, options=options
    )
    expected = gymnasium.Env if num_envs is None else VectorEnv
    if not isinstance(env, expected):
        raise PluginError(
            f"make_env of {owner.distribution} returned {type(env).__name__} for {env_id!r} with "
            f"num_envs={num_envs}; it must return a gymnasium {expected.__name__}."
        )
    return env


def __getattr__(name: str) -> SingleCreator | BatchCreator:
    kind, _, env_id = name.partition("/")
    if kind == "single" and env_id:
        return SingleCreator(env_id)
    if kind == "batch" and env_id:
        return BatchCreator(env_id)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
