"""Finds the sentence that LeRobot tells a policy for a task. They are read from its own files."""

import json
from pathlib import Path

import lerobot
from lerobot.envs import configs

from envcore.toolkit.aliases import Batch

_REFERENCE_TASKS = {
    "aloha/TransferCube-v0": "AlohaTransferCube-v0",
    "aloha/Insertion-v0": "AlohaInsertion-v0",
    "pusht/GymPushT-v0": "PushT-v0",
}


def prompt_for(envs: Batch) -> str:
    """Return the sentence of a batch's task, or an empty one if LeRobot does not know the task."""
    spec = envs.unwrapped.spec
    if spec and spec.namespace == "metaworld":
        listing = next(Path(lerobot.__file__).parent.rglob("metaworld_config.json"))
        sentences = json.loads(listing.read_bytes())["TASK_DESCRIPTIONS"]
        by_letters = {name.replace("-", ""): text for name, text in sentences.items()}
        return str(by_letters[f"{spec.name.lower()}v{spec.version}"])
    sentences = getattr(configs, "_REFERENCE_INSTRUCTIONS", {})  # LeRobot 0.6 tells none
    return str(sentences.get(spec and _REFERENCE_TASKS.get(spec.id), ""))
