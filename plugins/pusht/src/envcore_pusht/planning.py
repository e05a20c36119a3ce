"""An expert that tries out sampled paths on snapshots of the compiled engine."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from envcore import OptionError
from envcore.options import require_positive
from envcore_pusht.engines.scene import read_block_points
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.shells.shared_methods import pusht_of
from envcore_pusht.simulation.episodes import Simulation
from envcore_pusht.simulation.snapshot import Snapshot
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

SAMPLES, ROUNDS, HORIZON, KNOTS = 192, 2, 12, 4
_FRESH_SHARE = 0.5  # of a first round's paths; the others vary the plan
_LEAST_NOISE, _MOST_NOISE = 0.3, 60.0  # pixels
_DETOUR = 400.0  # pixels that a plan must be able to travel, to get round the block
_LONGEST_HORIZON = 60
_HASTE = 0.3  # weight of the distance along the way, against that at the end
_NEARNESS = 0.01  # weight of the agent's distance from the block, beyond _REACH
_REACH = 110.0  # pixels
_CORNERS = np.array(world.BLOCK_CORNERS)


class Planner:
    """A policy for `envcore.evaluate`. It reads the simulator's state, not the observation.

    `max_speed` limits how far the target moves in a step, in pixels.
    """

    def __init__(self, envs: Any, max_speed: float | None = None) -> None:
        self._pusht = pusht_of(envs, "The planner")
        options = self._pusht.options
        if options.engine != "compiled":
            raise OptionError('The planner needs engine="compiled", whose snapshots are cheap.')
        self._max_speed = None if max_speed is None else require_positive("max_speed", max_speed)
        steps_for_detour = math.ceil(_DETOUR / (self._max_speed or math.inf))
        self._horizon = min(max(HORIZON, steps_for_detour), _LONGEST_HORIZON)
        self._trials = Simulation(
            replace(options, obs_type="state", goal_pose=world.GOAL_POSE, reset_to_state=None),
            SAMPLES,
        )
        # Row k spreads knot k over the steps, as a straight line to its neighbours.
        knots, steps = np.arange(KNOTS), np.linspace(0, KNOTS - 1, self._horizon)
        self._spread = np.maximum(0, 1 - np.abs(steps[:, None] - knots))
        self._generators: dict[int, np.random.Generator] = {}
        self._plans: dict[int, Array] = {}

    def reset(self, envs: Array, seeds: list[int]) -> None:
        for env, seed in zip(envs.tolist(), seeds, strict=True):
            self._generators[env] = np.random.default_rng(seed)
            self._plans.pop(env, None)

    def retire(self, envs: Array) -> None:
        for env in envs.tolist():
            self._generators.pop(env, None)

    def __call__(self, obs: Any = None) -> Array:
        snapshot, scenes = self._pusht.get_state(), self._pusht.simulation.scenes
        here = np.column_stack([scenes["agent_x"], scenes["agent_y"]])
        last = np.where(np.isnan(scenes["target"]), here, scenes["target"])
        actions = last.astype(np.float32)
        for env, generator in self._generators.items():
            if scenes["coverage"][env] <= world.SUCCESS_COVERAGE:
                plan = self._plans.get(env, np.tile(last[env], (self._horizon, 1)))
                plan = self._improve(plan, last[env], snapshot[env], generator)
                actions[env], self._plans[env] = plan[0], np.vstack([plan[1:], plan[-1:]])
        return actions

    def _improve(self, plan: Array, last: Array, now: Snapshot, rng: np.random.Generator) -> Array:
        for round_ in range(ROUNDS):
            self._trials.restore(now)
            sizes = np.exp(
                rng.uniform(math.log(_LEAST_NOISE), math.log(_MOST_NOISE), (SAMPLES, 1, 1))
            )
            paths = plan + self._spread @ (sizes * rng.standard_normal((SAMPLES, KNOTS, 2)))
            if round_ == 0:
                fresh = int(SAMPLES * _FRESH_SHARE)
                paths[-fresh:] = self._spread @ self._knots_round_block(fresh, rng)
            paths[0] = plan
            paths = self._feasible(paths, last)
            plan = paths[self._costs(paths).argmin()]
        return plan

    def _knots_round_block(self, count: int, rng: np.random.Generator) -> Array:
        """Paths that circle the block from where the agent is, and end by pushing in."""
        scene = self._trials.scenes[0]
        corners = self._corners()[0]
        middle = corners.mean(axis=0)
        bearing = math.atan2(scene["agent_y"] - middle[1], scene["agent_x"] - middle[0])
        turns = rng.uniform(-math.pi, math.pi, (count, 1)) * np.linspace(0.2, 1.3, KNOTS)
        radii = rng.uniform(70, 150, (count, KNOTS))
        knots = middle + radii[..., None] * np.stack(
            [np.cos(bearing + turns), np.sin(bearing + turns)], -1
        )
        knots[:, -1] = corners[rng.integers(len(corners), size=count)] + rng.normal(
            0, 25, (count, 2)
        )
        result: Array = knots
        return result

    def _feasible(self, paths: Array, last: Array) -> Array:
        """Inside the arena, under the speed limit, and in float32, as a store keeps actions."""
        paths = paths.clip(0, world.ARENA)
        if self._max_speed:
            for step in range(self._horizon):
                move = paths[:, step] - last
                length = np.maximum(np.hypot(*move.T), self._max_speed)[:, None]
                last = paths[:, step] = last + move * (self._max_speed / length)
        return paths.astype(np.float32).astype(np.float64)

    def _corners(self) -> Array:
        flat = np.empty((SAMPLES, _CORNERS.size))
        read_block_points(self._trials.scenes, self._trials.everyone, _CORNERS, flat)
        return flat.reshape(SAMPLES, -1, 2)

    def _costs(self, paths: Array) -> Array:
        """How far the block's corners are from the goal's, mostly at the end of each path."""
        scenes = self._trials.scenes
        x, y, angle = scenes["goal"][0]
        cos, sin = math.cos(angle), math.sin(angle)
        goal = _CORNERS @ np.array([[cos, sin], [-sin, cos]]) + (x, y)
        corners = []
        for targets in np.ascontiguousarray(paths.swapaxes(0, 1)):
            self._trials.engine.advance(self._trials.everyone, targets)
            corners.append(self._corners())
        gaps = np.array(corners) - goal
        distances = np.sqrt(gaps[..., 0] ** 2 + gaps[..., 1] ** 2).mean(axis=-1)
        middle = corners[-1].mean(axis=1)
        apart = np.hypot(scenes["agent_x"] - middle[:, 0], scenes["agent_y"] - middle[:, 1])
        costs: Array = distances[-1] + _HASTE * distances.mean(axis=0)
        costs += _NEARNESS * np.maximum(apart - _REACH, 0)
        return costs


def planner(envs: Any, max_speed: float | None = None) -> Planner:
    """The factory behind `--policy envcore_pusht:planner`."""
    return Planner(envs, max_speed)


def solve(seed: int, max_speed: float | None = None) -> tuple[list[Array], bool]:
    """The planner's actions from the public start for a seed, and whether they succeed."""
    env = PushTEnv(legacy=True)
    policy = Planner(env, max_speed)
    env.reset(seed=seed)
    policy.reset(np.zeros(1, int), [seed])
    actions: list[Array] = []
    while len(actions) < world.EPISODE_STEPS:
        actions.append(policy()[0])
        if env.step(actions[-1])[4]["is_success"]:
            return actions, True
    return actions, False
