"""A task's `reset` and `step` for a batch, over only those arrays that the next step reads.

A simulator's state is mostly values that each step computes afresh. Leaving them out lets the
compiler skip work, and makes a spare start per env cheap to keep and to swap in.
"""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from envcore.errors import PluginError
from envcore.jax_batch.task import SUCCESS, JaxTask, Observation, Params, Pose, State

KEY = jax.ShapeDtypeStruct((2,), jnp.uint32)


class Outputs(NamedTuple):
    """What each env shows: its observation, its pose for drawing, and a column per metric.

    The columns of a joystick's report follow those of the metrics.
    """

    obs: Observation
    pose: Pose
    metrics: jax.Array


class Conditions(NamedTuple):
    """What differs between envs, beside their states: the model's fields, and a held command.

    `task_number` is that of the task's host calls, if it makes any.
    """

    params: Params
    command: jax.Array | None
    task_number: jax.Array | None


class BatchState(NamedTuple):
    """The arrays that a batch's next step reads, by their index among the leaves of a state.

    `physics` and `info` have a row per env; `info` holds the leaves of the state's `info` and
    `metrics`. `shared` has Warp's buffers, which serve the whole batch.
    """

    physics: dict[int, jax.Array]
    info: dict[int, jax.Array]
    shared: dict[int, jax.Array]
    outputs: Outputs


def zeros(shapes: Any) -> Any:
    """Make a pytree of zeros with the given shapes and types."""
    return jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes)


def counted_step(task: JaxTask, steps: ArrayLike, state: State, action: jax.Array) -> State:
    """Take one step, with the episode's steps in `info`, if the task expects them there."""
    has_info = isinstance(getattr(state, "info", None), Mapping) and hasattr(state, "replace")
    if not (task.is_told_steps and has_info):
        return task.step(state, action)
    own = {key: value for key, value in state.info.items() if key == "steps"}
    new = task.step(state.replace(info={**state.info, "steps": jnp.asarray(steps, float)}), action)
    if not hasattr(new, "info"):  # which `check_contract` reports
        return new
    # The batch keeps the count, so the state gets back what it had.
    return new.replace(info={key: one for key, one in new.info.items() if key != "steps"} | own)


def _lasting_info(task: JaxTask, state: State) -> dict[str, Any]:
    info = getattr(state, "info", None)
    if not isinstance(info, Mapping):
        return {}
    return {key: info[key] for key in task.lasting_info if key in info}


class Dynamics:
    """Traces a task for one batch size, and finds which of its state's arrays must be kept."""

    def __init__(self, task: JaxTask, num_envs: int, shows_info: bool) -> None:
        self._task = task
        # Jitted, so that Python traces each of them once.
        self._reset, self._step = jax.jit(self._reset_one), jax.jit(self._step_all)
        keys = jax.ShapeDtypeStruct((num_envs, *KEY.shape), KEY.dtype)
        self.param_shapes = jax.eval_shape(task.randomize, keys)
        self.command_shape: Any = None
        if task.joystick:
            self.command_shape = jax.ShapeDtypeStruct((num_envs, task.joystick.size), jnp.float32)
        numbers: Any = task.host_calls and jax.ShapeDtypeStruct((num_envs,), jnp.int32)
        self._conditions = Conditions(self.param_shapes, self.command_shape, numbers)
        one_env = jax.tree.map(
            lambda p: jax.ShapeDtypeStruct(p.shape[1:], p.dtype), self._conditions
        )
        single = self._reset.eval_shape(KEY, one_env)
        self.single_obs_shapes = single.obs
        self.metric_names = sorted(single.metrics)
        self.report_shapes = jax.eval_shape(self._report, single)

        batched = jax.eval_shape(jax.vmap(lambda _: zeros(single)), keys)
        by_path, self._structure = jax.tree.flatten_with_path(batched)
        self._shapes = [jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) for _, leaf in by_path]
        self.leaf_names = [
            jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in by_path
        ]
        self.action_shape = jax.ShapeDtypeStruct((num_envs, task.action_size), jnp.float32)
        self._steps_shape = jax.ShapeDtypeStruct((num_envs,), jnp.int32)
        self._lasting = _lasting_info(
            task, jax.tree.unflatten(self._structure, range(len(by_path)))
        )
        self.lasting_leaves = set(jax.tree.leaves(self._lasting))
        self._groups: tuple[list[int], list[int], list[int]] = ([], [], [])
        alone = jax.tree.leaves(single)
        for index in self._live_leaves(self.lasting_leaves if shows_info else ()):
            path, leaf = by_path[index]
            if not leaf.size:  # XLA would still schedule a copy of it, at each step
                continue
            is_info = getattr(path[0], "name", None) in ("info", "metrics")
            self._groups[2 if leaf.ndim == alone[index].ndim else int(is_info)].append(index)
        self.shapes = jax.eval_shape(lambda state: self._pack(*self._flatten(state)), batched)

    @contextlib.contextmanager
    def _under(self, conditions: Conditions) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._task.use_params(conditions.params))
            if self._task.joystick and conditions.command is not None:
                stack.enter_context(self._task.joystick.holding(conditions.command))
            if self._task.host_calls and conditions.task_number is not None:
                stack.enter_context(self._task.host_calls.addressed_by(conditions.task_number))
            yield

    def _report(self, state: State) -> dict[str, jax.Array]:
        return dict(self._task.joystick.report(state)) if self._task.joystick else {}

    def _reset_one(self, key: jax.Array, conditions: Conditions) -> State:
        with self._under(conditions):
            return self._task.reset(key)

    def _step_one(
        self, state: State, action: jax.Array, conditions: Conditions, steps: jax.Array
    ) -> tuple[State, jax.Array]:
        def repeat(state: State, _: None) -> tuple[State, jax.Array]:
            state = counted_step(self._task, steps * self._task.action_repeat, state, action)
            return state, state.reward

        def repeat_alike(state: State, _: None) -> tuple[State, tuple[jax.Array, Any]]:
            new, reward = repeat(state, None)
            new = jax.tree.map(lambda a, b: jnp.asarray(a, b.dtype), new, state)
            return new, (reward, new.metrics.get(SUCCESS))

        with self._under(conditions):
            if self._task.action_repeat == 1:
                return repeat(state, None)
            state, (rewards, successes) = jax.lax.scan(
                repeat_alike, state, length=self._task.action_repeat
            )
        if successes is not None:
            state.metrics[SUCCESS] = successes.max(axis=0)
        return state, rewards.sum()

    def _step_all(
        self, leaves: list[jax.Array], actions: jax.Array, conditions: Conditions, steps: jax.Array
    ) -> tuple[list[jax.Array], Outputs, jax.Array, jax.Array]:
        actions = actions.astype(float)  # under `jax_enable_x64`, simulators keep them in float64
        state = jax.tree.unflatten(self._structure, leaves)
        state, reward = jax.vmap(self._step_one)(state, actions, conditions, steps)
        leaves, outputs = self._flatten(state)
        if [leaf.shape for leaf in leaves] != [leaf.shape for leaf in self._shapes]:
            raise PluginError(f"{self._task.name}: step must return a state shaped like reset's.")
        leaves = [leaf.astype(old.dtype) for leaf, old in zip(leaves, self._shapes, strict=True)]
        return leaves, outputs, reward.astype(jnp.float32), state.done != 0

    def _flatten(self, state: State) -> tuple[list[jax.Array], Outputs]:
        count = len(state.reward)
        columns = [state.metrics[name].reshape(count, -1).mean(1) for name in self.metric_names]
        if columns:
            metrics = jnp.stack(columns, 1, dtype=jnp.float32)
        else:
            metrics = jnp.zeros((count, 0), jnp.float32)
        if self._task.joystick:
            reported = jax.tree.leaves(jax.vmap(self._report)(state))
            metrics = jnp.column_stack([metrics, *reported]).astype(jnp.float32)
        return jax.tree.leaves(state), Outputs(state.obs, dict(self._task.pose(state)), metrics)

    def _live_leaves(self, shown: Collection[int]) -> list[int]:
        """Find the indexes of the state's arrays that can affect a later output."""
        traced = self._step.trace(
            self._shapes, self.action_shape, self._conditions, self._steps_shape
        )
        try:
            from jax.interpreters.partial_eval import dce_jaxpr
        except ImportError:  # JAX promises nothing of it, and carrying all arrays is only slower
            return list(range(len(self._shapes)))
        jaxpr = getattr(traced.jaxpr, "jaxpr", traced.jaxpr)
        live = [index in shown for index in range(len(self._shapes))]
        while True:
            wanted = live + [True] * (len(jaxpr.outvars) - len(live))
            read = dce_jaxpr(jaxpr, wanted)[1]
            grown = [was or now for was, now in zip(live, read, strict=False)]
            if grown == live:
                return [index for index, is_live in enumerate(live) if is_live]
            live = grown

    def _pack(self, leaves: list[jax.Array], outputs: Outputs) -> BatchState:
        physics, info, shared = (
            {index: leaves[index] for index in group} for group in self._groups
        )
        return BatchState(physics, info, shared, outputs)

    def read_lasting(self, worlds: BatchState) -> dict[str, Any]:
        """Return the entries of `info` that outlast a restart."""
        shown: dict[str, Any] = jax.tree.map(
            lambda index: worlds.info.get(index, zeros(self._shapes[index])), self._lasting
        )
        return shown

    def with_lasting(self, worlds: BatchState, info: Mapping[str, Any]) -> BatchState:
        """Take the entries that outlast a restart from an info that a trainer may have changed."""
        given = jax.tree.leaves({key: info[key] for key in self._lasting})
        changed = {
            index: jnp.broadcast_to(leaf, worlds.info[index].shape).astype(worlds.info[index].dtype)
            for index, leaf in zip(jax.tree.leaves(self._lasting), given, strict=True)
            if index in worlds.info
        }
        return worlds._replace(info=worlds.info | changed)

    def start(self, keys: jax.Array, conditions: Conditions) -> BatchState:
        """Reset one env for each key."""
        return self._pack(*self._flatten(jax.vmap(self._reset)(keys, conditions)))

    def advance(
        self, worlds: BatchState, actions: jax.Array, conditions: Conditions, steps: jax.Array
    ) -> tuple[BatchState, jax.Array, jax.Array]:
        """Step every env. Return the new state, the rewards, and which envs are done."""
        kept = worlds.physics | worlds.info | worlds.shared
        leaves = [kept[i] if i in kept else zeros(shape) for i, shape in enumerate(self._shapes)]
        leaves, outputs, reward, done = self._step(leaves, actions, conditions, steps)
        return self._pack(leaves, outputs), reward, done
