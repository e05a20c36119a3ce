"""Brax's tasks as pure functions, for neuroevolution. They work under `jit`, `vmap` and `scan`."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp

from envcore import OptionError
from envcore.actions import check_shape
from envcore.jax_batch import JaxOptions, State, filming
from envcore.options import require_positive
from envcore.toolkit.aliases import Action, AnyArray, Info, Observation
from envcore.toolkit.atomic import PathLike, check_writable, write_text
from envcore.toolkit.progress import progress_bar
from envcore.toolkit.video import video_writer
from envcore_brax import upstream
from envcore_brax.config import BraxConfig

Params: TypeAlias = Any  # a policy's weights, as any pytree

Act: TypeAlias = Callable[[Params, Observation], Action]


class BraxTask:
    """One of Brax's tasks, with methods that run a policy `act(params, obs)` on it.

    Those methods compile once for each `act`, so pass the same function each time.
    """

    def __init__(self, config: BraxConfig | None = None) -> None:
        self.config = config or BraxConfig()
        self.env, self._task = upstream.load(self.config)
        self._reset, self._step = jax.jit(self.env.reset), jax.jit(self._step_once)
        self._evaluate = jax.jit(self._returns, static_argnums=(1, 3))
        self._act_and_step = jax.jit(self._act_once, static_argnums=1)

    @functools.cached_property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of an observation."""
        return tuple(self._reset.eval_shape(jax.random.PRNGKey(0)).obs.shape)

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The shape of an action."""
        return (self.env.action_size,)

    def reset(self, key: jax.Array) -> tuple[Observation, State]:
        """Start an episode, and return `(obs, state)`."""
        state = self._reset(key)
        return state.obs, state

    def step(
        self, key: jax.Array, state: State, action: Action
    ) -> tuple[Observation, State, AnyArray, AnyArray, Info]:
        """Take a step, and return `(obs, state, reward, done, info)`. `key` is unused.

        It goes on past an episode's end, with no time limit and no restart. For those, give
        `envcore.make_jax`'s env to `envcore.jax_batch.wrap_for_training`.
        """
        state = self._step(state, jnp.asarray(action))
        return state.obs, state, state.reward, state.done != 0, {**state.info, **state.metrics}

    def _step_once(self, state: State, action: Action) -> State:
        check_shape(action.shape, self.output_shape)

        def once(state: State, _: None) -> tuple[Any, Any]:
            # Some tasks give a Python number for `done`; a scan needs the types to stay the same.
            new = jax.tree.map(
                lambda after, before: jnp.asarray(after, jnp.result_type(before)),
                self.env.step(state, action),
                state,
            )
            return new, new.reward

        if self.config.action_repeat == 1:
            return once(state, None)[0]
        state, rewards = jax.lax.scan(once, state, length=self.config.action_repeat)
        return state.replace(reward=rewards.sum())

    def _act_once(self, state: State, act: Act, params: Params) -> State:
        action = act(params, state.obs)
        transform = self.config.output_transform
        return self._step_once(state, jnp.asarray(transform(action) if transform else action))

    def evaluate(self, key: jax.Array, act: Act, params: Params) -> AnyArray:
        """Compute one episode's return. It ends when done, at its length, or on diverging."""
        return self._evaluate(key, act, params, False)

    def evaluate_population(self, key: jax.Array, act: Act, stacked_params: Params) -> AnyArray:
        """Compute a return for each member. All share one start, unless there is a key each."""
        return self._evaluate(key, act, stacked_params, True)

    def _returns(self, key: jax.Array, act: Act, params: Params, stacked: bool) -> AnyArray:
        def advance(state: State, params: Params) -> State:
            return self._act_once(state, act, params)

        if not stacked:
            return self._play(self._reset(key), functools.partial(advance, params=params))
        sizes = {leaf.shape[:1] for leaf in jax.tree.leaves(params)}
        if len(sizes) != 1 or sizes == {()}:
            raise OptionError(
                "Every array of stacked_params needs the same first axis: the population."
            )
        (size,) = sizes
        is_typed = jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
        if key.ndim > (0 if is_typed else 1):
            states = jax.vmap(self._reset)(key)
        else:
            states = jax.tree.map(
                lambda leaf: jnp.broadcast_to(leaf, size + leaf.shape), self._reset(key)
            )
        return self._play(states, lambda states: jax.vmap(advance)(states, params))

    def _play(self, state: State, advance: Callable[[State], State]) -> AnyArray:
        """Add up rewards until every member has ended.

        Those that have ended run on uncounted, which is cheaper than holding them still.
        """

        def one_step(loop: tuple[Any, Any, Any, Any]) -> tuple[Any, Any, Any, Any]:
            state, total, alive, steps = loop
            state = advance(state)
            alive &= is_finite(state)
            return (
                state,
                total + jnp.where(alive, state.reward, 0),
                alive & (state.done == 0),
                steps + 1,
            )

        begin = (state, jnp.zeros_like(state.reward), jnp.ones(state.reward.shape, bool), 0)
        return jax.lax.while_loop(
            lambda loop: loop[2].any() & (loop[3] < self.config.episode_steps), one_step, begin
        )[1]

    def show(
        self,
        key: jax.Array,
        act: Act,
        params: Params,
        save_path: PathLike = "episode.gif",
        height: int = 512,
        width: int = 512,
        duration: float = 0.1,
        camera: str | int | None = None,
    ) -> float:
        """Run one episode into a .gif, .mp4 or .html file, `duration` seconds a frame."""
        view = JaxOptions(width=width, height=height, camera=camera)
        rate = 1 / require_positive("duration", duration)
        is_page = Path(save_path).suffix.lower() == ".html"
        total = 0.0
        with (
            self._page(save_path, height) if is_page else self._film(save_path, view, rate) as add,
            progress_bar(self.config.episode_steps, "step") as bar,
        ):
            add(state := self._reset(key))
            for _ in range(self.config.episode_steps):
                state = self._act_and_step(state, act, params)
                if not is_finite(state):
                    break
                add(state)
                total += float(state.reward)
                bar.update()
                if state.done:
                    break
        return total

    @contextlib.contextmanager
    def _film(
        self, path: PathLike, view: JaxOptions, rate: float
    ) -> Iterator[Callable[[Any], None]]:
        camera = view.filmed_shot.cameras[0]
        with (
            video_writer(path, rate) as add_frame,
            filming(self._task, view.width, view.height, camera) as frame_of,
        ):
            yield lambda state: add_frame(frame_of(state))

    @contextlib.contextmanager
    def _page(self, path: PathLike, height: int) -> Iterator[Callable[[Any], None]]:
        from brax.io import html

        check_writable(path)
        states: list[State] = []
        yield lambda state: states.append(state.pipeline_state)
        system = self.env.sys.tree_replace({"opt.timestep": self.env.dt})  # plays in real time
        write_text(path, html.render(system, states, height=height, colab=False))


def is_finite(state: State) -> AnyArray:
    """Return whether a state's reward and observation are finite."""
    return jnp.isfinite(state.reward) & jnp.isfinite(state.obs).all(axis=-1)
