"""The hook. LeRobot is imported only once one of its folders is named."""

import envcore
from envcore.toolkit.aliases import PolicyFactory

_PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")


@envcore.hookimpl
def load_policy(source: str) -> PolicyFactory | None:
    """Load a `pretrained_model` folder, or the checkpoint's folder that holds one."""
    from envcore.toolkit.atomic import user_path
    from envcore_lerobot import files

    if "://" in source:
        return None
    given = user_path(source)
    folder = given / "pretrained_model" if (given / "pretrained_model").is_dir() else given
    signs = (files.WHOLE, files.SHARDS, files.ADAPTER, *_PROCESSORS)
    if not (folder.is_dir() and any((folder / one).exists() for one in signs)):
        return None
    files.require_files(folder, "config.json")
    files.weight_files((base := files.base_of(folder)) or folder)
    if not all((folder / name).is_file() for name in _PROCESSORS):
        raise envcore.PolicyError(
            f"{folder} lacks the processors that normalise its inputs and actions, as older "
            "checkpoints do. Convert it with LeRobot's script: python -m "
            "lerobot.processor.migrate_policy_normalization --pretrained-path FOLDER"
        )
    from envcore_lerobot.policy import Checkpoint

    return Checkpoint(folder, base)
