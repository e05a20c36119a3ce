"""Compares an env with the config that Playground's training script leaves beside checkpoints."""

import json
import re
from pathlib import Path

import numpy as np

from envcore import OptionError, PolicyError
from envcore.errors import summarize
from envcore.toolkit.aliases import Batch, Json
from envcore.toolkit.trees import flatten
from envcore_policies.fitting import attribute_of

# The keys that decide what a policy sees, what its actions mean, and how long each lasts. The
# others set rewards, starts, commands, pushes and the engine, which a test may well vary.
_INTERFACE = re.compile(
    r"(^|[._])(obs|observations?|actions?|history|noise|ctrl|control|kp|kd|ema|vision)($|[._])"
    r"|^restricted_joint_range$",
    re.IGNORECASE,
)
_NO_INTERFACE = re.compile(r"reward|cost|penalty|weight|nworld")


def require_training_config(step: Path, envs: Batch) -> None:
    """Refuse an env whose interface differs from training's, unless the user set that key."""
    file, ours = step.absolute().parent / "config.json", attribute_of(envs, "task_config")
    if not (ours and file.is_file()):
        return
    try:
        theirs = dict(flatten(json.loads(file.read_bytes())))
    except (OSError, ValueError, AttributeError) as error:
        raise PolicyError(
            f"Cannot read {file} as the config of Playground's training ({summarize(error)}). Copy "
            "it again, or remove it."
        ) from error
    chosen = dict(flatten((envs.spec and envs.spec.kwargs.get("config_overrides")) or {}))
    unequal = [
        key
        for key in theirs
        if key in ours.keys() - chosen.keys()
        and _INTERFACE.search(key)
        and not _NO_INTERFACE.search(key)
        and not _are_equal(theirs[key], ours[key])
    ]
    if unequal:
        listed = "; ".join(f"{key} was {theirs[key]}, and is {ours[key]}" for key in unequal)
        flags = (f"--option 'config_overrides.{key}={json.dumps(theirs[key])}'" for key in unequal)
        raise OptionError(
            f"{file} shows that the policy was trained on another config: {listed}. To score it as "
            f"it was trained, add {' '.join(flags)}. To test it on another value, give that."
        )


def _are_equal(stored: Json, own: object) -> bool:
    return bool(np.array_equal(np.array(stored, object), np.array(own, object)))
