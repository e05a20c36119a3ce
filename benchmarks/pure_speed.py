"""`make_jax`: Push-T under `scan` against its native batch, and Brax's PPO on each engine.

Push-T has 1,024 envs and one thread, and is timed over whole episodes. PPO has the settings of
`examples/brax_ppo.py` and both cores. Its peer is upstream's own env and wrapper on MJX, and its
figure is the trainer's own for a third epoch, which leaves out compiling.
"""

import runpy
from pathlib import Path

import jax
import numpy as np
from measuring import rates, report_ratio
from mujoco_playground import wrapper

import envcore
from envcore.jax_batch import wrap_for_training
from envcore_playground.building import build
from envcore_playground.definitions import define

train = runpy.run_path(str(Path(__file__).parent.parent / "examples/brax_ppo.py"))["train"]
NUM_ENVS, STEPS, PPO_EPOCH = 1024, 300, 5120


def push_t() -> None:
    actions = np.random.default_rng(0).uniform(-1, 1, (STEPS, NUM_ENVS, 2)).astype(np.float32)
    options = {"num_threads": 1, "relative_actions": True}
    native = envcore.make_vec("pusht/PushT-v0", NUM_ENVS, **options)
    env = envcore.make_jax("pusht/PushT-v0", **options)
    keys = jax.vmap(jax.random.PRNGKey)(np.arange(NUM_ENVS))

    def stepping() -> int:
        native.reset(seed=0)
        return sum(len(native.step(action)[1]) for action in actions)

    def scanning(reset, step):
        def once(state, action):
            state = step(state, action)
            return state, (state.obs, state.reward)

        episode = jax.jit(lambda keys, actions: jax.lax.scan(once, reset(keys), actions)[1])
        return lambda: jax.block_until_ready(episode(keys, actions))[1].size

    batch = wrap_for_training(env)
    contestants = {
        "native": stepping,
        "bare": scanning(jax.vmap(env.reset), jax.vmap(env.step)),
        "wrapped": scanning(batch.reset, batch.step),
    }
    rates(contestants, 1)
    found = rates(contestants, 5)
    report_ratio("Push-T under `scan`", found["bare"], found["native"], 0.4)
    report_ratio("Push-T under `scan`, in `wrap_for_training`", found["wrapped"], found["native"])


def ppo_speed(env, **settings) -> float:
    speeds = []
    settings["progress_fn"] = lambda _, metrics: speeds.append(metrics.get("training/sps"))
    train(env, 3 * PPO_EPOCH, num_evals=4, run_evals=False, **settings)
    return speeds[-1]


def ppo(name: str) -> None:
    ours = ppo_speed(envcore.make_jax(f"playground/{name}-v0", impl="mujoco"))
    on_mjx = build(define(name).recipe, {"impl": "jax"}, None).env
    theirs = ppo_speed(on_mjx, wrap_env_fn=wrapper.wrap_for_brax_training)
    report_ratio(f"Brax's PPO on {name}, the C engine against MJX", ours, theirs, 2)


if __name__ == "__main__":
    push_t()
    ppo("HumanoidRun")
    ppo("G1JoystickFlatTerrain")
