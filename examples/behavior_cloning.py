"""Clone the Push-T demonstrations with a small network that predicts chunks of actions.

    python examples/behavior_cloning.py DEMOS
    envcore run pusht/PushTKeypoints-v0 --policy examples/behavior_cloning.py:policy \
        --obs-steps 2 --action-steps 4 --option legacy=true --seed 100000 --episodes 50
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from envcore.toolkit.atomic import atomic_file
from envcore_pusht import load_demos

OBS_STEPS, CHUNK, HIDDEN, BATCH = 2, 8, 256, 256
POINTS = 10  # nine keypoints, then the agent
MIDDLE, SCALE = 256.0, 100.0  # pixels


class Cloner(nn.Module):
    """From points of shape (batch, OBS_STEPS, POINTS, 2) to targets of shape (batch, CHUNK, 2)."""

    def __init__(self) -> None:
        super().__init__()
        sizes = [2 * OBS_STEPS * POINTS * 2, HIDDEN, HIDDEN, HIDDEN]
        hidden = [layer for size in sizes[:-1] for layer in (nn.Linear(size, HIDDEN), nn.GELU())]
        self.layers = nn.Sequential(*hidden, nn.Linear(HIDDEN, CHUNK * 2))

    def forward(self, points: Tensor) -> Tensor:
        agent = points[:, -1:, -1]
        features = torch.cat([points - MIDDLE, points - agent[:, None]], 1).flatten(1) / SCALE
        return agent + SCALE * self.layers(features).view(-1, CHUNK, 2)


def policy(envs: Any, weights: str = "cloner.npz") -> Callable[[Any], Tensor]:
    """The factory that `envcore run` calls."""
    cloner = Cloner().requires_grad_(False)
    cloner.load_state_dict(
        {name: torch.from_numpy(array) for name, array in np.load(weights).items()}
    )
    return lambda obs: cloner(
        torch.tensor(obs[..., : 2 * POINTS]).float().unflatten(-1, (POINTS, 2))
    )


def windows(path: str) -> tuple[Tensor, Tensor]:
    inputs, targets = [], []
    for episode in load_demos(path):
        points = np.concatenate([episode.keypoint, episode.state[:, None, :2]], axis=1)
        steps = np.arange(len(episode))[:, None]
        inputs.append(points[(steps + np.arange(1 - OBS_STEPS, 1)).clip(0)])
        targets.append(episode.action[(steps + np.arange(CHUNK)).clip(0, len(episode) - 1)])
    return torch.tensor(np.concatenate(inputs)).float(), torch.tensor(
        np.concatenate(targets)
    ).float()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("demos")
    parser.add_argument("--updates", type=int, default=20_000)
    parser.add_argument("--weights", default="cloner.npz")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    inputs, targets = windows(args.demos)
    cloner = Cloner()
    optimizer = torch.optim.AdamW(cloner.parameters(), 2e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.updates)
    for update in range(1, args.updates + 1):
        rows = torch.randint(len(inputs), (BATCH,))
        jitter = 3 * torch.randn(BATCH, OBS_STEPS, 1, 2)  # so that it does not just extrapolate
        loss = nn.functional.l1_loss(cloner(inputs[rows] + jitter), targets[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if update % 2000 == 0 or update == args.updates:
            print(f"update {update}: off by {loss.item():.1f} px")
    with atomic_file(args.weights) as draft, draft.open("wb") as file:
        np.savez(file, **{name: tensor.numpy() for name, tensor in cloner.state_dict().items()})


if __name__ == "__main__":
    main()
