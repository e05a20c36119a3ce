"""Stable-Baselines3's PPO on a native batch, through the adapter that its vector API needs."""

import argparse
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.wrappers.vector import TransformAction
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv

import envcore
from envcore_baselines_norm import Normalize


class BatchAsVecEnv(VecEnv):
    """A same-step Gymnasium batch, as a Stable-Baselines3 `VecEnv`."""

    def __init__(self, envs: Any) -> None:
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        obs, _ = self.envs.reset(seed=list(self._seeds))
        self._reset_seeds()
        return obs

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        obs, reward, terminated, truncated, info = self.envs.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for env in np.flatnonzero(terminated | truncated):
            infos[env]["terminal_observation"] = info["final_obs"][env]
            infos[env]["TimeLimit.truncated"] = not terminated[env]
        return obs, reward, terminated | truncated, infos

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.envs, attr_name, value)

    def env_method(
        self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any
    ) -> list[Any]:
        result = getattr(self.envs, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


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
        BatchAsVecEnv(batch),
        n_steps=64,
        batch_size=1024,
        n_epochs=5,
        seed=0,
        device="cpu",
    )
    model.learn(args.steps)

    def trained(envs: Any) -> Any:
        return lambda obs: from_unit(model.predict(train.normalize_obs(obs), deterministic=True)[0])

    for name, policy in (("random", "random"), ("PPO", trained)):
        result = envcore.evaluate(args.env, policy, episodes=args.episodes, seed=100_000)
        print(f"{name}: mean return {result.summary['metrics']['return']['mean']:.1f}")


if __name__ == "__main__":
    main()
