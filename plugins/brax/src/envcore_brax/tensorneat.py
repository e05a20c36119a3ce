"""Brax as a problem for TensorNEAT's `Pipeline`, which this module does not need to import."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from envcore import OptionError
from envcore.jax_batch import JaxOptions, State, filming
from envcore.options import require_bool, require_choice, require_int, require_positive
from envcore.toolkit.aliases import Action, AnyArray, Observation
from envcore.toolkit.atomic import PathLike
from envcore.toolkit.video import check_video_path, video_writer
from envcore_brax import upstream
from envcore_brax.config import EPISODE_STEPS, BraxConfig
from envcore_brax.functional import BraxTask, Params, is_finite

NeatState: TypeAlias = Any  # TensorNEAT's `State`

Forward: TypeAlias = Callable[[NeatState, Params, Observation], AnyArray]
ActionPolicy: TypeAlias = Callable[
    [jax.Array, Callable[[Observation], AnyArray], Observation], Action
]
Choose: TypeAlias = Callable[[jax.Array, Observation], Action]
_LEAST_SPREAD = 1e-6


class BraxProblem:
    """A problem with the arguments of TensorNEAT's `BraxEnv`, which uses its keys in the same way.

    Args:
        env_name: Upstream's name of the task.
        backend: Of its physics.
        max_step: The time limit. Brax's own, 1,000 steps, holds too.
        repeat_times: A fitness is the mean return of this many episodes.
        action_policy: `action_policy(key, forward, obs)` gives the action; `forward(obs)` is the
            network's output.
        obs_normalization: Standardise observations, by statistics that `setup` samples.
        sample_policy: `sample_policy(key, obs)` acts in the sampled episodes.
        sample_episodes: How many of them there are.

    Raises:
        OptionError: A value is unusable.
    """

    jitable = True

    def __init__(
        self,
        env_name: str = "ant",
        backend: str = "generalized",
        max_step: int = EPISODE_STEPS,
        repeat_times: int = 1,
        action_policy: ActionPolicy | None = None,
        obs_normalization: bool = False,
        sample_policy: Choose | None = None,
        sample_episodes: int = 0,
    ) -> None:
        self.max_step = require_int("max_step", max_step, 1)
        if max_step > EPISODE_STEPS:
            raise OptionError(
                f"Brax ends each episode after {EPISODE_STEPS} steps. Give a max_step up to that."
            )
        self.repeat_times = require_int("repeat_times", repeat_times, 1)
        self.obs_normalization = require_bool("obs_normalization", obs_normalization)
        self.sample_episodes = require_int("sample_episodes", sample_episodes, obs_normalization)
        if obs_normalization and not callable(sample_policy):
            raise OptionError("obs_normalization needs a function sample_policy(key, obs).")
        if not (action_policy is None or callable(action_policy)):
            raise OptionError("action_policy must be a function of (key, forward, obs).")
        self.env_name, self.backend = env_name, backend
        self.action_policy, self.sample_policy = action_policy, sample_policy
        self._task = BraxTask(BraxConfig(env_name, backend))
        self.input_shape, self.output_shape = self._task.input_shape, self._task.output_shape

    def setup(self, state: NeatState) -> NeatState:
        """Return TensorNEAT's state, adding the statistics of observations if they are wanted."""
        if not self.obs_normalization:
            return state
        keys = jax.random.split(state.randkey, self.sample_episodes)
        obs, counted = map(np.asarray, jax.jit(jax.vmap(self._sample))(keys))
        seen = obs[counted]
        return state.register(problem_obs_mean=seen.mean(0), problem_obs_std=seen.std(0))

    def _sample(self, key: jax.Array) -> AnyArray:
        def one_step(loop: Any, _: None) -> tuple[Any, tuple[Any, Any]]:
            world, key, alive = loop
            after, key = self._advance(self.sample_policy, world, key)
            return (after, key, alive & is_finite(after) & (after.done == 0)), (world.obs, alive)

        begin = (self._task.reset(jax.random.split(key)[0])[1], key, True)
        return jax.lax.scan(one_step, begin, length=self.max_step)[1]

    def evaluate(
        self, state: NeatState, randkey: jax.Array, act_func: Forward, params: Params
    ) -> AnyArray:
        """Compute one genome's fitness. An episode that goes non-finite ends there."""
        choose = functools.partial(self._choose, state, act_func, params)
        keys = jax.random.split(randkey, self.repeat_times)
        return jax.vmap(functools.partial(self._return_of, choose))(keys).mean()

    def _return_of(self, choose: Choose, key: jax.Array) -> AnyArray:
        def one_step(loop: Any) -> Any:
            world, key, total, steps, _ = loop
            world, key = self._advance(choose, world, key)
            sound = is_finite(world)
            total += jnp.where(sound, world.reward, 0)
            return world, key, total, steps + 1, sound & (world.done == 0)

        begin = (self._task.reset(jax.random.split(key)[0])[1], key, 0.0, 0, True)
        return jax.lax.while_loop(
            lambda loop: loop[4] & (loop[3] < self.max_step), one_step, begin
        )[2]

    def _choose(
        self, state: NeatState, act_func: Forward, params: Params, key: jax.Array, obs: Observation
    ) -> AnyArray:
        if self.obs_normalization:
            obs = (obs - state.problem_obs_mean) / (state.problem_obs_std + _LEAST_SPREAD)
        forward = functools.partial(act_func, state, params)
        return self.action_policy(key, forward, obs) if self.action_policy else forward(obs)

    def _advance(self, choose: Any, world: State, key: jax.Array) -> tuple[Any, Any]:
        return self._task.step(key, world, choose(key, world.obs))[1], jax.random.split(key)[0]

    def show(
        self,
        state: NeatState,
        randkey: jax.Array,
        act_func: Forward,
        params: Params,
        save_path: PathLike | None = None,
        height: int = 480,
        width: int = 480,
        output_type: str = "rgb_array",
        fps: float = 30,
    ) -> Any:
        """Print one episode's return. Give its frames, or save them as a "gif" or "mp4"."""
        require_choice("output_type", output_type, ("rgb_array", "gif", "mp4"))
        require_positive("fps", fps)
        view = JaxOptions(width=width, height=height)
        if save_path is None and output_type != "rgb_array":
            save_path = f"{self.env_name}.{output_type}"
        if save_path is not None:
            check_video_path(save_path)
        choose = functools.partial(self._choose, state, act_func, params)
        advance = jax.jit(functools.partial(self._advance, choose))
        worlds, key = [self._task.reset(randkey)[1]], jax.random.split(randkey)[0]
        while len(worlds) <= self.max_step and not worlds[-1].done:
            world, key = advance(worlds[-1], key)
            if not is_finite(world):
                break
            worlds.append(world)
        print("Total reward:", sum(float(world.reward) for world in worlds[1:]))
        _, task = upstream.load(self._task.config)
        with filming(task, view.width, view.height) as frame_of:
            frames = list(map(frame_of, worlds))
        if save_path is not None:
            with video_writer(save_path, fps) as add_frame:
                for frame in frames:
                    add_frame(frame)
        return np.stack(frames) if output_type == "rgb_array" else None

    def show_details(self, *args: Any, **kwargs: Any) -> None:
        """The pipeline may call this after each generation. There is nothing to add."""

    def show_config(self, registered_objects: Any = None) -> dict[str, str]:
        """Describe the settings, for the pipeline's record of a run."""
        return {name: str(value) for name, value in vars(self).items() if name != "_task"}
