"""64 px pictures, stepping included, against `mujoco.Renderer` drawing the same view by default.

All use OSMesa, and are timed by the clock. Ours has 64 envs on the C engine, and EnvPool 1.2.5
has 4 with `from_pixels=True`; each steps on one thread.
"""

import ctypes
import os
from pathlib import Path

os.environ["MUJOCO_GL"] = "osmesa"

import envpool
import mujoco
import numpy as np
from measuring import rates, report, report_ratio, resident_megabytes
from mujoco_playground import registry
from PIL import Image

import envcore
from envcore.toolkit.atomic import atomic_file

SIDE, NUM_ENVS = 64, 64
SIDE_BY_SIDE = Path(__file__).parent.parent / "docs/images/obs-quality.png"


def ours(name: str, num_envs: int = NUM_ENVS, **options):
    envs = envcore.make_vec(
        f"playground/{name}-v0",
        num_envs,
        impl="mujoco",
        num_threads=1,
        obs_type="pixels",
        **options,
    )
    envs.action_space.seed(0)
    envs.reset(seed=0)
    return envs


def stepping(envs, steps: int) -> int:
    for _ in range(steps):
        envs.step(envs.action_space.sample())
    return steps * envs.num_envs


def against_the_renderer(name: str, target: float) -> None:
    envs, model = ours(name), registry.load(name, config_overrides={"impl": "jax"}).mj_model
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    size = {"render_width": SIDE, "render_height": SIDE}
    pool = envpool.make_gymnasium(f"{name}-v1", num_envs=4, num_threads=1, from_pixels=True, **size)
    pool.reset()

    def pooling() -> int:
        return sum(len(pool.step(envs.action_space.sample()[:4])[1]) for _ in range(5))

    with mujoco.Renderer(model, SIDE, SIDE) as renderer:

        def drawing(count: int = 20) -> int:
            for _ in range(count):
                renderer.update_scene(data, camera=0)
                renderer.render()
            return count

        found = rates({"ours": lambda: stepping(envs, 20), "theirs": drawing, "pool": pooling}, 5)
    report_ratio(f"{name} from pixels", found["ours"], found["theirs"], target, "a second")
    report_ratio(f"{name} from pixels, against EnvPool", found["ours"], found["pool"])
    before = resident_megabytes()
    stepping(envs, 10_000 // NUM_ENVS + 1)
    sizes = f"{before:.0f} and {resident_megabytes():.0f} MB"
    report(f"{name}: memory before and after 10,000 env steps", sizes, "flat")


def draw_both_qualities() -> None:
    def picture(name: str, quality: str):
        envs = ours(name, 1, obs_quality=quality)
        stepping(envs, 5)
        return envs.step(envs.action_space.sample())[0][0]

    names = ("CheetahRun", "WalkerWalk", "HumanoidRun", "FingerSpin")
    rows = [np.hstack([picture(name, quality) for name in names]) for quality in ("fast", "full")]
    with atomic_file(SIDE_BY_SIDE) as draft:
        Image.fromarray(np.vstack(rows).repeat(3, 0).repeat(3, 1)).save(draft, "png")


if __name__ == "__main__":
    ctypes.CDLL("libOSMesa.so.8", ctypes.RTLD_GLOBAL)  # or EnvPool finds no OpenGL
    against_the_renderer("CheetahRun", 25)
    against_the_renderer("WalkerWalk", 20)
    draw_both_qualities()
