"""Runs a policy of LeRobot's with its processors, as `lerobot-eval` does."""

import contextlib
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import constants as hub
from lerobot import processor
from lerobot.configs.policies import PreTrainedConfig
from lerobot.envs.utils import preprocess_observation
from lerobot.policies.factory import make_pre_post_processors

from envcore import PolicyError
from envcore.errors import NoChunksError, summarize
from envcore.evaluation.abilities import split_info
from envcore.options import reject_unknown
from envcore.toolkit.aliases import Action, Batch, Info, Observation, Unchecked
from envcore.toolkit.patching import patched
from envcore.toolkit.trees import map_leaves, to_numpy
from envcore_lerobot.files import weight_files
from envcore_lerobot.libero import as_in_datasets
from envcore_lerobot.prompts import prompt_for
from envcore_lerobot.weights import load_network

# While these have actions queued, they only queue what they see. Some others look at every step.
_BLIND_WHILE_QUEUED = ("act", "diffusion", "vqbet", "smolvla", "pi0", "pi05", "pi0_fast", "groot")


class Checkpoint:
    """The factory of a `pretrained_model` folder's policy. It loads the network once.

    `base` is the checkpoint that the folder is an adapter on, if it is one.
    """

    packages = ("lerobot", "torch")

    def __init__(self, folder: Path, base: Path | None) -> None:
        self._folder = folder.resolve()  # `last` is a link that a trainer moves
        self.source, self._base = str(self._folder), base
        self.files = [self.source, *map(str, weight_files(base) if base else ())]
        self._load = functools.cache(self._read)

    def __call__(
        self,
        envs: Batch,
        obs_steps: int = 1,
        action_steps: int = 1,
        device: str | None = None,
        prompt: str | None = None,
        **unknown: Unchecked,
    ) -> "_Policy":
        reject_unknown(unknown, ("device", "prompt"), "a policy of LeRobot's")
        if obs_steps > 1 or action_steps > 1:
            raise NoChunksError(
                "A policy of LeRobot's keeps its own queues of observations and actions. Leave out "
                "--obs-steps, --action-steps and --latency-steps."
            )
        policy = _Policy(*self._load(device), envs, prompt)
        policy.require_fit()
        return policy

    def close(self) -> None:
        """Free the network."""
        self._load.cache_clear()

    def _read(self, device: str | None) -> tuple[Any, Any, Any]:
        # Building a network draws its first weights, which must not move the run's generator.
        try:
            with patched(hub, "HF_HUB_OFFLINE", True), torch.random.fork_rng([]):
                config = PreTrainedConfig.from_pretrained(self._folder)
                config.device = device or config.device
                if hasattr(config, "pretrained_backbone_weights"):  # the checkpoint has its own
                    config.pretrained_backbone_weights = None
                network = load_network(self._folder, self._base, config)
                place = {"device_processor": {"device": str(config.device)}}
                before, after = make_pre_post_processors(
                    config, pretrained_path=self.source, preprocessor_overrides=place
                )
        except PolicyError:
            raise
        except Exception as error:  # draccus, safetensors and torch raise many types
            raise PolicyError(
                f"Cannot read {self._folder} as a policy of LeRobot's ({summarize(error):.300}). A "
                "file is cut off, or it needs one that is not on this machine: nothing is "
                "downloaded."
            ) from error
        if bind := getattr(processor, "bind_relative_anchor", None):
            bind(network, before)
        return network.eval(), before, after


class _Policy:
    def __init__(
        self, network: Any, before: Any, after: Any, envs: Batch, prompt: str | None
    ) -> None:
        self._network, self._before, self._after = network, before, after
        self._envs, self._prompt = envs, prompt_for(envs) if prompt is None else prompt
        self.info_keys = ["prompt"] if prompt is None else []

    @property
    def needs_history(self) -> bool:
        """Whether an answer depends on earlier ones. TD-MPC, for one, starts from its last plan."""
        config = self._network.config
        if config.n_obs_steps > 1 or getattr(config, "temporal_ensemble_coeff", None) is not None:
            return True
        earlier, obs = (self._envs.observation_space.sample() for _ in range(2))
        with torch.random.fork_rng([]):
            self.whole_chunk(earlier)
            torch.manual_seed(0)
            continued = self(obs)
            held = [name for name, value in vars(self._network).items() if torch.is_tensor(value)]
            self.reset()
            if any(getattr(self._network, name) is None for name in held):
                return True  # it kept a tensor, though one answer may happen not to show that
            torch.manual_seed(0)
            return not np.allclose(continued, self(obs), rtol=1e-4, atol=1e-6)

    def require_fit(self) -> None:
        """Refuse an env that lacks one of the network's inputs, or has other shapes."""
        config, sample = self._network.config, self._envs.observation_space.sample()
        given = self._prepared(sample) if isinstance(sample, Mapping) else {}
        renamed: dict[str, str] = {}
        for step in self._before.steps:
            renamed |= getattr(step, "rename_map", {})
        shapes = {renamed.get(key, key): tuple(value.shape[1:]) for key, value in given.items()}
        shapes["action"] = self._envs.single_action_space.shape or ()
        # A network that has this setting resizes its pictures, and blanks so many placeholders.
        blanks = getattr(config, "empty_cameras", None)
        placeholders = {f"observation.images.empty_camera_{index}" for index in range(blanks or 0)}
        for key, feature in {**config.input_features, **config.output_features}.items():
            axes = 1 if blanks is not None and key in config.image_features else None
            fits = key in shapes and shapes[key][:axes] == tuple(feature.shape)[:axes]
            if not (fits or key in placeholders):
                raise PolicyError(
                    f"The policy has {key} of shape {tuple(feature.shape)}, but this env has "
                    f"{shapes}. Check its options, such as obs_type=pixels_agent_pos, or on LIBERO "
                    "protocol=lerobot."
                )

    def _prepared(self, obs: Observation) -> dict[str, Any]:
        """Name and scale an observation as LeRobot does. LIBERO's is also turned and flattened."""
        obs, spec = map_leaves(to_numpy, obs), self._envs.unwrapped.spec
        if spec and spec.namespace == "libero" and "robot_state" in obs:
            obs = as_in_datasets(obs)
        given: dict[str, Any] = preprocess_observation(obs)
        return given

    def reset(self) -> None:
        """Empty the queues of every env."""
        for part in (self._network, self._before, self._after):
            getattr(part, "reset", lambda: None)()

    def __call__(self, obs: Observation, info: Info | None = None) -> Action:
        config, infos = (
            self._network.config,
            split_info(info or {}, self._envs.num_envs, self.info_keys),
        )
        tasks = [str(one.get("prompt", self._prompt)) for one in infos]
        mixed = torch.autocast(torch.device(config.device).type) if config.use_amp else None
        with mixed or contextlib.nullcontext():
            batch = self._before({**self._prepared(obs), "task": tasks})
            with torch.inference_mode():
                action = self._network.select_action(batch)
            return to_numpy(self._after(action))

    def reads_next_pictures(self) -> bool:
        """Tell whether the next observation is among those that the next chunk is computed from."""
        config, count = self._network.config, getattr(self._network, "count_queued_actions", None)
        remembers = getattr(config, "use_visual_memory", False)
        if config.type not in _BLIND_WHILE_QUEUED or remembers or count is None:
            return True
        reach = max(config.n_obs_steps, 1 - min(config.observation_delta_indices or [0]))
        return bool(count() < reach)

    def whole_chunk(self, obs: Observation) -> Action:
        """Give all the actions that follow from one observation, and remember nothing."""
        self.reset()
        steps = getattr(self._network.config, "n_action_steps", 1)
        return np.stack([self(obs) for _ in range(steps)], axis=1)
