"""Draws the sheet of Playground's tasks and the README's walking Go1, into docs/images.

python docs/draw_robots.py go1_policy.onnx
"""

import contextlib
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import envcore
from envcore.toolkit.atomic import atomic_file
from envcore.toolkit.video import video_writer
from envcore_playground.tasks import TASKS

IMAGES = Path(__file__).parent / "images"
SIDE, LABEL, COLUMNS = 208, 18, 6


def tile(name: str) -> np.ndarray:
    """A task's default view at its start, above its name."""
    view = {"render_mode": "rgb_array", "width": SIDE, "height": SIDE, "obs_quality": "traced"}
    with contextlib.closing(envcore.make(f"playground/{name}-v0", impl="mujoco", **view)) as env:
        env.reset(seed=0)
        labelled = Image.new("RGB", (SIDE, SIDE + LABEL), "white")
        labelled.paste(Image.fromarray(env.render()))
    ImageDraw.Draw(labelled).text((2, SIDE + 2), name, "black")
    return np.asarray(labelled)


def draw_sheet() -> None:
    tiles = list(map(tile, TASKS))
    rows = [np.hstack(tiles[first : first + COLUMNS]) for first in range(0, len(tiles), COLUMNS)]
    with atomic_file(IMAGES / "playground-tasks.jpg") as draft:
        Image.fromarray(np.vstack(rows)).save(draft, "jpeg", quality=88)


def film_go1(policy_file: str) -> None:
    options = {"render_mode": "rgb_array", "command": [0.8, 0, 0.5]}
    envs = envcore.make_vec("playground/Go1JoystickFlatTerrain-v0", 1, **options)
    with envcore.open_policy(policy_file) as factory, video_writer(IMAGES / "go1.gif", 25) as add:
        policy, obs = factory(envs), envs.reset(seed=0)[0]
        for step in range(150):
            obs = envs.step(policy(obs))[0]
            if step >= 50 and step % 2:
                add(envs.render()[0])


if __name__ == "__main__":
    film_go1(sys.argv[1])
    draw_sheet()
