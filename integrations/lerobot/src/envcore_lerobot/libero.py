"""What `lerobot-eval` does to LIBERO's observations. Its own function needs LIBERO installed."""

import numpy as np

from envcore.toolkit.aliases import Observation

_SMALLEST_SINE = 1e-10


def as_in_datasets(obs: Observation) -> Observation:
    """Turn a batch's images by 180 degrees, and make eight numbers of each robot's state."""
    hand, fingers = obs["robot_state"]["eef"], obs["robot_state"]["gripper"]["qpos"]
    quaternions = hand["quat"].astype(np.float32)  # so that it rounds as LeRobot's does
    cosines = quaternions[:, 3:].clip(-1, 1)
    sines = np.sqrt(1 - cosines * cosines)
    lengths = 2 * np.arccos(cosines) / np.where(sines > _SMALLEST_SINE, sines, np.inf)
    return {
        "pixels": {key: np.rot90(one, 2, (1, 2)).copy() for key, one in obs["pixels"].items()},
        "agent_pos": np.hstack([hand["pos"], quaternions[:, :3] * lengths, fingers]),
    }
