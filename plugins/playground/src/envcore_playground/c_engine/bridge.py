"""Answers a task's calls for physics, while JAX traces it."""

import contextlib
import dataclasses
import functools
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
from mujoco import mjx
from mujoco_playground._src import mjx_env

from envcore import OptionError
from envcore.jax_batch import JaxTask, State
from envcore.toolkit.aliases import NumpyArray, Unchecked
from envcore_playground.answering import Answers
from envcore_playground.c_engine.data import Data, Layout, UnservedFieldError
from envcore_playground.c_engine.host import STATE, Host
from envcore_playground.c_engine.passed_models import PassedModels
from envcore_playground.task_models import mocap_poses
from envcore_playground.upstream_types import MjxData, MjxModel, UpstreamEnv


class OnCEngine:
    """Runs a task's `reset` and `step` with the C engine's physics.

    At first its data has every field. Trace both once, and call `drop_unused_fields`.
    """

    def __init__(self, env: UpstreamEnv, task: JaxTask, num_threads: int) -> None:
        self._task, self._num_threads = task, num_threads
        self._env, self._loaded = env, env.mjx_model
        self._models = PassedModels(env)
        self._layout = Layout(self._models.default)
        self._hosts: dict[tuple[object, ...], Host] = {}
        self._answers = Answers(
            env.unwrapped,
            lambda: {
                mjx_env.make_data: self._make_data,
                mjx_env.step: self._control_step,
                mjx.make_data: self._make_data,
                mjx.step: functools.partial(self._compute, substeps=1),
                mjx.forward: self._compute,
            },
        )

    def drop_unused_fields(self) -> None:
        """From now on, carry only the fields that the task has used."""
        self._layout = Layout(self._models.default, self._layout.used)

    def release(self) -> None:
        """End the engine's threads. Another env that shares it starts them again."""
        for host in list(self._hosts.values()):
            host.release()

    def reset(self, key: jax.Array) -> State:
        """Run the task's `reset`, with our answers to its calls for physics."""
        with self._answering():
            return self._with_our_data(self._task.reset(key))

    def step(self, state: State, action: jax.Array) -> State:
        """Run the task's `step`, with our answers to its calls for physics."""
        with self._answering():
            return self._with_our_data(self._task.step(state, action))

    @contextlib.contextmanager
    def _answering(self) -> Iterator[None]:
        with self._answers.given():
            try:
                yield
            except UnservedFieldError as error:
                if call := _mjx_call_in(error):
                    raise OptionError(
                        f'This task calls mjx.{call} in a way that needs impl="jax". The C engine '
                        "answers mjx.step, mjx.forward and mjx.make_data, called by their names."
                    ) from error
                raise

    def _with_our_data(self, state: State) -> State:
        """Convert any of MJX's own data in a state, so that its physics cannot run unnoticed."""

        def is_theirs(node: object) -> bool:
            return isinstance(node, mjx.Data)

        return jax.tree.map(
            lambda node: Data.of(self._layout, node) if is_theirs(node) else node,
            state,
            is_leaf=is_theirs,
        )

    def _make_data(self, *models: Unchecked, **given: Unchecked) -> Data:
        """Stand in for both kinds of `make_data`. What sizes Warp's buffers is ignored."""
        model, *more = models or (given.get("model", given.get("m")),)
        if (model.nq, model.nbody) != (self._models.default.nq, self._models.default.nbody):
            raise OptionError('This task simulates a second model, which needs impl="jax".')
        in_order = ("qpos", "qvel", "ctrl", "act", "mocap_pos", "mocap_quat")
        given |= {n: v for n, v in zip(in_order, more, strict=False) if hasattr(v, "shape")}
        values = {name: given[name] for name in STATE if given.get(name) is not None}
        placing = model if self._env.mjx_model is self._loaded else self._env.mjx_model
        starts = {"qpos": model.qpos0, **mocap_poses(placing)}
        return Data.blank(self._layout).replace(**{**starts, **values})

    def _control_step(
        self, model: MjxModel, data: MjxData, action: jax.Array, n_substeps: int = 1
    ) -> Data:
        ours = Data.of(self._layout, data)
        if n_substeps:
            return self._compute(model, ours.replace(ctrl=action), n_substeps)
        return ours

    def _compute(self, m: MjxModel, d: MjxData, substeps: int = 0) -> Data:
        """Take some physics steps on the host, or with none, do `mj_forward`."""
        data = Data.of(self._layout, d)
        (layout, fields), (model, varied) = data.held(), self._models.split(m)
        given = [*(fields[name] for name in layout.state), *varied.values()]
        names = layout.state + layout.derived
        ends = np.cumsum([fields[name].size for name in names])
        steps = _Steps(self._host(model, layout, tuple(varied)), substeps)
        calls = self._task.host_calls
        assert calls
        on_host: Any = jax.custom_jvp(lambda row: calls.call(steps, row, int(ends[-1])))
        on_host.defjvp(_refuse_gradient)
        row = on_host(jnp.concatenate([jnp.ravel(part) for part in given], dtype=jnp.float32))
        return data.with_fields(dict(zip(names, jnp.split(row, ends[:-1]), strict=True)))

    def _host(self, model: mujoco.MjModel, layout: Layout, varied: tuple[str, ...]) -> Host:
        if (key := (id(model), layout, varied)) not in self._hosts:
            self._hosts[key] = Host(model, layout.state, layout.derived, varied, self._num_threads)
        return self._hosts[key]


@dataclasses.dataclass(frozen=True)
class _Steps:
    """Some steps on a host, as a function that equals any other which takes the same."""

    host: Host
    substeps: int

    def __call__(self, rows: NumpyArray, out: NumpyArray) -> None:
        self.host.run(self.substeps, rows, out)


def _refuse_gradient(*_: object) -> NoReturn:
    raise OptionError(
        "MuJoCo's C engine, which is the default on a CPU, has no gradients. Make the env with "
        'impl="jax".'
    )


def _mjx_call_in(error: BaseException) -> str | None:
    """Name the outermost of MJX's public functions that an error came through."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        name = frame.f_code.co_name
        if frame.f_globals.get("__name__", "").startswith("mujoco.mjx.") and hasattr(mjx, name):
            return name
    return None
