"""How closely the C engine and MJX follow Warp, upstream's default, over one control step.

The states are 32 from episodes of random actions within ±0.3, on the C engine. Each engine takes
one step from each, with Warp on the CPU. A figure is the largest difference in `qvel`: its median
over the states, and its 90th percentile.
"""

import jax
import numpy as np
from measuring import report

import envcore

TASKS = ("CheetahRun", "Go1JoystickFlatTerrain", "G1JoystickFlatTerrain", "PandaPickCube")
CARRIED = ("qpos", "qvel", "ctrl", "qacc_warmstart", "mocap_pos", "mocap_quat")
STATES, WALKED_STEPS = 32, 20


def speeds_after_a_step(name: str) -> dict[str, np.ndarray]:
    keys, random = jax.random.split(jax.random.PRNGKey(0), STATES), np.random.default_rng(0)
    found = {}
    for impl in ("mujoco", "jax", "warp"):
        room = {"naconmax": 64 * STATES} if impl == "warp" else None
        env = envcore.make_jax(f"playground/{name}-v0", impl=impl, config_overrides=room)
        state, step = jax.jit(jax.vmap(env.reset))(keys), jax.jit(jax.vmap(env.step))
        if impl == "mujoco":
            *walk, last = random.uniform(-0.3, 0.3, (WALKED_STEPS + 1, STATES, env.action_size))
            for actions in walk:
                state = step(state, actions)
            walked = state
        data = state.data.replace(**{field: getattr(walked.data, field) for field in CARRIED})
        found[impl] = np.array(step(walked.replace(data=data), last).data.qvel)
    return found


if __name__ == "__main__":
    for task in TASKS:
        speeds = speeds_after_a_step(task)
        for engine, one in (("the C engine", "mujoco"), ("MJX", "jax")):
            gaps = np.abs(speeds[one] - speeds["warp"]).max(axis=1)
            report(
                f"{task}, {engine} against Warp",
                "{:.1g} and {:.1g}".format(*np.quantile(gaps, [0.5, 0.9])),
            )
