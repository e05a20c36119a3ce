"""A training env and an evaluation env on torch tensors, as a variant of FastTD3 takes them."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from gymnasium.vector import AutoresetMode

from envcore import OptionError
from envcore.jax_batch import (
    Device,
    JaxBatch,
    JaxOptions,
    Result,
    exporter,
    find_device,
    import_actions,
    prepare_jax,
)
from envcore.options import require_bool, require_int
from envcore.toolkit.aliases import AnyArray, Observation, OptionMap, Unchecked
from envcore.toolkit.atomic import PathLike
from envcore.toolkit.video import video_writer
from envcore_playground import upstream
from envcore_playground.definitions import define
from envcore_playground.settings import TaskOptions
from envcore_playground.tasks import CUSTOM

# Seeds of runs, and of their training and evaluation envs, never meet.
_SEEDS_PER_RUN, _FIRST_EVAL_SEED = 2**32, 2**31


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
    step_values: int = 5,
    config_overrides: OptionMap | None = None,
    impl: str = "auto",
    fresh_starts: bool = True,
    num_threads: int | None = None,
    task: Unchecked = None,
    randomizer: Unchecked = None,
    model: OptionMap | None = None,
    model_scale: OptionMap | None = None,
) -> tuple["TrainEnv", "EvalEnv"]:
    """Make a training env and an evaluation env. For FastTD3's own `train.py`, see `fasttd3`.

    Tuned rewards and domain randomisation reach the training env only.
    """
    first_seed = require_int("seed", seed, 0, _SEEDS_PER_RUN - 1) * _SEEDS_PER_RUN
    num_envs = require_int("num_envs", num_envs, 1)
    num_eval_envs = require_int("num_eval_envs", num_eval_envs, 1)
    step_values = require_int("step_values", step_values, 4, 5)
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
    return (
        TrainEnv(
            trained,
            num_envs,
            device,
            AutoresetMode.SAME_STEP,
            first_seed,
            step_values,
            fresh_starts,
        ),
        EvalEnv(
            evaluated,
            num_eval_envs,
            device,
            AutoresetMode.DISABLED,
            first_seed + _FIRST_EVAL_SEED,
            step_values,
        ),
    )


def load_pair(
    env_name: Unchecked,
    task: Unchecked,
    training: TaskOptions,
    device_rank: int | None,
    num_envs: int,
    num_eval_envs: int,
) -> tuple[upstream.Loaded, upstream.Loaded, Any]:
    """Load the task to train on and the plain one to evaluate on, and return their device too."""
    if (env_name == CUSTOM) != (task is not None):
        raise OptionError(f'Give task together with env_name="{CUSTOM}", or name it in env_name.')
    definition = define(env_name if task is None else task)
    exporter("torch")
    plain = dataclasses.replace(
        training, use_tuned_reward=False, use_domain_randomization=False, randomizer=None
    )
    device = find_device("cpu") if training.impl == "mujoco" else _device_of_rank(device_rank)
    trained = upstream.load(definition, training, device, num_envs)
    return trained, upstream.load(definition, plain, device, num_eval_envs), device


def _device_of_rank(rank: int | None) -> Device:
    """Find the device of a process's rank. With no GPU, every rank means the CPU."""
    prepare_jax()
    if rank is not None:
        rank = require_int("device_rank", rank, minimum=0)
    return find_device(None if jax.default_backend() == "cpu" else rank)


class _TorchEnv:
    """The base of both envs. `upstream` is Playground's env, and `config` its settings."""

    def __init__(
        self,
        loaded: upstream.Loaded,
        num_envs: int,
        device: Device,
        mode: AutoresetMode,
        first_seed: int,
        step_values: int,
        fresh_starts: bool = True,
    ) -> None:
        self.upstream, task, self.max_episode_steps = loaded
        self.config, self.env_name = self.upstream._config, task.name
        self.batch = JaxBatch(task, num_envs, device, mode, self.max_episode_steps, fresh_starts)
        self.batch.set_clipping(True)  # as FastTD3's wrappers do
        self.num_envs, self.num_actions = num_envs, task.action_size
        space = self.batch.observation_space
        if isinstance(space, Mapping):
            shapes = {key: box.shape[0] for key, box in space.items()}
        else:
            shapes = {"state": space.shape[0]}
        if "state" not in shapes:
            raise OptionError(
                f"These envs give an observation named state, and {task.name} has only "
                f'{", ".join(shapes)}. Use envcore.make_vec with array_type="torch".'
            )
        self.num_obs: int = shapes["state"]
        self.num_privileged_obs: int | None = shapes.get("privileged_state")
        self.asymmetric_obs = self.num_privileged_obs is not None
        self._seeds: Sequence[int] = range(first_seed, first_seed + num_envs)
        self._step_values, self._tensor = step_values, exporter("torch", device.platform == "cpu")
        self._started = False

    def _split(self, obs: Observation) -> tuple[AnyArray, AnyArray]:
        """Return the actor's observation, and the critic's or `None`, as tensors."""
        if not isinstance(obs, dict):
            return self._tensor(obs), None
        return self._tensor(obs["state"]), self._tensor(
            obs["privileged_state"]
        ) if self.asymmetric_obs else None

    def _advance(self, actions: AnyArray) -> Result:
        return self.batch.step(
            import_actions(actions, (self.num_envs, self.num_actions), self.batch.device)
        )

    def _values(self, obs: Observation, result: Result, info: Any) -> tuple[AnyArray, ...]:
        done = (self._tensor(result.terminated) | self._tensor(result.truncated)).float()
        again = (done.clone(),) if self._step_values == 5 else ()
        return obs, self._tensor(result.reward), done, *again, info

    def close(self) -> None:
        """Free the batch."""
        self.batch.close()


class TrainEnv(_TorchEnv):
    """A batch for training, which resets an env in the step that ends its episode."""

    def reset(self) -> AnyArray:
        """Restart every env, and return the actor's observations."""
        return self.reset_with_critic_obs()[0]

    def reset_with_critic_obs(self) -> tuple[AnyArray, AnyArray]:
        """Restart every env, and return the actor's and the critic's observations.

        Each env's step count starts at a random point, so that time-outs spread out.
        """
        if not self._started:
            self._phases = np.random.default_rng(self._seeds[0])
        seeds = [None] * self.num_envs if self._started else self._seeds
        first_steps = self._phases.integers(self.max_episode_steps, size=self.num_envs)
        result = self.batch.reset(seeds, first_steps=first_steps)
        self._started = True
        return self._split(result.obs)

    def step(self, actions: AnyArray) -> tuple[AnyArray, ...]:
        """Step every env. Return `obs, reward, done, done, info`, or with `done` once."""
        result = self._advance(actions)
        (obs, critic), (last, last_critic) = self._split(result.obs), self._split(result.last_obs)
        means = self._tensor(result.last_metrics)[: len(self.batch.metric_names)].mean(dim=1)
        info = {
            "time_outs": (
                self._tensor(result.truncated) & ~self._tensor(result.terminated)
            ).float(),
            "diverged": self._tensor(result.diverged),
            "observations": {"critic": critic, "raw": {"obs": last, "critic_obs": last_critic}},
            "log": dict(zip(self.batch.metric_names, means.unbind(), strict=True)),
        }
        return self._values(obs, result, info)


class EvalEnv(_TorchEnv):
    """A batch for evaluation, which never resets by itself."""

    def reset(self) -> AnyArray:
        """Begin the same episodes at every call, and return the actor's observations."""
        return self._split(self.batch.reset(self._seeds).obs)[0]

    def reset_with_critic_obs(self) -> tuple[AnyArray, AnyArray]:
        """Reset, and return the actor's and the critic's observations."""
        return self._split(self.batch.reset(self._seeds).obs)

    def step(self, actions: AnyArray) -> tuple[AnyArray, ...]:
        """Step every env. One that is done goes on, so mask what it returns from then on."""
        result = self._advance(actions)
        return self._values(self._split(result.obs)[0], result, None)

    def save_video(
        self,
        path: PathLike,
        policy: Callable[[AnyArray], AnyArray],
        width: int = 640,
        height: int = 480,
        camera: str | int | None = None,
    ) -> float:
        """Reset, film the first env's episode to a .gif or .mp4, and give its return."""
        view, total = JaxOptions(width=width, height=height, camera=camera), 0.0
        with video_writer(path, 1 / self.batch.task.seconds_per_step) as add_frame:
            self.batch.open_film(view.filmed_shot)
            obs, done = self.reset(), [False]
            add_frame(self.batch.draw_some([0])[0])
            while not done[0]:
                obs, reward, done, *_ = self.step(policy(obs))
                total += float(reward[0])
                add_frame(self.batch.draw_some([0])[0])
        return total
