"""Swings up a cartpole with no learning: try noisy plans with `rollout`, and follow the best.

python examples/predictive_sampling.py --video swingup.gif
"""

import argparse
import contextlib

import numpy as np

import envcore
from envcore.toolkit.video import video_writer

HORIZON, KNOTS, SAMPLES = 30, 6, 64
REPEAT = 5  # so an action lasts 0.05 s, and a plan 1.5 s


def improved(env, plan: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Add smooth noise of many sizes to a plan, and return the best. Sample 0 is the plan."""
    knots = random.normal(size=(SAMPLES, KNOTS)) * np.linspace(0, 1, SAMPLES)[:, None] ** 2
    times = np.linspace(0, KNOTS - 1, HORIZON)
    noise = np.stack([np.interp(times, range(KNOTS), row) for row in knots], axis=1)
    plans = np.clip(plan[:, None] + noise, -1, 1)
    _, rewards, _ = env.unwrapped.rollout(plans[..., None])
    return plans[:, rewards.sum(axis=0).argmax()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", help="a .gif or .mp4 file")
    video = parser.parse_args().video
    env = envcore.make(
        "playground/CartpoleSwingup-v0",
        impl="mujoco",
        config_overrides={"action_repeat": REPEAT},
        render_mode="rgb_array" if video else None,
    )
    env.reset(seed=0)
    random, plan, total, truncated = np.random.default_rng(0), np.zeros(HORIZON), 0.0, False
    with video_writer(video, 20) if video else contextlib.nullcontext() as add_frame:
        while not truncated:
            plan = improved(env, plan, random)
            obs, reward, _, truncated, _ = env.step(plan[:1])
            plan, total = np.append(plan[1:], 0), total + reward
            if add_frame:
                add_frame(env.render())
    print(f"return {total:.0f} of 1000; the pole's cosine is {obs[1]:.3f}")
