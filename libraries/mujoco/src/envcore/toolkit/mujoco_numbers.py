"""Lists all that a compiled MuJoCo model holds."""

import mujoco
import numpy as np

from envcore.toolkit.aliases import OptionDict

__all__ = ["numbers_of"]


def numbers_of(model: mujoco.MjModel) -> OptionDict:
    """List a model's arrays and options by name. They stand for its XML and its assets.

    Args:
        model: A compiled model.
    """
    parts = {"": model, "opt.": model.opt}
    return {
        prefix + name: value
        for prefix, part in parts.items()
        for name in dir(part)
        if not name.startswith(("_", "signature", "npaths", "nbuffer"))
        and not name.endswith("pathadr")  # these follow from where its files lie
        and isinstance(value := getattr(part, name), np.ndarray | int | float)
    }
