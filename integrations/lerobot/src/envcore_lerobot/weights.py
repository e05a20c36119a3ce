"""Loads a network, and checks that it holds the weights of its files.

The loaders of π0, π0.5 and π0-FAST catch every error, and go on with random weights.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from lerobot.policies.factory import get_policy_class
from safetensors import safe_open
from safetensors.torch import load_file

from envcore import PolicyError
from envcore_lerobot.files import ADAPTER, weight_files

_SAMPLES = 256  # numbers of each tensor that are compared


def load_network(folder: Path, base: Path | None, config: Any) -> Any:
    """Load a checkpoint's network. With a `base`, the checkpoint is an adapter on that one."""
    files = weight_files(base or folder)
    network = get_policy_class(config.type).from_pretrained(
        base or folder, config=config, strict=True
    )
    if len(files) > 1 and _not_loaded(network.state_dict(keep_vars=True), files):
        for file in files:  # π0's loader knows no shards
            network.load_state_dict(load_file(file), strict=False)
    _require_loaded(network.state_dict(keep_vars=True), files)
    if base is None:
        return network

    from peft import PeftModel, get_peft_model_state_dict

    adapted = PeftModel.from_pretrained(network, str(folder), is_trainable=True)
    _require_loaded(get_peft_model_state_dict(adapted), [folder / ADAPTER], are_all_own=True)
    return adapted.get_base_model().to(config.device)  # whose layers now have the adapter


def _require_loaded(
    weights: Mapping[str, Any], files: Sequence[Path], are_all_own: bool = False
) -> None:
    if names := _not_loaded(weights, files, are_all_own):
        raise PolicyError(
            f"{len(names)} of the network's {len(weights)} weights, such as {names[0]}, were not "
            f"loaded from {files[0].parent}, and would be random. Its files do not fit its "
            "config.json, or this version of LeRobot. Copy the whole folder again, or install the "
            "version that trained it."
        )


def _not_loaded(
    weights: Mapping[str, Any], files: Sequence[Path], are_all_own: bool = False
) -> list[str]:
    """Name the weights whose values are not those of the files. A loader may have renamed some."""
    stored = {}
    for file in files:
        with safe_open(file, "pt") as opened:
            for name in opened.keys():  # noqa: SIM118 (it is no dict)
                stored[_plain(name)] = (tensor := opened.get_tensor(name)).shape, _sample(tensor)
    own_names = set(map(_plain, weights))

    def is_stored(name: str, weight: Any) -> bool:
        sample = _sample(weight)
        if name in stored:
            sources = [name]
        elif len(sample.unique()) > 1:
            sources = list(stored)
        else:  # many weights begin as the same constant
            sources = [one for one in stored if one not in own_names]
        return any(
            shape == weight.shape and torch.equal(values.to(sample.dtype), sample)
            for shape, values in map(stored.__getitem__, sources)
        )

    loaded = {one.data_ptr() for name, one in weights.items() if is_stored(_plain(name), one)}
    # A frozen part that the files hold nothing of, such as a text encoder, has a file of its own.
    parts = {name.partition(".")[0] for name in stored}
    parts |= {
        _plain(n).partition(".")[0] for n, w in weights.items() if w.requires_grad or are_all_own
    }
    return [
        name
        for name, weight in weights.items()
        if weight.data_ptr() not in loaded and _plain(name).partition(".")[0] in parts
    ]


def _plain(name: str) -> str:
    return name.removeprefix("model.")


def _sample(tensor: Any) -> Any:
    flat = tensor.detach().reshape(-1)
    return flat[:: max(len(flat) // _SAMPLES, 1) | 1].to("cpu", copy=True).nan_to_num()
