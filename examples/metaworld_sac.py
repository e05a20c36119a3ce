"""Stable-Baselines3's SAC on Meta-World's MT10: one policy for ten tasks, told apart by a one-hot.

Score the checkpoint with:

    envcore run metaworld/@MT10 --option goals=MT10 --option one_hot=true --policy sac.zip \\
        --policy-option trust=true --policy-option vecnormalize=false --episodes 50

docs/benchmarks.md has what it reaches. Published scores take 20 million steps.
"""

import argparse
import contextlib

import torch
from stable_baselines3 import SAC

import envcore
from envcore.adapters import SB3VecEnv


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=200_000, help="of all ten envs together")
    parser.add_argument("--out", default="sac.zip", help="the checkpoint to write")
    args = parser.parse_args()
    torch.set_num_threads(1)
    batch = envcore.make_vec("metaworld/MT10-v3", 10, autoreset_mode="SameStep")
    with contextlib.closing(SB3VecEnv(batch)) as envs:
        model = SAC(
            "MlpPolicy",
            envs,
            learning_rate=1e-3,
            learning_starts=min(10_000, args.steps // 2),
            seed=0,
            device="cpu",
            verbose=1,
        )
        model.learn(args.steps, log_interval=50)
    model.save(args.out)


if __name__ == "__main__":
    main()
