"""Draws the manual's images of the simulators, into docs/images.

The first command draws each task that matches, and the README's strip of simulators.

python docs/draw_pictures.py gallery "libero/*"
python docs/draw_pictures.py go1 go1_policy.onnx
"""

import contextlib
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

import envcore
from envcore.evaluation.selecting import select_ids
from envcore.toolkit.atomic import atomic_file
from envcore.toolkit.spares import keeping_spares
from envcore.toolkit.video import video_writer

IMAGES = Path(__file__).parent / "images"
SIDE, LABEL = 208, 30
SIZE = {"width": SIDE, "height": SIDE}
OPTIONS = {
    "brax": SIZE,
    "playground": {**SIZE, "impl": "mujoco", "obs_quality": "traced"},
    "libero": {"obs_type": "state"},
}
STRIP = {
    "Push-T": "pusht/PushT-v0",
    "Playground": "playground/G1JoystickFlatTerrain-v0",
    "Brax": "brax/Ant-v0",
    "Meta-World": "metaworld/Basketball-v3",
    "ALOHA": "aloha/Insertion-v0",
    "LIBERO": "libero/goal_0-v0",
}


def file_of(env_id: str) -> Path:
    return IMAGES / "gallery" / f"{env_id}.jpg"


def save(image: Image.Image, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with atomic_file(file) as draft:
        image.save(draft, "jpeg", quality=80, optimize=True)


def draw_task(env_id: str) -> None:
    """Save the middle square of a task's default view, at the start of seed 0."""
    options = OPTIONS.get(env_id.partition("/")[0], {})
    with contextlib.closing(envcore.make(env_id, render_mode="rgb_array", **options)) as env:
        env.reset(seed=0)
        save(ImageOps.fit(Image.fromarray(env.render()), (SIDE, SIDE)), file_of(env_id))


def draw_strip() -> None:
    strip = Image.new("RGB", (len(STRIP) * SIDE, SIDE + LABEL), "white")
    pen, font = ImageDraw.Draw(strip), ImageFont.load_default(20)
    for index, (name, env_id) in enumerate(STRIP.items()):
        strip.paste(Image.open(file_of(env_id)), (index * SIDE, 0))
        pen.text(((index + 0.5) * SIDE, SIDE + LABEL / 2), name, "black", font, "mm")
    save(strip, IMAGES / "simulators.jpg")


def draw_gallery(*patterns: str) -> None:
    with keeping_spares():
        for env_id in select_ids(patterns):
            if env_id != "carla/CaRL-v0":  # which needs CARLA
                draw_task(env_id)
    draw_strip()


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
    {"gallery": draw_gallery, "go1": film_go1}[sys.argv[1]](*sys.argv[2:])
