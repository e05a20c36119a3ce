"""A model that Stable-Baselines3 saved, as a policy."""

import base64
import functools
import json
import pickle
import re
import sys
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from envcore import OptionError, PolicyError
from envcore.batching import take
from envcore.errors import summarize
from envcore.options import reject_unknown, require_bool
from envcore.toolkit.aliases import Action, AnySpace, Batch, Observation, Unchecked
from envcore.toolkit.atomic import user_path
from envcore_policies.fitting import (
    Shape,
    channels_first,
    framework,
    observation_reader,
    require_action_shape,
    require_file,
    require_single_steps,
    with_channels_first,
)
from envcore_policies.sampling import SeededPolicy

# What only training needs. A stored seed would reseed the run's generators, and a schedule is
# pickled bytecode, which crashes another version of Python.
_NOT_FOR_ACTING: dict[str, object] = {
    **dict.fromkeys(["seed", "replay_buffer_class", "action_noise", "clip_range_vf"]),
    **dict.fromkeys(["learning_rate", "lr_schedule", "exploration_schedule"], 0.0),
    "clip_range": 0.2,
    "buffer_size": 1,
    "optimize_memory_usage": False,
    "replay_buffer_kwargs": {},
}


class Sb3File:
    """The factory of a saved model's policy. It loads the model once, and only if it is trusted."""

    packages = ("stable-baselines3", "torch")
    needs_history = False  # so that a server may say that it is stateless

    def __init__(self, path: Path) -> None:
        self._path, self._model = require_file(path), None
        try:
            with zipfile.ZipFile(path) as archive:
                self._stored = json.loads(archive.read("data"))  # its pickles stay text here
                archive.getinfo("policy.pth")
                has_notes = "system_info.txt" in archive.namelist()
                self._notes = archive.read("system_info.txt") if has_notes else b""
        except (zipfile.BadZipFile, KeyError, ValueError, OSError, EOFError) as error:
            raise self._unreadable(error) from error

    def _unreadable(self, error: Exception) -> PolicyError:
        return PolicyError(
            f"Cannot read {self._path} as a model of Stable-Baselines3's ({summarize(error)}). It "
            "is cut off or another kind of file: copy or save it again."
        )

    def __call__(
        self,
        envs: Batch,
        obs_steps: int = 1,
        action_steps: int = 1,
        trust: bool = False,
        vecnormalize: Unchecked = None,
        deterministic: bool = True,
        obs_key: str | None = None,
        **unknown: Unchecked,
    ) -> Callable[[Observation], Action]:
        known = ("trust", "vecnormalize", "deterministic", "obs_key")
        reject_unknown(unknown, known, "a policy of Stable-Baselines3's")
        require_single_steps("A policy of Stable-Baselines3's", obs_steps, action_steps)
        if not require_bool("trust", trust):
            raise OptionError(
                f"{self._path} holds pickles, which can run any code as they load. If you trust "
                "whoever made it, and any vecnormalize file, add --policy-option trust=true."
            )
        deterministic, policy = require_bool("deterministic", deterministic), self._policy()
        read = _reader(envs.single_observation_space, policy.observation_space, obs_key)
        normalize = self._normalizer(vecnormalize, policy.observation_space)
        _require_same_actions(envs, policy.action_space)

        def prepared(obs: Observation) -> Observation:
            return _laid_out(normalize(read(obs)), policy.observation_space)

        if deterministic:
            return lambda obs: policy.predict(prepared(obs), deterministic=True)[0]
        if self._algorithm() == "TD3":
            raise OptionError(
                "A policy of TD3 or DDPG is never stochastic. Leave out deterministic."
            )
        sample = _sampled
        if self._algorithm() == "DQN":
            sample = functools.partial(_exploring, self._stored["exploration_rate"])
        return SeededPolicy(lambda obs, words: sample(policy, prepared(obs), words), envs.num_envs)

    def close(self) -> None:
        """Free the model."""
        self._model = None

    def _policy(self) -> Any:
        if self._model is None:
            algorithm = getattr(
                framework("stable_baselines3", "stable-baselines3"), self._algorithm()
            )
            self._refuse_foreign_bytecode()
            try:
                self._model = algorithm.load(
                    self._path, device="cpu", custom_objects=_NOT_FOR_ACTING
                )
            except Exception as error:  # a pickle may raise anything
                raise self._unreadable(error) from error
        model: Any = self._model
        return model.policy

    def _refuse_foreign_bytecode(self) -> None:
        """Refuse a function in what acting needs, if another version of Python pickled it."""
        saved = re.search(rb"Python: (\d+)\.(\d+)", self._notes)
        if saved is None or tuple(map(int, saved.groups())) == sys.version_info[:2]:
            return
        for name, entry in self._stored.items():
            pickled = entry.get(":serialized:", "") if isinstance(entry, dict) else ""
            if name not in _NOT_FOR_ACTING and b"CodeType" in base64.b64decode(pickled):
                raise PolicyError(
                    f"The {name} of {self._path} holds code that was pickled on "
                    f"{saved[0].decode()}, which would crash this Python. Score it on that one."
                )

    def _algorithm(self) -> str:
        """Tell the algorithm by the settings that only it stores."""
        module = str(self._stored.get("policy_class", {}).get("__module__"))
        marks = {"target_entropy": "SAC", "policy_delay": "TD3", "exploration_rate": "DQN"}
        marks |= {"clip_range": "PPO", "gae_lambda": "A2C"}
        found = [name for setting, name in marks.items() if setting in self._stored]
        if module.startswith("sb3_contrib") or not found:
            raise PolicyError(
                f"{self._path} is not of PPO, A2C, SAC, TD3, DDPG or DQN: its policy is from "
                f"{module}. Load it in a factory of your own."
            )
        return found[0]

    def _normalizer(self, file: Unchecked, space: AnySpace) -> Callable[[Observation], Observation]:
        # On-policy algorithms keep this observation only under VecNormalize, the others always.
        is_on_policy = "gae_lambda" in self._stored
        if file is None and (self._stored.get("_last_original_obs") or not is_on_policy):
            cause = "was trained" if is_on_policy else "does not show whether it was trained"
            nearby = next(self._path.parent.glob("*/vecnormalize.pkl"), "FILE")  # as RL Zoo has it
            raise OptionError(
                f"{self._path} {cause} under VecNormalize. Add --policy-option "
                f"vecnormalize={nearby}, or vecnormalize=false if observations were left alone."
            )
        if file is None or file is False:
            return lambda obs: obs
        path = require_file(user_path(str(file)))
        try:
            saved = pickle.loads(path.read_bytes())
            normalize: Callable[[Observation], Observation] = saved.normalize_obs
        except Exception as error:
            raise PolicyError(
                f"Cannot read {path} as what VecNormalize saves ({summarize(error)}). Save it "
                "again."
            ) from error
        if _sizes(saved.observation_space) != _sizes(space):
            raise PolicyError(
                f"{path} is for the observations {saved.observation_space}, but the model takes "
                f"{space}. Give the file that was saved with it."
            )
        return lambda obs: normalize(_laid_out(obs, saved.observation_space))


def _laid_out(obs: Observation, space: AnySpace) -> Observation:
    """Put pictures' channels first, if a space has them there and the pictures do not."""
    if isinstance(space, Mapping):
        return {key: _laid_out(obs[key], one) for key, one in space.items()}
    if obs.shape[1:] != space.shape and channels_first(obs.shape[1:]) == space.shape:
        return with_channels_first(obs)
    return obs


def _require_same_actions(envs: Batch, theirs: AnySpace) -> None:
    require_action_shape(envs, theirs.shape or ())
    ours = envs.single_action_space
    if isinstance(ours, Box) and isinstance(theirs, Box):
        are_same = np.allclose([ours.low, ours.high], [theirs.low, theirs.high])
    else:
        are_same = ours == theirs
    if not are_same:
        raise PolicyError(
            f"The model was trained on the actions {theirs}, but this env takes {ours}. Check the "
            "id and its options, or give the wrapper that it was trained under with --wrap."
        )


def _sizes(space: AnySpace) -> object:
    if isinstance(space, Mapping):
        return {key: _sizes(one) for key, one in space.items()}
    return sorted(space.shape or ())  # a model has its pictures' channels first


def _reader(
    ours: AnySpace, theirs: AnySpace, obs_key: str | None
) -> Callable[[Observation], Observation]:
    if isinstance(theirs, Mapping):
        if not isinstance(ours, Mapping):
            raise PolicyError(
                f"The model takes {', '.join(theirs)}, but this env observes no Dict."
            )
        readers = {key: _reader(ours, one, key) for key, one in theirs.items()}
        return lambda obs: {key: read(obs) for key, read in readers.items()}
    if isinstance(ours, Discrete) and ours != theirs:
        raise PolicyError(f"The model observes {theirs}, but this env gives {ours}. Check the id.")
    wanted = theirs.shape or ()

    def fits(shape: Shape) -> bool:
        return wanted in (shape, channels_first(shape))

    return observation_reader(ours, fits, wanted, obs_key)


def _sampled(policy: Any, obs: Observation, words: NDArray[np.uint32]) -> Action:
    """Sample each env's action alone, under its own seed, and leave torch's generator as it was."""
    import torch

    actions = []
    with torch.random.fork_rng([]):
        for env, word in enumerate(words.tolist()):
            torch.default_generator.manual_seed(word)
            if getattr(getattr(policy, "actor", policy), "use_sde", False):
                policy.reset_noise()
            actions.append(policy.predict(take(obs, slice(env, env + 1)), deterministic=False)[0])
    return np.concatenate(actions)


def _exploring(rate: float, policy: Any, obs: Observation, words: NDArray[np.uint32]) -> Action:
    """Act as DQN does: at random with the chance that its training ended on, and else greedily."""
    actions, space = policy.predict(obs, deterministic=True)[0], policy.action_space
    for env, generator in enumerate(map(np.random.default_rng, words.tolist())):
        if generator.random() < rate:
            actions[env] = space.start + generator.integers(space.n)
    return actions
