"""An expert that tries out sampled paths by looking ahead on the compiled engine."""

import math
from typing import Any

import numpy as np

from envcore import OptionError
from envcore.options import require_positive
from envcore.toolkit.aliases import Observation, Unchecked
from envcore_pusht.engines.compiled.engine import CompiledEngine
from envcore_pusht.engines.scene import read_corners
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.shells.shared_methods import pusht_of
from envcore_pusht.task import shapes, world
from envcore_pusht.task.array_types import Array
from envcore_pusht.task.spaces import as_actions

SAMPLES, ROUNDS, HORIZON, KNOTS = 128, 2, 6, 4
_FRESH_SHARE = 0.5  # of a first round's paths; the others vary the plan
_LEAST_NOISE, _MOST_NOISE = 0.3, 60.0  # pixels
_DETOUR = 400.0  # pixels that a plan must be able to travel, to get round the block
_LONGEST_HORIZON = 60
_HASTE = 0.3  # weight of the distance along the way, against that at the end
_NEARNESS = 0.01  # weight of the agent's distance from the block, beyond _REACH
_REACH = 110.0  # pixels, for the default T
_USUAL_SPAN = 75.0  # pixels from the middle of the default T to its farthest corner, roughly
_RELATIVE_SPEED = 40.0  # pixels a step; the agent keeps up, so its actions stay within ±1
_AGENT_WEIGHT = 0.1  # of the agent's distance from its place in a goal state
_BLOCK_IS_HOME = 9.0  # pixels; then only the agent has to get there


def _corners(scenes: Array) -> Array:
    """Return the block's corners in any array of scenes of one shape, as (..., corners, 2)."""
    flat = scenes.reshape(-1)
    out = np.empty((len(flat), 8 * flat["part_count"][0]))
    read_corners(flat, np.arange(len(flat)), out)
    return out.reshape(*scenes.shape, -1, 2)


class _Aim:
    """The poses of one env's block that count as its goal, and the agent's goal if it has one."""

    def __init__(self, scene: Array, has_goal_state: bool) -> None:
        shape = shapes.SHAPES[shapes.NAMES[scene["block_shape"][0]]]
        state, posed = scene["goal_state"][0], scene.copy()
        x, y, angle = state[2:5] if has_goal_state else scene["goal"][0]
        posed["block_x"], posed["block_y"], posed["angle"] = 0, 0, 0
        local, cog = _corners(posed)[0], np.multiply(shape.cog, scene["block_scale"][0])
        turns = [0] if has_goal_state else shape.quarter_turns
        turned = [(local - cog) @ np.linalg.matrix_power([[0, 1], [-1, 0]], n) + cog for n in turns]
        cos, sin = math.cos(angle), math.sin(angle)
        self.goals = [corners @ np.array([[cos, sin], [-sin, cos]]) + (x, y) for corners in turned]
        self.agent = state[:2] if has_goal_state else None
        is_default = scene["block_shape"][0] == 0 and scene["block_scale"][0] == shape.default_scale
        span = np.linalg.norm(local - local.mean(axis=0), axis=1).max()
        self.size = 1.0 if is_default else max(float(span) / _USUAL_SPAN, 0.5)

    def costs(self, trace: Array) -> Array:
        """Rate each path by how far the block's corners are from the goal's, mostly at its end."""
        corners = _corners(trace)
        gaps = [corners - goal for goal in self.goals]
        distances = np.min(
            [np.sqrt(g[..., 0] ** 2 + g[..., 1] ** 2).mean(axis=-1) for g in gaps], 0
        )
        if self.agent is not None:
            away = np.hypot(trace["agent_x"] - self.agent[0], trace["agent_y"] - self.agent[1])
            is_home = distances < _BLOCK_IS_HOME
            distances += _AGENT_WEIGHT * np.where(is_home, away, away.max())
        middle, last = corners[-1].mean(axis=1), trace[-1]
        apart = np.hypot(last["agent_x"] - middle[:, 0], last["agent_y"] - middle[:, 1])
        costs: Array = distances[-1] + _HASTE * distances.mean(axis=0)
        costs += _NEARNESS * np.maximum(apart - _REACH * self.size, 0)
        return costs


class Planner:
    """A policy for `envcore.evaluate`. It reads the simulator's state, not the observation.

    `max_speed` limits how far the target moves in a step, in pixels.
    """

    def __init__(self, envs: Any, max_speed: float | None = None) -> None:
        self._simulation = pusht_of(envs, "The planner").simulation
        if not isinstance(self._simulation.engine, CompiledEngine):
            raise OptionError('The planner needs engine="compiled", which looks ahead cheaply.')
        self._engine = self._simulation.engine
        self._max_speed = None if max_speed is None else require_positive("max_speed", max_speed)
        if self._simulation.options.relative_actions:
            self._max_speed = min(self._max_speed or math.inf, _RELATIVE_SPEED)
        steps_for_detour = math.ceil(_DETOUR / (self._max_speed or math.inf))
        self._horizon = min(max(HORIZON, steps_for_detour), _LONGEST_HORIZON)
        # Row k spreads knot k over the steps, as a straight line to its neighbours.
        knots, steps = np.arange(KNOTS), np.linspace(0, KNOTS - 1, self._horizon)
        self._spread = np.maximum(0, 1 - np.abs(steps[:, None] - knots))
        self._generators: dict[int, np.random.Generator] = {}
        self._plans: dict[int, Array] = {}

    def reset(self, envs: Array, seeds: list[int]) -> None:
        """Forget the plans of these envs, and seed a generator for each."""
        for env, seed in zip(envs.tolist(), seeds, strict=True):
            self._generators[env] = np.random.default_rng(seed)
            self._plans.pop(env, None)

    def retire(self, envs: Array) -> None:
        """Stop planning for these envs."""
        for env in envs.tolist():
            self._generators.pop(env, None)

    def __call__(self, obs: Observation = None) -> Array:
        scenes, options = self._simulation.scenes, self._simulation.options
        here = np.column_stack([scenes["agent_x"], scenes["agent_y"]])
        last = np.where(np.isnan(scenes["target"]), here, scenes["target"])
        targets = last.copy()
        for env, generator in self._generators.items():
            is_done = scenes["coverage"][env] > scenes["success_threshold"][env]
            if options.reaches_goal_state or not is_done:
                plan = self._plans.get(env, np.tile(last[env], (self._horizon, 1)))
                plan = self._improve(env, plan, last[env], generator)
                targets[env], self._plans[env] = plan[0], np.vstack([plan[1:], plan[-1:]])
        return as_actions(options, targets, scenes)

    def _improve(self, env: int, plan: Array, last: Array, rng: np.random.Generator) -> Array:
        """Sample paths round a plan for some rounds, and return the best one."""
        scene, sources = self._simulation.scenes[env : env + 1], np.full(SAMPLES, env)
        aim = _Aim(scene, self._simulation.options.reaches_goal_state)
        for round_ in range(ROUNDS):
            sizes = np.exp(
                rng.uniform(math.log(_LEAST_NOISE), math.log(_MOST_NOISE), (SAMPLES, 1, 1))
            )
            paths = plan + self._spread @ (sizes * rng.standard_normal((SAMPLES, KNOTS, 2)))
            if round_ == 0:
                fresh = int(SAMPLES * _FRESH_SHARE)
                paths[-fresh:] = self._spread @ _knots_round_block(scene, aim, fresh, rng)
            paths[0] = plan
            paths = self._feasible(paths, last)
            by_step = np.ascontiguousarray(paths.swapaxes(0, 1))
            plan = paths[
                aim.costs(self._engine.look_ahead(sources, by_step, absolute=True)).argmin()
            ]
        return plan

    def _feasible(self, paths: Array, last: Array) -> Array:
        """Keep paths in the arena and under the speed limit, and round them as a store would."""
        paths = paths.clip(0, world.ARENA)
        if self._max_speed:
            for step in range(self._horizon):
                move = paths[:, step] - last
                length = np.maximum(np.hypot(*move.T), self._max_speed)[:, None]
                last = paths[:, step] = last + move * (self._max_speed / length)
        return paths.astype(np.float32).astype(np.float64)


def _knots_round_block(scene: Array, aim: _Aim, count: int, rng: np.random.Generator) -> Array:
    """Sample the knots of paths that circle the block and end by pushing into it."""
    corners = _corners(scene)[0]
    middle = corners.mean(axis=0)
    bearing = math.atan2(scene["agent_y"][0] - middle[1], scene["agent_x"][0] - middle[0])
    turns = rng.uniform(-math.pi, math.pi, (count, 1)) * np.linspace(0.2, 1.3, KNOTS)
    radii = rng.uniform(70, 150, (count, KNOTS)) * aim.size
    knots: Array = middle + radii[..., None] * np.stack(
        [np.cos(bearing + turns), np.sin(bearing + turns)], -1
    )
    knots[:, -1] = corners[rng.integers(len(corners), size=count)] + rng.normal(0, 25, (count, 2))
    if aim.agent is not None:  # or else at the agent's own goal
        knots[::4, -1] = aim.agent
    return knots


def planner(envs: Any, max_speed: float | None = None) -> Planner:
    """Make the planner for a batch. This is the factory behind `--policy envcore_pusht:planner`."""
    return Planner(envs, max_speed)


def solve(
    seed: int, max_speed: float | None = None, **options: Unchecked
) -> tuple[list[Array], bool]:
    """Plan one episode from a seed's public start. Return the actions, and whether they succeed."""
    env = PushTEnv(**{"legacy": True, **options})
    policy = Planner(env, max_speed)
    env.reset(seed=seed)
    policy.reset(np.zeros(1, int), [seed])
    actions: list[Array] = []
    while len(actions) < world.EPISODE_STEPS:
        actions.append(policy()[0])
        if env.step(actions[-1])[4]["is_success"]:
            return actions, True
    return actions, False
