"""Finds the files of a checkpoint's weights: one, some shards, or a LoRA adapter and its base."""

import json
from pathlib import Path

from envcore import PolicyError
from envcore.errors import summarize

WHOLE, SHARDS = "model.safetensors", "model.safetensors.index.json"
ADAPTER, ADAPTER_CONFIG = "adapter_model.safetensors", "adapter_config.json"


def require_files(folder: Path, *names: str) -> list[Path]:
    """Return some files of a folder, or refuse one that is missing."""
    for name in names:
        if not (folder / name).is_file():
            raise PolicyError(f"{folder} has no {name}. Copy the whole folder again.")
    return [folder / name for name in names]


def weight_files(folder: Path) -> list[Path]:
    """List the files that hold a whole network."""
    if (folder / WHOLE).is_file() or not (folder / SHARDS).is_file():
        return require_files(folder, WHOLE)
    try:
        names = sorted(set(json.loads((folder / SHARDS).read_bytes())["weight_map"].values()))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise PolicyError(
            f"{folder / SHARDS} is damaged ({summarize(error)}). Copy the whole folder again."
        ) from error
    return require_files(folder, *names)


def base_of(folder: Path) -> Path | None:
    """Find the checkpoint that a folder's adapter was trained on, or `None` if it has none."""
    if not any((folder / name).is_file() for name in (ADAPTER, ADAPTER_CONFIG)):
        return None
    config, _ = require_files(folder, ADAPTER_CONFIG, ADAPTER)
    from huggingface_hub import snapshot_download

    name = None
    try:
        settings = json.loads(config.read_bytes())
        if Path(name := settings["base_model_name_or_path"] or "/no base").is_dir():
            return Path(name).resolve()
        return Path(
            snapshot_download(name, revision=settings.get("revision"), local_files_only=True)
        )
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise PolicyError(
            f"{folder} is an adapter, and its base {name!r} is neither a folder nor in Hugging "
            f"Face's cache. Nothing is downloaded: fetch it, or name its folder in {config}."
        ) from error
