"""What FastTD3's `train.py` imports from its `environments.mujoco_playground_env`."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from envcore import ResetNeededError
from envcore.jax_batch import Device, State, exporter, filming, import_actions
from envcore.options import require_bool, require_int
from envcore.toolkit.aliases import AnyArray, OptionMap, Unchecked
from envcore_playground import upstream
from envcore_playground.settings import TaskOptions
from envcore_playground.torch_envs import EvalEnv, TrainEnv, load_pair

_WIDTH, _HEIGHT = 640, 480


def make_env(
    env_name: Unchecked,
    seed: int,
    num_envs: int,
    num_eval_envs: int,
    device_rank: int | None = None,
    use_tuned_reward: bool = False,
    use_domain_randomization: bool = False,
    use_push_randomization: bool = False,
    *,
    config_overrides: OptionMap | None = None,
    impl: str = "auto",
    fresh_starts: bool = True,
    num_threads: int | None = None,
    task: Unchecked = None,
    randomizer: Unchecked = None,
    model: OptionMap | None = None,
    model_scale: OptionMap | None = None,
) -> tuple[TrainEnv, EvalEnv, "RenderEnv"]:
    """Make FastTD3's three envs: to train, evaluate and film in. Each `step` gives four values."""
    seed = require_int("seed", seed, 0, 2**32 - 1)
    num_envs = require_int("num_envs", num_envs, 1)
    num_eval_envs = require_int("num_eval_envs", num_eval_envs, 1)
    fresh_starts = require_bool("fresh_starts", fresh_starts)
    options = TaskOptions(
        config_overrides,
        impl,
        use_tuned_reward,
        use_domain_randomization,
        use_push_randomization,
        num_threads,
        randomizer,
        model,
        model_scale,
    )
    sizes = (num_envs, num_eval_envs)
    trained, evaluated, device = load_pair(env_name, task, options, device_rank, *sizes)
    train = _InStep(trained, num_envs, device, AutoresetMode.SAME_STEP, 0, 4, fresh_starts)
    evaluation = EvalEnv(evaluated, num_eval_envs, device, AutoresetMode.DISABLED, 0, 4)
    key = jax.random.PRNGKey(seed)
    train._seeds = _seeds_split_from(jax.random.split(key)[0], num_envs)
    evaluation._seeds = _seeds_split_from(key, num_eval_envs)
    return train, evaluation, RenderEnv(evaluated, key, device)


def _seeds_split_from(key: jax.Array, count: int) -> list[int]:
    """The seeds whose keys are those that FastTD3 starts from."""
    return [high << 32 | low for high, low in jax.random.split(key, count).tolist()]


class _InStep(TrainEnv):
    """A training env whose first episodes all have their full length, as FastTD3's do."""

    def reset_with_critic_obs(self) -> tuple[AnyArray, AnyArray]:
        result = self.batch.reset([None] * self.num_envs if self._started else self._seeds)
        self._started = True
        return self._split(result.obs)


class RenderEnv:
    """A single env to film in. `state` is Playground's, and the next step obeys changes to it."""

    num_envs = 1

    def __init__(self, loaded: upstream.Loaded, key: jax.Array, device: Device) -> None:
        _, self._task, self.max_episode_steps = loaded
        self._keys, self._device = jax.device_put(jax.random.split(key, 1), device), device
        self._tensor = exporter("torch", device.platform == "cpu")
        self._reset = jax.jit(jax.vmap(lambda key: _firmly_typed(self._task.reset(key))))
        self._step = jax.jit(jax.vmap(self._act))
        self.state: State = None

    def _act(self, state: State, action: jax.Array) -> State:
        def once(state: State, _: None) -> tuple[Any, jax.Array]:
            state = _firmly_typed(self._task.step(state, action.clip(-1, 1).astype(float)))
            return state, state.reward

        state, rewards = jax.lax.scan(once, state, length=self._task.action_repeat)
        return state.replace(reward=rewards.sum())

    def reset(self) -> AnyArray:
        """Start the same episode at every call, and return its observation."""
        self.state = self._reset(self._keys)
        return self._observation()

    def step(self, actions: AnyArray) -> tuple[AnyArray, AnyArray, AnyArray, None]:
        """Take one step, and return `obs, reward, done, None`."""
        if self.state is None:
            raise ResetNeededError("Call reset() first.")
        actions = import_actions(actions, (1, self._task.action_size), self._device)
        self.state = self._step(jax.device_put(self.state, self._device), actions)
        reward, done = self._tensor(self.state.reward), self._tensor(self.state.done)
        return self._observation(), reward, done, None

    def _observation(self) -> AnyArray:
        obs = self.state.obs
        return self._tensor(obs["state"] if isinstance(obs, dict) else obs)

    def render_trajectory(self, trajectory: Sequence[State]) -> list[NDArray[np.uint8]]:
        """Draw a frame for each `state` that was collected."""
        camera = "track" if "Joystick" in self._task.name else None
        with filming(self._task, _WIDTH, _HEIGHT, camera) as frame_of:
            return [
                frame_of(jax.tree.map(lambda rows: np.asarray(rows)[0], one)) for one in trajectory
            ]


def _firmly_typed(state: State) -> State:
    """Give every leaf a fixed type. One that is weakly typed at first would compile twice."""
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), state)
