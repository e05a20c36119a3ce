"""Uses the batch that an outside id brings, if each episode can be given its own seed there."""

import contextlib
import warnings
from collections.abc import Mapping

import numpy as np
from gymnasium.vector import AutoresetMode, VectorWrapper
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from envcore._host.aliases import Action, Batch, OptionDict, OptionMap, StepResult
from envcore._host.registry import REGISTRY
from envcore.api import find_spec, make_vec
from envcore.batching import autoreset_mode_of
from envcore.errors import OptionError, summarize
from envcore.toolkit.trees import Tree, leaves, to_numpy

_OWN_BATCH = "vector_entry_point"


def own_batch(env_id: str, num_envs: int, options: OptionMap, is_allowed: bool) -> Batch | None:
    """Make an outside id's own batch, or return `None` if single envs must serve.

    Args:
        env_id: Any id. A plugin's gives `None`: the plugin vouches for its batch.
        num_envs: The size of the batch.
        options: For the env.
        is_allowed: If not, single envs are used wherever the id has them.

    Raises:
        OptionError: The batch is unfit, and there are no single envs to fall back on.
    """
    spec, asked = find_spec(env_id), options.get("vectorization_mode")
    asked = getattr(asked, "value", asked)
    if spec.id in REGISTRY.names("env") or not spec.vector_entry_point:
        return None
    is_only_way = spec.entry_point is None or asked == _OWN_BATCH
    if not is_only_way and (asked or not is_allowed):
        return None
    given = {**options, "vectorization_mode": _OWN_BATCH}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            with contextlib.closing(_make(env_id, max(num_envs, 2), given)) as trial:
                _require_episodes_apart(trial, repeats=not spec.nondeterministic)
    except Exception as error:  # an outside batch may refuse with anything
        if not is_only_way:
            return None
        raise OptionError(
            f"Cannot score on the batch of {env_id}: {summarize(error)}. Its reset must take a "
            'list with a seed for each env, and options={"reset_mask": ...}. Mend that, or '
            "register an entry_point too."
        ) from error
    envs = _make(env_id, num_envs, given)
    return _LastInfo(envs) if autoreset_mode_of(envs) is AutoresetMode.SAME_STEP else envs


def _make(env_id: str, num_envs: int, options: OptionDict) -> Batch:
    """Make the batch without autoreset, or else with its own: the run resets ended envs anyway."""
    try:
        return make_vec(env_id, num_envs, autoreset_mode=AutoresetMode.DISABLED, **options)
    except (TypeError, ValueError, AssertionError, NotImplementedError):
        return make_vec(env_id, num_envs, **options)


def _require_episodes_apart(envs: Batch, repeats: bool) -> None:
    """Check that the first env can be reset alone, and then repeats the second one's episode."""
    count, space = envs.num_envs, envs.single_action_space
    envs.action_space.seed(0)
    action = next(iter(iterate(envs.action_space, envs.action_space.sample())))
    empty: Action = create_empty_array(space, count)
    actions = concatenate(space, [action] * count, empty)
    starts = _rows(envs.reset(seed=list(range(count)))[0])  # type: ignore[arg-type]
    obs, reward, terminated, truncated, _ = envs.step(actions)
    stepped, first_outcome = _rows(obs), _rows((obs, reward))
    ended = to_numpy(terminated) | to_numpy(truncated)
    seeds, mask = [1] + [None] * (count - 1), np.arange(count) == 0
    again = _rows(envs.reset(seed=seeds, options={"reset_mask": mask})[0])  # type: ignore[arg-type]
    if not _are_close(again, 1, stepped, 1):
        raise ValueError("it ignores reset_mask")
    if repeats and not (
        _are_close(again, 0, starts, 1)
        and (ended.any() or _are_close(_rows(envs.step(actions)[:2]), 0, first_outcome, 1))
    ):
        raise ValueError("an episode does not follow from its own seed")


def _rows(batched: Tree) -> list[Tree]:
    return [np.array(to_numpy(leaf)) for leaf in leaves(batched)]


def _are_close(some: list[Tree], row: int, others: list[Tree], other_row: int) -> bool:
    return all(
        np.allclose(a[row], b[other_row], rtol=1e-4, atol=1e-6)
        if a.dtype.kind == "f"
        else np.array_equal(a[row], b[other_row])
        for a, b in zip(some, others, strict=True)
    )


class _LastInfo(VectorWrapper):
    """Shows an episode's last info where a batch that restarts in the same step shows the next."""

    def step(self, actions: Action) -> StepResult:
        obs, reward, terminated, truncated, info = self.env.step(actions)
        info, final = dict(info), info.get("final_info")
        final = final if isinstance(final, Mapping) else {}
        for key, last in final.items():
            if not key.startswith("_") and getattr(last, "shape", None) == (self.num_envs,):
                ended = to_numpy(final.get(f"_{key}", terminated | truncated))
                present = to_numpy(info.get(f"_{key}", key in info))
                info[key] = np.where(ended, to_numpy(last), to_numpy(info.get(key, last)))
                info[f"_{key}"] = ended | present
        return obs, reward, terminated, truncated, info
