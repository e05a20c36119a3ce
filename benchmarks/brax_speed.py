"""Ant with 256 envs and random actions, against `jit(vmap(step))` with no resets."""

import tempfile
from typing import Any

import jax
import numpy as np
from measuring import in_new_process, rates, report, report_ratio, resident_megabytes

import envcore
from envcore_brax import BraxConfig, BraxTask

NUM_ENVS, STEPS = 256, 40
START = f"""
import time; began = time.perf_counter()
import envcore, envcore_brax.envs; imported = time.perf_counter()
envs = envcore.make_vec("brax/Ant-v0", {NUM_ENVS})
envs.reset(seed=0); envs.step(envs.action_space.sample())
print(time.perf_counter() - began, time.perf_counter() - imported)
"""


def linear(weights: Any, obs: Any) -> Any:
    return jax.numpy.tanh(weights @ obs)


def speed() -> None:
    rng, key = np.random.default_rng(0), jax.random.PRNGKey(0)
    actions = rng.uniform(-1, 1, (STEPS, NUM_ENVS, 8)).astype(np.float32)
    population = jax.numpy.asarray(rng.normal(0, 0.1, (NUM_ENVS, 8, 27)), "float32")
    # No member ends early, so that every step is known to have been simulated.
    task = BraxTask(
        BraxConfig("ant", episode_length=STEPS, options={"terminate_when_unhealthy": False})
    )
    step, states = (
        jax.jit(jax.vmap(task.env.step)),
        [jax.jit(jax.vmap(task.env.reset))(jax.random.split(key, NUM_ENVS))],
    )
    envs = envcore.make_vec("brax/Ant-v0", NUM_ENVS)
    envs.reset(seed=0)

    def bare() -> int:
        for action in actions:
            states[0] = step(states[0], action)
        jax.block_until_ready(states)
        return NUM_ENVS * STEPS

    def ours() -> int:
        for action in actions:
            envs.step(action)
        return NUM_ENVS * STEPS

    def evolved() -> int:
        return task.evaluate_population(key, linear, population).block_until_ready().size * STEPS

    contestants = {"bare": bare, "ours": ours, "evolved": evolved}
    rates(contestants, 1)
    found = rates(contestants, 5)
    report_ratio("Brax Ant, new starts included", found["ours"], found["bare"], 0.9)
    report_ratio("Brax Ant, `evaluate_population`", found["evolved"], found["bare"], 1)


def memory() -> None:
    envs, sizes = (
        envcore.make_vec(
            "brax/InvertedPendulum-v0", 2, backend="spring", autoreset_mode="SameStep"
        ),
        [],
    )
    envs.reset(seed=0)
    for steps in (2000, 100_000):
        for _ in range(steps):
            envs.step(np.ones((2, 1)))
        sizes.append(resident_megabytes())
    report(
        "Memory before and after 100,000 steps of a pendulum batch",
        "{:.0f} and {:.0f} MB".format(*sizes),
        "flat",
    )


def start() -> None:
    with tempfile.TemporaryDirectory() as cache:
        first, second = (in_new_process(START, ENVCORE_CACHE=cache) for _ in range(2))
    for label, cold, warm in zip(
        ("from the first import", "after the imports"), first, second, strict=True
    ):
        report_ratio(f"Brax Ant, first start against second, {label}", cold, warm, 3, "s")


if __name__ == "__main__":
    speed()
    memory()
    start()
