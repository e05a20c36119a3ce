"""When a step of a manipulation task counts as a success."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import TypeAlias

import jax
import jax.numpy as jnp

from envcore.jax_batch import JaxTask, State
from envcore_playground.definitions import TaskDefinition
from envcore_playground.upstream_types import UpstreamEnv

Rule: TypeAlias = Callable[[UpstreamEnv, State], jax.Array]

_KEY = "is_success"
_CARRIED = 0.05  # metres: the threshold of upstream's PandaPickCubeCartesian
_SLID = 0.02  # metres, of the 0.1 to 0.3 that the cabinet must open
_INSERTED = 0.01  # metres from the socket's rear, which lies 0.048 inside it
_TURNED = math.radians(15)


def _near(point: jax.Array, target: jax.Array, most: float) -> jax.Array:
    return jnp.less(jnp.linalg.norm(point - target), most)


def _is_carried(env: UpstreamEnv, state: State) -> jax.Array:
    return _near(state.data.xpos[env._obj_body], state.info["target_pos"], _CARRIED)


def _is_carried_and_turned(env: UpstreamEnv, state: State) -> jax.Array:
    target = state.data.mocap_quat[env._mocap_target].ravel()
    cos_half_angle = jnp.abs(state.data.xquat[env._obj_body] @ target)
    return _is_carried(env, state) & (cos_half_angle > math.cos(_TURNED / 2))


def _is_open(env: UpstreamEnv, state: State) -> jax.Array:
    return _near(state.data.xpos[env._obj_body], state.info["target_pos"], _SLID)


def _is_handed_over(env: UpstreamEnv, state: State) -> jax.Array:
    return _near(state.data.xpos[env._box_body], state.info["target_pos"], _CARRIED)


def _is_inserted(env: UpstreamEnv, state: State) -> jax.Array:
    sites = state.data.site_xpos
    return _near(sites[env._peg_end2_site], sites[env._socket_rear_site], _INSERTED)


def _is_in_metric(name: str, env: UpstreamEnv, state: State) -> jax.Array:
    return jnp.asarray(state.metrics.get(name, 0)) > 0


_UPSTREAMS = {
    "LeapCubeReorient": "reward/success",
    "PandaPickCubeCartesian": "reward/success",
    "PandaRobotiqPushCube": "success",
}
_OURS: dict[str, Rule] = {
    "AlohaHandOver": _is_handed_over,
    "AlohaSinglePegInsertion": _is_inserted,
    "PandaOpenCabinet": _is_open,
    "PandaPickCube": _is_carried,
    "PandaPickCubeOrientation": _is_carried_and_turned,
}


def reporting_success(definition: TaskDefinition, env: UpstreamEnv, task: JaxTask) -> JaxTask:
    """Add the metric `is_success` to a task that has a rule for it, and no such metric.

    A subclass keeps upstream's rules. It does not get ours, since it may have another goal.
    """
    names = definition.stock_names
    if metric := next((_UPSTREAMS[name] for name in names if name in _UPSTREAMS), None):
        rule: Rule = functools.partial(_is_in_metric, metric)
    elif definition.has_stock_code and names[0] in _OURS:
        rule = _OURS[names[0]]
    else:
        return task
    has_its_own = False

    def reset(key: jax.Array) -> State:
        nonlocal has_its_own
        state = task.reset(key)
        has_its_own = _KEY in state.metrics
        return state.replace(metrics={_KEY: jnp.zeros(()), **state.metrics})

    def step(state: State, action: jax.Array) -> State:
        state = task.step(state, action)
        if has_its_own:
            return state
        return state.replace(metrics={**state.metrics, _KEY: rule(env, state).astype(float)})

    return dataclasses.replace(task, reset=reset, step=step)
