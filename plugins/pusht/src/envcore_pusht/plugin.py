"""The hooks. Nothing here imports the simulator until an env is asked for."""

import importlib
from collections.abc import Iterator
from pathlib import Path

import envcore
from envcore.hookspecs import AnyEnv
from envcore.options import defaults_of
from envcore.toolkit.aliases import OptionDict, Rendering
from envcore_pusht.task.world import ARENA, EPISODE_STEPS, GOAL_EPISODE_STEPS

_COMPILE_SECONDS = 600  # the first check may have to compile the kernels
GOAL_ID = "pusht/PushTGoal-v0"
_DESCRIPTIONS = {
    "pusht/PushT-v0": "Push a T-shaped block onto a goal, from its state.",
    "pusht/PushTImage-v0": "Push-T from pixels and the agent's position.",
    "pusht/PushTKeypoints-v0": "Push-T from keypoints, with visibility masks.",
    "pusht/GymPushT-v0": "A drop-in for gym-pusht, which LeRobot uses.",
    GOAL_ID: "Reach a goal state, as in stable-worldmodel and DINO-WM.",
}


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List Push-T's ids, wrappers and views."""
    return envcore.Catalog(
        envs=[
            envcore.EnvInfo(
                env_id,
                text,
                GOAL_EPISODE_STEPS if env_id == GOAL_ID else EPISODE_STEPS,
                True,
                render_modes=("rgb_array", "human"),
            )
            for env_id, text in _DESCRIPTIONS.items()
        ],
        wrappers=["pusht/frames", "pusht/minmax"],
        views=["pusht/keypoints"],
        pages=Path(__file__).with_name("pages.toml"),
    )


@envcore.hookimpl
def make_env(env_id: str, num_envs: int | None, options: OptionDict) -> AnyEnv:
    """Make a Push-T env, or a batch of them."""
    from envcore_pusht.shells.env import PushTEnv
    from envcore_pusht.shells.goal_env import PushTGoalEnv
    from envcore_pusht.shells.vector import PushTVectorEnv

    if num_envs is None:
        return (PushTGoalEnv if env_id == GOAL_ID else PushTEnv)(env_id, **options)
    return PushTVectorEnv(num_envs, env_id, **options)


@envcore.hookimpl
def wrap(env: AnyEnv, name: str, options: OptionDict) -> AnyEnv:
    """Apply `pusht/frames` or `pusht/minmax`."""
    from envcore_pusht.wrappers.frames import wrap_frames
    from envcore_pusht.wrappers.minmax import wrap_minmax

    return wrap_frames(env, options) if name == "pusht/frames" else wrap_minmax(env, options)


@envcore.hookimpl
def render(env: AnyEnv, options: OptionDict) -> Rendering:
    """Draw the view `pusht/keypoints`."""
    from envcore_pusht.shells.views import keypoints_view

    return keypoints_view(env, options)


@envcore.hookimpl
def describe_options(env_id: str) -> OptionDict:
    """List an id's options with their defaults."""
    from envcore_pusht.task.options import OPTIONS_BY_ID

    return defaults_of(OPTIONS_BY_ID[env_id])


@envcore.hookimpl
def describe_change(
    name: str, env_id: str, env_options: OptionDict, since: str
) -> envcore.Change | None:
    """Say that runs from pixels which release 1.0 stored saw other pictures."""
    usual = "pixels" if env_id == "pusht/PushTImage-v0" else "state"
    sees_pictures = name == "pusht/frames" or "pixels" in env_options.get("obs_type", usual)
    if since == "1.0" and sees_pictures and env_id != "pusht/GymPushT-v0":
        reason = "its pictures were pygame 2.6's, and the default is now the papers' pygame 2.1"
        return envcore.Change(reason, {"pygame_version": "2.6"})
    return None


@envcore.hookimpl
def kit_setup(name: str) -> envcore.KitSetup:
    """Ask the kit for exact agreement and time to compile, and give `pusht/minmax` a range."""
    if name != "pusht/minmax":
        return envcore.KitSetup(tolerance=0, seconds=_COMPILE_SECONDS)
    arena = {"min": [0] * 20, "max": [ARENA] * 20, "action_min": [0] * 2, "action_max": [ARENA] * 2}
    return envcore.KitSetup({"normalizer": arena}, "pusht/PushTKeypoints-v0")


@envcore.hookimpl
def diagnose() -> Iterator[envcore.Finding]:
    """Report on Numba, and on the libraries that a slim install leaves out."""
    from envcore.toolkit.diagnosis import import_finding
    from envcore_pusht.task.full_install import library_findings

    yield (found := import_finding("numba"))
    if found.level == "ok":
        try:
            importlib.import_module("envcore_pusht.engines.jit")
        except envcore.SetupError as error:
            yield envcore.Finding("error", str(error))
    yield from library_findings()
