"""The options of every Push-T id, checked once."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from envcore import OptionError
from envcore.batching import BATCH_OPTIONS, usable_cores
from envcore.options import (
    parse_options,
    require_array,
    require_bool,
    require_choice,
    require_int,
    require_number,
)
from envcore.toolkit.aliases import OptionDict, OptionMap, Unchecked
from envcore_pusht.task import keypoints, world
from envcore_pusht.task.variation import Variation, checked_variations

OBS_TYPES = ("state", "pixels", "pixels_agent_pos", "environment_state_agent_pos", "keypoints")
RENDER_MODES = ("rgb_array", "human")
PYGAME_VERSIONS = ("2.1", "2.6")
LARGEST_PICTURE = 8192
MOST_THREADS = 1024
_LARGEST_COG = 1000.0


def require_side(name: str, value: Unchecked) -> int:
    """Check the width or height of a picture."""
    return require_int(name, value, 1, LARGEST_PICTURE)


@dataclass(frozen=True)
class Options:
    """The options of `pusht/PushT-v0`. docs/pusht.md says what each means."""

    engine: str = "compiled"
    obs_type: str = "state"
    render_mode: str | None = None
    legacy: bool = False
    block_cog: tuple[float, float] | None = None
    damping: float | None = None
    reset_to_state: Unchecked = None
    goal_pose: Unchecked = world.GOAL_POSE
    obs_size: int = 96
    render_size: int = 224
    render_action: bool = True
    terminate_on_success: bool = False
    solid_walls: bool = False
    num_threads: int | None = None
    keypoint_visible_rate: float = 1.0
    agent_keypoints: bool = False
    draw_keypoints: bool = False
    local_keypoint_map: Mapping[str, Unchecked] | None = None
    color_map: Mapping[str, Unchecked] | None = None
    pygame_version: str = "2.1"
    block_shape: Unchecked = "T"
    block_scale: Unchecked = None
    agent_radius: Unchecked = world.AGENT_RADIUS
    agent_color: Unchecked = world.AGENT_COLOR
    block_color: Unchecked = world.BLOCK_EDGE_COLOR
    goal_color: Unchecked = world.GOAL_COLOR
    background_color: Unchecked = world.BACKGROUND_COLOR
    show_goal: bool = True
    success_threshold: Unchecked = world.SUCCESS_COVERAGE
    k_p: Unchecked = world.STIFFNESS
    k_v: Unchecked = world.AGENT_DAMPING
    relative_actions: bool = False
    observe_goal: bool = False
    vary: Unchecked = ()

    def __post_init__(self) -> None:
        require_choice("engine", self.engine, ("compiled", "pymunk"))
        require_choice("obs_type", self.obs_type, OBS_TYPES)
        require_choice("render_mode", self.render_mode, (None, *RENDER_MODES))
        require_choice("pygame_version", str(self.pygame_version), PYGAME_VERSIONS)
        checked: OptionDict = {
            "pygame_version": str(self.pygame_version),
            "obs_size": require_side("obs_size", self.obs_size),
            "render_size": require_side("render_size", self.render_size),
            "keypoint_visible_rate": require_number(
                "keypoint_visible_rate", self.keypoint_visible_rate, 0, 1
            ),
            "local_keypoint_map": keypoints.checked_points(self.local_keypoint_map),
            "color_map": keypoints.checked_colors(self.color_map),
        }
        for field in dataclasses.fields(self):
            if field.type is bool:
                checked[field.name] = require_bool(field.name, getattr(self, field.name))
        if self.block_cog is not None:
            cog = require_array("block_cog", self.block_cog, [(2,)], _LARGEST_COG)
            checked["block_cog"] = tuple(cog.tolist())
        if self.damping is not None:
            checked["damping"] = require_number("damping", self.damping, 0, 1)
        if self.num_threads is not None:
            checked["num_threads"] = require_int("num_threads", self.num_threads, 1, MOST_THREADS)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.observe_goal and self.obs_type == "pixels":
            raise OptionError(
                'observe_goal has no place in a bare picture: use "pixels_agent_pos".'
            )
        for name in (variation.name for variation in self.variations):
            if not np.array_equal(np.array(getattr(self, name), object), getattr(Options, name)):
                raise OptionError(f"{name} is both given and in vary. Leave out one of them.")

    @functools.cached_property
    def variations(self) -> list[Variation]:
        """The checked form of `vary`."""
        return checked_variations(self.vary)

    @property
    def reaches_goal_state(self) -> bool:
        """Whether the task, its observations and its order of drawing are stable-worldmodel's."""
        return False

    @property
    def threads(self) -> int:
        """How many threads a batch may use."""
        return self.num_threads or usable_cores()

    @property
    def obs_width_height(self) -> tuple[int, int]:
        """The size of the pictures in observations."""
        return self.obs_size, self.obs_size

    @property
    def render_width_height(self) -> tuple[int, int]:
        """The size of the pictures of `render()`."""
        return self.render_size, self.render_size

    @property
    def like_gym_pusht(self) -> bool:
        """Whether starts, spaces and info keys are gym-pusht's."""
        return False


@dataclass(frozen=True)
class GymOptions(Options):
    """gym-pusht's argument names and defaults. Its four sides replace our two sizes."""

    render_mode: str | None = "rgb_array"
    legacy: bool = True
    pygame_version: str = "2.6"
    terminate_on_success: bool = True
    obs_size: int = dataclasses.field(default=96, init=False)
    render_size: int = dataclasses.field(default=680, init=False)
    observation_width: int = 96
    observation_height: int = 96
    visualization_width: int = 680
    visualization_height: int = 680

    def __post_init__(self) -> None:
        super().__post_init__()
        for picture in ("observation", "visualization"):
            for name in (f"{picture}_width", f"{picture}_height"):
                object.__setattr__(self, name, require_side(name, getattr(self, name)))

    @property
    def obs_width_height(self) -> tuple[int, int]:
        return self.observation_width, self.observation_height

    @property
    def render_width_height(self) -> tuple[int, int]:
        return self.visualization_width, self.visualization_height

    @property
    def like_gym_pusht(self) -> bool:
        return True


@dataclass(frozen=True)
class ImageOptions(Options):
    """The defaults of `pusht/PushTImage-v0`."""

    obs_type: str = "pixels_agent_pos"


@dataclass(frozen=True)
class KeypointsOptions(Options):
    """The defaults of `pusht/PushTKeypoints-v0`."""

    obs_type: str = "keypoints"
    render_action: bool = False


@dataclass(frozen=True)
class GoalOptions(Options):
    """The defaults of `pusht/PushTGoal-v0`, which are stable-worldmodel's."""

    obs_size: int = 224
    render_action: bool = False
    terminate_on_success: bool = True
    pygame_version: str = "2.6"
    relative_actions: bool = True

    def __post_init__(self) -> None:
        require_choice("obs_type", self.obs_type, ("state", "pixels"))
        super().__post_init__()
        if any(variation.name == "success_threshold" for variation in self.variations):
            raise no_threshold_error()

    @property
    def reaches_goal_state(self) -> bool:
        return True


def no_threshold_error() -> OptionError:
    """Build the error for an option that the goal-reaching task does not have."""
    return OptionError(
        "pusht/PushTGoal-v0 takes neither success_threshold nor observe_goal: its goal is a state, "
        "in info['goal_state']. For a goal pose, use pusht/PushT-v0."
    )


OPTIONS_BY_ID: dict[str, type[Options]] = {
    "pusht/PushT-v0": Options,
    "pusht/PushTImage-v0": ImageOptions,
    "pusht/PushTKeypoints-v0": KeypointsOptions,
    "pusht/GymPushT-v0": GymOptions,
    "pusht/PushTGoal-v0": GoalOptions,
}


def options_for(env_id: str, given: OptionMap, batched: bool) -> Options:
    """Check a user's options for an id, and fill in that id's defaults."""
    require_choice("env_id", env_id, OPTIONS_BY_ID)
    if OPTIONS_BY_ID[env_id] is GoalOptions and (
        "success_threshold" in given or given.get("observe_goal")
    ):
        raise no_threshold_error()
    return parse_options(OPTIONS_BY_ID[env_id], given, env_id, BATCH_OPTIONS if batched else ())
