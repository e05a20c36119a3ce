"""The hooks. Nothing here imports the simulator until an env is asked for."""

from typing import Any

import envcore
from envcore.hookspecs import AnyEnv
from envcore_pusht.world import EPISODE_STEPS

_DESCRIPTIONS = {
    "pusht/PushT-v0": "Push a T-shaped block onto a goal, from its state.",
    "pusht/PushTImage-v0": "Push-T from pixels and the agent's position.",
    "pusht/PushTKeypoints-v0": "Push-T from keypoints, with visibility masks.",
    "pusht/GymPushT-v0": "A drop-in for gym-pusht, which LeRobot uses.",
}


@envcore.hookimpl
def describe() -> envcore.Catalog:
    return envcore.Catalog(
        envs=[
            envcore.EnvInfo(env_id, text, EPISODE_STEPS, True, render_modes=("rgb_array", "human"))
            for env_id, text in _DESCRIPTIONS.items()
        ],
        wrappers=["pusht/frames", "pusht/minmax"],
        views=["pusht/keypoints"],
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: dict[str, Any]) -> AnyEnv:
    from envcore_pusht.env import PushTEnv
    from envcore_pusht.vector import PushTVectorEnv

    if num_envs is None:
        return PushTEnv(env_id, **options)
    return PushTVectorEnv(num_envs, env_id, **options)


@envcore.hookimpl
def wrap(env: AnyEnv, name: str, options: dict[str, Any]) -> AnyEnv:
    from envcore_pusht.wrappers.frames import wrap_frames
    from envcore_pusht.wrappers.minmax import wrap_minmax

    return wrap_frames(env, options) if name == "pusht/frames" else wrap_minmax(env, options)


@envcore.hookimpl
def render(env: AnyEnv, options: dict[str, Any]) -> Any:
    from envcore_pusht.views import keypoints_view

    return keypoints_view(env, options)
