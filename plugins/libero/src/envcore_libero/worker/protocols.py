"""What the scripts of openpi, OpenVLA and LeRobot make of upstream's observation."""

import math
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

Tree = dict[str, Any]


class Protocol(NamedTuple):
    """How a script seeds its env and shows its pictures.

    Attributes:
        script_seed: What it seeds each task with, once. With none, it seeds each episode.
        drawn: The side of a picture as it is drawn, in pixels.
        shown: Its side in the observation.
        is_lerobots: Whether the observation is nested as LeRobot's, with pictures upside down.
    """

    script_seed: int | None
    drawn: int
    shown: int
    is_lerobots: bool = False

    def key_of(self, camera: str) -> str:
        """Name a camera's picture."""
        wrist = "image2" if self.is_lerobots else "wrist_image"
        return {"agentview": "image", "robot0_eye_in_hand": wrist}.get(camera, f"{camera}_image")

    def turned(self, drawn: Any) -> Any:
        """Turn a picture by 180 degrees, unless the script leaves that to its policy."""
        return drawn if self.is_lerobots else drawn[::-1, ::-1]

    def picture(self, drawn: Any) -> Any:
        """Turn and resize a picture."""
        if self.shown == self.drawn:
            return self.turned(drawn)
        image = Image.fromarray(np.ascontiguousarray(self.turned(drawn)))
        return np.asarray(image.resize((self.shown, self.shown), Image.Resampling.BILINEAR))

    def observation(self, pictures: Tree, readings: Tree, hand_matrix: Any) -> Tree:
        """Lay out some pictures and the robot's part of upstream's observation."""

        def robot(prefix: str, *names: str) -> Tree:
            return {name: readings[f"robot0_{prefix}_{name}"] for name in names}

        hand, gripper = robot("eef", "pos", "quat"), robot("gripper", "qpos", "qvel")
        if self.is_lerobots:
            parts = {"eef": {**hand, "mat": hand_matrix}, "gripper": gripper}
            return {
                "pixels": pictures,
                "robot_state": {**parts, "joints": robot("joint", "pos", "vel")},
            }
        state = np.concatenate([hand["pos"], _axis_angle(hand["quat"]), gripper["qpos"]])
        return {**pictures, "state": state}


PROTOCOLS = {
    "openpi": Protocol(7, 256, 224),
    "openvla": Protocol(0, 256, 256),
    "lerobot": Protocol(None, 360, 360, is_lerobots=True),
}


def _axis_angle(quaternion: Any) -> Any:
    """Turn x, y, z, w into a rotation vector, whose angle may be up to a whole turn."""
    cosine = min(max(quaternion[3], -1.0), 1.0)
    sine = math.sqrt(1.0 - cosine * cosine)
    return quaternion[:3] * 2.0 * math.acos(cosine) / sine if sine else np.zeros(3)
