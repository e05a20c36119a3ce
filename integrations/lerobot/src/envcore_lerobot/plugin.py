"""The hook. LeRobot is imported only once one of its folders is named."""

import envcore
from envcore.toolkit.aliases import PolicyFactory

_PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")


@envcore.hookimpl
def load_policy(source: str) -> PolicyFactory | None:
    """Load a `pretrained_model` folder, or the checkpoint's folder that holds one."""
    from envcore.toolkit.atomic import user_path

    if "://" in source:
        return None
    given = user_path(source)
    folder = given / "pretrained_model" if (given / "pretrained_model").is_dir() else given
    if not (
        folder.is_dir()
        and any((folder / one).exists() for one in ("model.safetensors", *_PROCESSORS))
    ):
        return None
    for name in ("config.json", "model.safetensors"):
        if not (folder / name).is_file():
            raise envcore.PolicyError(f"{folder} has no {name}. Copy the whole folder again.")
    if not all((folder / name).is_file() for name in _PROCESSORS):
        raise envcore.PolicyError(
            f"{folder} lacks the processors that normalise its inputs and actions, as older "
            "checkpoints do. Convert it with LeRobot's script: python -m "
            "lerobot.processor.migrate_policy_normalization --pretrained-path FOLDER"
        )
    from envcore_lerobot.policy import Checkpoint

    return Checkpoint(folder)
