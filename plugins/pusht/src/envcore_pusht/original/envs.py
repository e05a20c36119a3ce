"""What the copies of the original file have in common, as shells on the compiled engine."""

import inspect
import math
from collections.abc import Mapping
from types import FunctionType
from typing import Any, ClassVar

import numpy as np

from envcore import ResetNeededError
from envcore.actions import checked_action
from envcore.options import require_array, require_choice, require_int
from envcore.toolkit.aliases import Action, Info, Observation, OptionDict, Unchecked
from envcore_pusht.engines.compiled.engine import CompiledEngine
from envcore_pusht.original.gym_base import Env, spaces
from envcore_pusht.shells.env import PushTEnv
from envcore_pusht.shells.teleop import TeleopAgent
from envcore_pusht.simulation import streams
from envcore_pusht.task import keypoints, starts, world
from envcore_pusht.task.array_types import Array

_INFO_KEYS = ("pos_agent", "vel_agent", "block_pose", "goal_pose", "n_contacts")
_RANDOM_SEEDS = 25536


def with_defaults(method: Any, **defaults: object) -> Any:
    """Copy a method with other defaults. Unlike a `partial`'s, they may be given by position."""
    own = list(inspect.signature(method).parameters.values())[1:]
    values = tuple(defaults.get(one.name, one.default) for one in own)
    return FunctionType(method.__code__, method.__globals__, argdefs=values)


class OldEnv(Env):  # type: ignore[misc]
    """The old `gym` interface. As there, the options are attributes, and `reset` reads them anew.

    `pygame_version` is the one addition: it picks whose pixels to draw.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "render.modes": ["human", "rgb_array"],
        "video.frames_per_second": world.CONTROL_RATE,
    }
    reward_range = (0.0, 1.0)
    window_size, control_hz, sim_hz = world.ARENA, world.CONTROL_RATE, round(1 / world.DT)
    pygame_version = "2.1"
    _ends_on_success = False
    _option_names: tuple[str, ...] = (
        *("legacy", "block_cog", "damping", "render_action", "render_size", "pygame_version"),
    )

    def __init__(
        self,
        legacy: bool = False,
        block_cog: Unchecked = None,
        damping: float | None = None,
        render_action: bool = True,
        render_size: int = 96,
        reset_to_state: Unchecked = None,
    ) -> None:
        self.legacy, self.block_cog, self.damping = legacy, block_cog, damping
        self.render_action, self.render_size = render_action, render_size
        self.reset_to_state = reset_to_state
        self.k_p, self.k_v = world.STIFFNESS, world.AGENT_DAMPING
        self.success_threshold = world.SUCCESS_COVERAGE
        self.goal_pose: Any = np.array(world.GOAL_POSE)
        self.latest_action: Any = None
        self.coverage_arr: list[float] = []
        self._built_from = ""
        self._applied: tuple[Any, ...] = ()
        self._generator = np.random.RandomState(0)
        self._build()
        self.seed()
        highs = np.array([world.ARENA] * 4 + [math.tau])
        self.observation_space = spaces.Box(np.zeros(5), highs, dtype=np.float64)
        self.action_space = spaces.Box(np.zeros(2), highs[:2], dtype=np.float64)

    def _build(self) -> None:
        options = {name: getattr(self, name) for name in self._option_names}
        if (described := repr(options)) != self._built_from:
            env = PushTEnv(**options, **self._fixed_options())
            if self._built_from:
                env.simulation.scenes["mask_stream"] = self._env.simulation.scenes["mask_stream"]
                self._env.close()
            self._env: PushTEnv = env
            self._built_from, self._applied = described, ()

    def _fixed_options(self) -> OptionDict:
        return {}

    def seed(self, seed: int | None = None) -> None:
        """Set the start of every later `reset`, and restart the stream of keypoint masks."""
        seed = np.random.randint(0, _RANDOM_SEEDS) if seed is None else seed
        self._seed = require_int("seed", seed, 0, starts.LARGEST_ORIGINAL_SEED)
        self.np_random = np.random.default_rng(self._seed)
        self._env.simulation.scenes["mask_stream"] = streams.seeded_words(self._seed)

    def reset(self) -> Observation:
        """Start the seed's episode with the default goal, and return the observation."""
        self._build()
        simulation, start = self._env.simulation, self.reset_to_state
        if start is None:
            start = starts.original_start(self._generator, self._seed)
        masks = simulation.scenes["mask_stream"].copy()
        simulation.reset(simulation.everyone, None, {"reset_to_state": start})
        simulation.scenes["mask_stream"] = masks
        simulation.observer.draw_visibility(simulation.everyone)
        self.goal_pose, self.success_threshold = np.array(world.GOAL_POSE), world.SUCCESS_COVERAGE
        self.latest_action, self.coverage_arr, self._applied = None, [], ()
        return self._get_obs()

    def _obey_attributes(self) -> None:
        """Pass on the goal, gains and threshold, which users may have assigned."""
        if not self._env.simulation.started:
            raise ResetNeededError("Call reset() first.")
        goal = (
            self.goal_pose.tolist() if hasattr(self.goal_pose, "tolist") else list(self.goal_pose)
        )
        if (wanted := (goal, self.k_p, self.k_v, self.success_threshold)) != self._applied:
            env = self._env
            env.goal_pose, env.k_p, env.k_v, env.success_threshold = wanted
            self._applied = wanted

    def step(self, action: Action) -> tuple[Observation, float, bool, Info]:
        """Take one step, and return the observation, reward, done and info."""
        self._obey_attributes()
        simulation = self._env.simulation
        if action is None:
            simulation.idle()
        else:
            simulation.step(simulation.everyone, checked_action(action, (2,))[None])
            self.latest_action = action
        obs, reward, info = simulation.observer.read_single(simulation.everyone)
        self.coverage_arr.append(info["coverage"])
        done = self._ends_on_success and info["is_success"]
        return self._converted(obs), reward, done, {key: info[key] for key in _INFO_KEYS}

    def _converted(self, obs: Observation) -> Observation:
        return obs

    def _read(self) -> tuple[Observation, float, Info]:
        self._obey_attributes()
        return self._env.simulation.observer.read_single(self._env.simulation.everyone)

    def _get_obs(self) -> Observation:
        return self._converted(self._read()[0])

    def _get_info(self) -> Info:
        info = self._read()[2]
        return {key: info[key] for key in _INFO_KEYS}

    def render(self, mode: str = "rgb_array") -> Array:
        """Draw a frame. The mode `"human"` also shows it in a window."""
        return self._render_frame(mode)

    def _render_frame(self, mode: str) -> Array:
        require_choice("mode", mode, self.metadata["render.modes"])
        self._obey_attributes()
        if mode == "human":
            self._env.show()
        frame: Array = self._env.draw(require_int("render_size", self.render_size, 1))[0]
        return frame

    def teleop_agent(self) -> Any:
        """Make an agent whose `act` follows the mouse, in the window of `render("human")`."""
        return TeleopAgent(self._env, needs_render_mode=False)

    def _set_state(self, state: Unchecked) -> None:
        """Move the agent and the block within the running world. The agent keeps its velocity."""
        self._obey_attributes()
        simulation = self._env.simulation
        start, scene = (
            require_array("state", state, [(5,)], world.COORDINATE_LIMIT),
            simulation.scenes[0],
        )
        assert isinstance(simulation.engine, CompiledEngine)
        moving = np.append(start, (scene["agent_vx"], scene["agent_vy"]))
        simulation.engine.place(simulation.everyone, moving[None], afresh=False)
        simulation.engine.score(simulation.everyone)

    def _set_state_local(self, state_local: Unchecked) -> Array:
        self._obey_attributes()
        local = require_array("state_local", state_local, [(5,)], world.COORDINATE_LIMIT)
        state: Array = starts.from_goal_frame(local[None], self._env.goal_pose[None])[0]
        self._set_state(state)
        return state

    def set_task_goal(self, goal: Unchecked) -> None:
        """Move the goal to (x, y, angle), until the next `reset`."""
        self.goal_pose = require_array(
            "goal", goal.tolist() if hasattr(goal, "tolist") else goal, [(3,)]
        )

    @classmethod
    def genenerate_keypoint_manager_params(cls) -> dict[str, Any]:
        """Return the default keypoints and colours. The name is spelt as in the original."""
        return {
            "local_keypoint_map": keypoints.checked_points(None),
            "color_map": keypoints.checked_colors(None),
        }

    def close(self) -> None:
        """Close the window, if there is one."""
        self._env.close()


class OldKeypointsEnv(OldEnv):
    """The old interface, observing keypoints. Its defaults are Diffusion Policy's."""

    _option_names = (
        *OldEnv._option_names,
        "keypoint_visible_rate",
        "agent_keypoints",
        "draw_keypoints",
    )

    def __init__(
        self,
        legacy: bool = False,
        block_cog: Unchecked = None,
        damping: float | None = None,
        render_size: int = 96,
        keypoint_visible_rate: float = 1.0,
        agent_keypoints: bool = False,
        draw_keypoints: bool = False,
        reset_to_state: Unchecked = None,
        render_action: bool = True,
        local_keypoint_map: Mapping[str, Unchecked] | None = None,
        color_map: Mapping[str, Unchecked] | None = None,
    ) -> None:
        self.keypoint_visible_rate = keypoint_visible_rate
        self.agent_keypoints, self.draw_keypoints = agent_keypoints, draw_keypoints
        self._maps = {"local_keypoint_map": local_keypoint_map, "color_map": color_map}
        OldEnv.__init__(
            self, legacy, block_cog, damping, render_action, render_size, reset_to_state
        )
        shape = self._env.observation_space.shape or ()
        highs = np.repeat([float(world.ARENA), 1.0], shape[0] // 2)
        self.observation_space = spaces.Box(0 * highs, highs, dtype=np.float64)

    def _fixed_options(self) -> OptionDict:
        return {"obs_type": "keypoints", **self._maps}
