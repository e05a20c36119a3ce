"""A checkpoint of Brax's PPO or SAC as a policy."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from envcore import PolicyError
from envcore.errors import summarize
from envcore.options import reject_unknown, require_bool
from envcore.toolkit.aliases import Action, Batch, JsonObject, NumpyArray, Observation, Unchecked
from envcore_policies.bounds import stop_clipping
from envcore_policies.fitting import (
    framework,
    observation_reader,
    require_action_shape,
    require_single_steps,
)
from envcore_policies.playground_config import require_training_config
from envcore_policies.sampling import SeededPolicy

_AGENTS = ("ppo", "sac")
_READ_SECONDS = 300
_ORBAX_FILES = ("_METADATA", "_CHECKPOINT_METADATA", "manifest.ocdbt")


class Network(NamedTuple):
    """A checkpoint's policy.

    Attributes:
        settings: The arguments of Brax's function that built it.
        weights: Flax's parameters, by layer.
        mean: Of its input; zeros if it was trained with no normalisation.
        std: Of its input, or ones.
        obs_key: The key of a Dict observation that it was trained on, if any.
        action_size: How many numbers it gives.
        apply: `apply(deterministic, obs, key)` is Brax's own inference, on that input.
    """

    settings: JsonObject
    weights: Mapping[str, Any]
    mean: NumpyArray
    std: NumpyArray
    obs_key: str | None
    action_size: int
    apply: Callable[..., Any]

    @property
    def is_squashed(self) -> bool:
        """Whether a tanh keeps its actions in [-1, 1]."""
        return bool(self.settings.get("distribution_type", "tanh_normal") == "tanh_normal")


def _agent_of(folder: Path) -> str | None:
    return next((one for one in _AGENTS if (folder / f"{one}_network_config.json").is_file()), None)


def find_step(folder: Path) -> Path | None:
    """Find a step's folder: this one, or the latest that it or its `checkpoints` holds."""

    def is_step(path: Path) -> bool:
        return bool(_agent_of(path)) or any((path / name).exists() for name in _ORBAX_FILES)

    if is_step(folder):
        return folder
    for parent in (one for one in (folder, folder / "checkpoints") if one.is_dir()):
        steps = [one for one in parent.iterdir() if one.name.isdecimal() and one.is_dir()]
        if any(map(is_step, steps)):
            return max(steps, key=lambda step: int(step.name))
    return None


def _read_through(step: Path) -> None:
    """Read a step's files once. On a cut one, orbax's own reader prints many tracebacks."""
    json.loads((step / "_METADATA").read_bytes())
    if any(step.glob("*ocdbt*")):
        base = {"driver": "file", "path": f"{step.absolute()}/"}
        tensorstore = framework("tensorstore", "orbax-checkpoint")
        store = tensorstore.KvStore.open({"driver": "ocdbt", "base": base}).result(_READ_SECONDS)
        if not (keys := store.list().result(_READ_SECONDS)):
            raise ValueError("it holds no arrays")
        for key in keys:
            store.read(key).result(_READ_SECONDS)


class BraxCheckpoint:
    """The factory of a checkpoint's policy. It loads the network once."""

    packages = ("brax", "jax", "flax")
    needs_history = False  # so that a server may say that it is stateless

    def __init__(self, step: Path) -> None:
        self._step, self.source = step, str(step)
        if (agent := _agent_of(step)) is None:
            raise PolicyError(
                f"{step} has no ppo_network_config.json or sac_network_config.json. It is still "
                "being written, or is not from Brax's PPO or SAC: name an earlier step's folder."
            )
        self._agent = agent

    def __call__(
        self,
        envs: Batch,
        obs_steps: int = 1,
        action_steps: int = 1,
        deterministic: bool = True,
        obs_key: str | None = None,
        **unknown: Unchecked,
    ) -> Callable[[Observation], Action]:
        reject_unknown(unknown, ("deterministic", "obs_key"), "a policy of Brax's")
        require_single_steps("A policy of Brax's", obs_steps, action_steps)
        deterministic, network = require_bool("deterministic", deterministic), self.network
        space, shape = envs.single_observation_space, network.mean.shape
        if obs_key is None and isinstance(space, Mapping):
            obs_key = network.obs_key
        read = observation_reader(space, shape.__eq__, shape, obs_key)
        require_action_shape(envs, (network.action_size,))
        require_training_config(self._step, envs)
        if not network.is_squashed:
            stop_clipping(envs)
        jax = framework("jax", "jax")
        if deterministic:
            mode = jax.jit(lambda obs: network.apply(True, obs, None))
            return lambda obs: mode(read(obs).astype(np.float32))
        sample = jax.jit(
            jax.vmap(lambda obs, word: network.apply(False, obs, jax.random.PRNGKey(word)))
        )
        return SeededPolicy(
            lambda obs, words: sample(read(obs).astype(np.float32), words), envs.num_envs
        )

    def close(self) -> None:
        """Free the network."""
        vars(self).pop("network", None)

    @functools.cached_property
    def network(self) -> Network:
        """The checkpoint's policy, which is read on first use."""
        agent = framework(f"brax.training.agents.{self._agent}.networks", "brax")
        try:
            network = self._read(agent)
            network.apply(True, network.mean, None)  # weights that do not fit the config fail here
        except PolicyError:
            raise
        except Exception as error:  # orbax, tensorstore and flax raise many types
            raise PolicyError(
                f"Cannot read {self._step} as a checkpoint of Brax's {self._agent.upper()} "
                f"({summarize(error):.300}). It is cut off, or of another network: copy it again."
            ) from error
        return network

    def _read(self, agent: Any) -> Network:
        """Rebuild the network. Brax's own `load_policy` fails on the config of a default one."""
        from brax.training import checkpoint, networks
        from brax.training.acme import running_statistics

        config = json.loads((self._step / f"{self._agent}_network_config.json").read_bytes())
        stored = config["network_factory_kwargs"]
        usual = inspect.signature(getattr(agent, f"make_{self._agent}_networks")).parameters
        if "activation" not in stored and not any("layer_sizes" in name for name in stored):
            raise PolicyError(
                f"{self._step} does not record its network. Train with a functools.partial of "
                f"make_{self._agent}_networks as network_factory, and not a lambda."
            )
        settings = {name: value for name, value in stored.items() if "kernel_init" not in name}
        # Brax 0.13 names no activation, and saves only networks that have the default one.
        settings.setdefault("activation", usual["activation"].default.__name__)
        _read_through(self._step)
        params = checkpoint.load(self._step.absolute())[:2]
        mean, std, key = params[0].mean, params[0].std, None
        if isinstance(mean, Mapping):
            key = settings.get("policy_obs_key", "state")
            mean, std = mean[key], std[key]
        arguments = {**settings, "activation": networks.ACTIVATION[settings["activation"]]}
        if config["normalize_observations"]:
            arguments["preprocess_observations_fn"] = running_statistics.normalize
        else:
            mean, std = np.zeros_like(mean), np.ones_like(std)
        sizes = {name: one.shape for name, one in params[0].mean.items()} if key else len(mean)
        built = getattr(agent, f"make_{self._agent}_networks")(
            sizes, config["action_size"], **arguments
        )

        def apply(deterministic: bool, obs: Any, rng: Any) -> Any:
            policy = agent.make_inference_fn(built)(params, deterministic)
            return policy({key: obs} if key else obs, rng)[0]

        return Network(settings, params[1]["params"], mean, std, key, config["action_size"], apply)
