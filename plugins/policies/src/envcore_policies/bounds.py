"""What becomes of a network's output that may lie outside the env's Box of actions."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from envcore import OptionError, PolicyError
from envcore.toolkit.aliases import Batch, NumpyArray
from envcore.toolkit.hosting import plugin_info
from envcore_policies.fitting import attribute_of

RULES = ("clip", "scale", "raw")
_CHOOSE = (
    "Say what its trainer did, with the policy option actions: scale (from [-1, 1], as "
    "Stable-Baselines3's SAC, TD3 and DDPG), clip (as its PPO and A2C, and rsl_rl) or raw."
)
_ROUNDING = 1e-6


def bounding(
    envs: Batch, rule: str | None, is_squashed: bool
) -> Callable[[NumpyArray], NumpyArray]:
    """Return the function from a network's outputs to actions.

    Args:
        envs: The batch.
        rule: One of `RULES`, or `None` for what the network and the env imply.
        is_squashed: Whether the network ends in a tanh.

    Raises:
        OptionError: The rule does not fit the space, or is needed and not given.
    """
    box = envs.single_action_space
    if not isinstance(box, Box):
        if rule not in (None, "raw"):
            raise OptionError(f"actions={rule} is for a Box, but this env takes {box}.")
        return np.asarray
    if rule == "scale":
        if not box.is_bounded():
            raise OptionError(f"actions=scale needs finite bounds, but this env takes {box}.")
        return lambda found: box.low + 0.5 * (found.clip(-1, 1) + 1) * (box.high - box.low)
    is_unit = (box.low == -1).all() and (box.high == 1).all()
    if rule is None and is_squashed and box.is_bounded() and not is_unit:
        raise OptionError(f"The network ends in a Tanh, but this env takes {box}. {_CHOOSE}")
    if rule == "raw" or (rule is None and _clips_itself(envs)):
        return np.asarray
    if rule == "clip" or not _is_plugins(envs):
        return lambda found: np.where(np.isfinite(found), found.clip(box.low, box.high), found)
    return lambda found: _require_inside(found, box)


def stop_clipping(envs: Batch) -> None:
    """Make an env take actions as they come, for a policy that was trained without bounds."""
    if not _clips_itself(envs):
        return
    if envs.spec and envs.spec.kwargs.get("clip_actions"):
        raise OptionError(
            "This policy was trained with actions that are neither squashed nor clipped. Leave out "
            "the env's option clip_actions."
        )
    envs.unwrapped.set_attr("clip_actions", False)  # type: ignore[attr-defined]


def _is_plugins(envs: Batch) -> bool:
    return bool(envs.spec and plugin_info(envs.spec.id))


def _clips_itself(envs: Batch) -> bool:
    return bool(attribute_of(envs, "clip_actions"))


def _require_inside(actions: NumpyArray, box: Box) -> NumpyArray:
    room = _ROUNDING * (1 + np.abs(actions))
    if (outside := (actions < box.low - room) | (actions > box.high + room)).any():
        raise PolicyError(
            f"The network gave {actions[outside][0]:g}, outside {box}, and this env does not clip. "
            f"{_CHOOSE}"
        )
    return actions
