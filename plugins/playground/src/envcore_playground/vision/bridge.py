"""Answers a task's calls of `mjx.render`, while JAX traces it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from mujoco import mjx

from envcore import OptionError
from envcore.jax_batch import JaxTask, State, named_leaves
from envcore.toolkit.mujoco_drawing.posing import PICTURED_FIELDS
from envcore_playground.answering import Answers
from envcore_playground.upstream_types import MjxData, MjxModel, UpstreamEnv
from envcore_playground.vision.contexts import RenderContexts
from envcore_playground.vision.renderer import DATA_FIELDS, Renderer


def seeing(env: UpstreamEnv, task: JaxTask, contexts: RenderContexts, num_threads: int) -> JaxTask:
    """Run a task's calls for pictures on the host, where upstream's own kernel draws them."""
    loaded, renderers = named_leaves(env.mjx_model), dict[tuple[object, ...], Renderer]()

    def render(m: MjxModel, d: MjxData, ctx: Any) -> tuple[jax.Array, jax.Array, MjxData]:
        if ctx.key not in contexts:
            raise OptionError(
                f"{task.name} must make its render context in its constructor, by calling "
                "mjx.create_render_context."
            )
        own = {
            name: leaf
            for name, leaf in named_leaves(m).items()
            if name.startswith(PICTURED_FIELDS) and leaf is not loaded.get(name)
        }
        if (key := (ctx.key, *own)) not in renderers:
            renderers[key] = Renderer(contexts[ctx.key], list(own), num_threads)
        renderer, parts = (
            renderers[key],
            [*(getattr(d, name) for name in DATA_FIELDS), *own.values()],
        )
        row = jnp.concatenate([jnp.ravel(part) for part in parts], dtype=jnp.float32)
        assert task.host_calls
        drawn = task.host_calls.call(renderer, jax.lax.stop_gradient(row), sum(renderer.widths))
        colors, depths = jnp.split(drawn, renderer.widths[:1])
        return colors.astype(jnp.uint32), depths, d

    answers = Answers(env.unwrapped, lambda: {mjx.render: render, mjx.refit_bvh: _leave_as_it_is})

    def reset(key: jax.Array) -> State:
        with answers.given():
            return task.reset(key)

    def step(state: State, action: jax.Array) -> State:
        with answers.given():
            return task.step(state, action)

    def release() -> None:
        for renderer in list(renderers.values()):
            renderer.release()

    return dataclasses.replace(task, reset=reset, step=step, release=release)


def _leave_as_it_is(m: MjxModel, d: MjxData, ctx: object) -> MjxData:
    return d
