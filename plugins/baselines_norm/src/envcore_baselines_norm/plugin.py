"""The hooks."""

from typing import Any

import envcore
from envcore.hookspecs import AnyEnv
from envcore.options import reject_unknown
from envcore.toolkit.aliases import OptionDict

NORMALIZE, CLIP_ACTIONS = "baselines_norm/normalize", "baselines_norm/clip_actions"


@envcore.hookimpl
def describe() -> envcore.Catalog:
    """List the two wrappers."""
    return envcore.Catalog(wrappers=[NORMALIZE, CLIP_ACTIONS])


@envcore.hookimpl
def wrap(env: AnyEnv, name: str, options: OptionDict) -> Any:
    """Apply the normaliser, or the wrapper that clips actions."""
    from envcore_baselines_norm.clipping import ClipActions
    from envcore_baselines_norm.normalize import Normalize

    if name == NORMALIZE:
        return Normalize(env, **options)
    reject_unknown(options, (), name)
    return ClipActions(env)


@envcore.hookimpl
def describe_change(name: str, options: OptionDict, since: str) -> envcore.Change | None:
    """Say that runs which release 1.0 stored were scored on scaled rewards."""
    if name == NORMALIZE and since == "1.0" and options.get("normalize_reward", True):
        return envcore.Change(f"its rewards were scored after {NORMALIZE} had scaled them")
    return None
