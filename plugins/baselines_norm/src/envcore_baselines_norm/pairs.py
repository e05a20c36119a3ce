"""A training batch and its twin, in one call."""

from collections.abc import Callable
from typing import Any

from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

import envcore
from envcore.batching import parse_autoreset_mode
from envcore.options import reject_unknown, require_int
from envcore.toolkit.aliases import OptionDict, Unchecked
from envcore_baselines_norm.clipping import ClipActions
from envcore_baselines_norm.normalize import Normalize
from envcore_baselines_norm.scaler import OPTION_NAMES, Options


def make_train_test(
    env: str | Callable[[], Any],
    num_envs: int = 1,
    num_test_envs: int | None = None,
    **options: Unchecked,
) -> tuple[Normalize, Normalize]:
    """Make a normalised training batch, and its twin for testing. Both clip actions.

    `env` is an id, or a function that makes one env or a whole batch. Options that are not the
    normaliser's go to `envcore.make_vec`.
    """
    sizes = (
        require_int("num_envs", num_envs, minimum=1),
        num_envs
        if num_test_envs is None
        else require_int("num_test_envs", num_test_envs, minimum=1),
    )
    if callable(env):
        reject_unknown(options, [*OPTION_NAMES, "autoreset_mode"], "make_train_test")
    own = {name: options.pop(name) for name in OPTION_NAMES if name in options}
    Options(**own)
    batches: list[Any] = []
    try:
        for size in sizes:
            batches.append(ClipActions(_batch(env, size, options)))
        train = Normalize(batches[0], **own)
        return train, train.twin(batches[1])
    except BaseException:
        for batch in batches:
            batch.close()
        raise


def _batch(env: str | Callable[[], Any], size: int, options: OptionDict) -> Any:
    if not callable(env):
        return envcore.make_vec(env, size, **options)
    mode = parse_autoreset_mode(options.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    first = env()
    if isinstance(first, VectorEnv):
        return first
    return SyncVectorEnv([lambda: first, *[env] * (size - 1)], autoreset_mode=mode)
