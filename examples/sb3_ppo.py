"""Stable-Baselines3's PPO on a native batch."""

import argparse
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.wrappers.vector import TransformAction
from stable_baselines3 import PPO

import envcore
from envcore.adapters import SB3VecEnv
from envcore_baselines_norm import Normalize


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="pusht/PushT-v0")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--episodes", type=int, default=100, help="to score it on")
    args = parser.parse_args()
    torch.set_num_threads(1)
    train = Normalize(envcore.make_vec(args.env, 64, autoreset_mode="SameStep"))
    low, high = train.single_action_space.low, train.single_action_space.high

    def from_unit(action: Any) -> Any:
        return low + (np.clip(action, -1, 1) + 1) / 2 * (high - low)

    unit = Box(-1, 1, (64, *low.shape))  # PPO's Gaussian expects actions of this size
    batch = TransformAction(train, from_unit, unit, Box(-1, 1, low.shape))
    model = PPO(
        "MlpPolicy",
        SB3VecEnv(batch),
        n_steps=64,
        batch_size=1024,
        n_epochs=5,
        seed=0,
        device="cpu",
        verbose=1,
    )
    model.learn(args.steps, log_interval=20)

    def trained(envs: Any) -> Any:
        return lambda obs: from_unit(model.predict(train.normalize_obs(obs), deterministic=True)[0])

    for name, policy in (("random", "random"), ("PPO", trained)):
        result = envcore.evaluate(args.env, policy, episodes=args.episodes, seed=100_000)
        print(f"{name}: mean return {result.summary['metrics']['return']['mean']:.1f}")


if __name__ == "__main__":
    main()
