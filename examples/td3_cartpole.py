"""A compact TD3 on Playground's CartpoleBalance, through FastTD3's entry point."""

import argparse
import copy
from typing import Any

import torch
from torch import Tensor, nn

from envcore_playground import make_env

NUM_ENVS, BATCH, HIDDEN = 64, 512, 64
DISCOUNT, TRACKING, EXPLORATION, SMOOTHING = 0.99, 0.05, 0.3, 0.1
TRAINING_EPISODE = 200  # nothing ends an episode when the pole falls, so keep them short


def network(inputs: int, outputs: int, *last: nn.Module) -> nn.Module:
    hidden = (nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU())
    return nn.Sequential(*hidden, nn.Linear(HIDDEN, outputs), *last)


def noisy(action: Tensor, spread: float) -> Tensor:
    return (action + spread * torch.randn_like(action)).clamp(-1, 1)


class Learner:
    def __init__(self, observations: int, actions: int, device: torch.device) -> None:
        self.actor = network(observations, actions, nn.Tanh()).to(device)
        self.critics = nn.ModuleList(network(observations + actions, 1) for _ in range(2)).to(
            device
        )
        self.targets = copy.deepcopy(self.critics)
        self.optimizers = [
            torch.optim.Adam(part.parameters(), 1e-3) for part in (self.critics, self.actor)
        ]

    def update(
        self, obs: Tensor, action: Tensor, reward: Tensor, after: Tensor, fell: Tensor
    ) -> None:
        with torch.no_grad():
            ahead = torch.cat([after, noisy(self.actor(after), SMOOTHING)], 1)
            wanted = reward + DISCOUNT * (1 - fell) * torch.minimum(
                *(q(ahead) for q in self.targets)
            )
        taken = torch.cat([obs, action], 1)
        self._descend(0, sum(nn.functional.mse_loss(q(taken), wanted) for q in self.critics))
        chosen = self.actor(obs)
        self._descend(1, (0.1 * chosen**2 - self.critics[0](torch.cat([obs, chosen], 1))).mean())
        for target, critic in zip(
            self.targets.parameters(), self.critics.parameters(), strict=True
        ):
            target.data.lerp_(critic.data, TRACKING)

    def _descend(self, part: int, loss: Any) -> None:
        self.optimizers[part].zero_grad()
        loss.backward()
        self.optimizers[part].step()


@torch.no_grad()
def score(env: Any, actor: nn.Module) -> float:
    obs = env.reset()
    total, alive = torch.zeros_like(obs[:, 0]), torch.ones_like(obs[:, 0])
    while alive.any():
        obs, reward, done, _, _ = env.step(actor(obs))
        total, alive = total + reward * alive, alive * (1 - done)
    return float(total.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20_000, help="at most; it stops above 950")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # the networks are small, and the simulator wants the cores
    task = ("CartpoleBalance", args.seed, NUM_ENVS, NUM_ENVS)
    train_env, _ = make_env(*task, config_overrides={"episode_length": TRAINING_EPISODE})
    _, eval_env = make_env(*task)
    obs = train_env.reset()
    learner = Learner(train_env.num_obs, train_env.num_actions, obs.device)
    widths = [train_env.num_obs, train_env.num_actions, 1, train_env.num_obs, 1]
    memory = obs.new_empty((args.steps, NUM_ENVS, sum(widths)))
    for step in range(1, args.steps + 1):
        with torch.no_grad():
            action = noisy(learner.actor(obs), EXPLORATION)
        following, reward, done, _, info = train_env.step(action)
        # Learn from the observation before any reset; a time-out is not a fall.
        after, fell = info["observations"]["raw"]["obs"], done - info["time_outs"]
        regret = reward - 1  # so that a good policy's value is near 0, where the critics begin
        memory[step - 1], obs = torch.column_stack([obs, action, regret, after, fell]), following
        rows = torch.randint(step * NUM_ENVS, (BATCH,))
        learner.update(*memory.flatten(0, 1)[rows].split(widths, 1))
        if step % 1000 == 0 or step == args.steps:
            print(
                f"step {step}: evaluation return {(result := score(eval_env, learner.actor)):.0f}",
                flush=True,
            )
            if result > 950:
                break


if __name__ == "__main__":
    main()
