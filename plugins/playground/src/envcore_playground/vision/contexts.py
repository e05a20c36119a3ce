"""Notes the render contexts that a task makes as it is constructed."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import mujoco
from mujoco import mjx

from envcore.toolkit.aliases import OptionDict
from envcore.toolkit.mujoco_drawing.tracing.warp_scope import quietly_on_the_cpu
from envcore.toolkit.patching import patched_for_this_thread


class RenderContext(NamedTuple):
    """What a task asked for, and a context for one env, which says how pictures are packed."""

    model: mujoco.MjModel
    settings: OptionDict
    for_one_env: Any


RenderContexts: TypeAlias = dict[int, RenderContext]  # by upstream's key


@contextlib.contextmanager
def noting_render_contexts() -> Iterator[RenderContexts]:
    """In this block `mjx.create_render_context` makes room for one env, whatever its `nworld`."""
    create, contexts = mjx.create_render_context, RenderContexts()

    def for_one_env(
        mjm: mujoco.MjModel, nworld: int, devices: object = None, **settings: Any
    ) -> Any:
        with quietly_on_the_cpu():
            context = create(mjm, 1, **settings)
        contexts[context.key] = RenderContext(mjm, settings, context)
        return context

    with patched_for_this_thread(mjx, "create_render_context", for_one_env):
        yield contexts
