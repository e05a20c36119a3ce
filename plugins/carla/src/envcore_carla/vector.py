"""The batch: many simulators from one process."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from envcore import OptionError, ResetNeededError
from envcore.actions import checked_action
from envcore.batching import (
    BATCH_OPTIONS,
    NativeBatch,
    batch_options,
    final_entries,
    require_memory,
    with_masks,
)
from envcore.options import parse_options, reject_unknown, require_choice, require_int
from envcore.toolkit.aliases import (
    Action,
    NumpyArray,
    OptionDict,
    Rendering,
    ResetResult,
    StepResult,
    Unchecked,
)
from envcore_carla.config import DEFAULT_PORT, CarlaConfig, ClientOptions
from envcore_carla.errors import EarlyResetError, SimulatorTimeoutError
from envcore_carla.fleet import Fleet, client_session
from envcore_carla.picture import bird_eye
from envcore_carla.protocol import Frame
from envcore_carla.session import Session

OWN_OPTIONS = ("on_failure", *BATCH_OPTIONS)
_PICTURE_COPIES = 8  # in flight, returned, and in Gymnasium's batched space


def require_room(num_envs: int, config: Unchecked) -> int:
    """Check a batch's size, and that its pictures fit in memory."""
    num_envs = require_int("num_envs", num_envs, minimum=1)
    require_memory(num_envs, _PICTURE_COPIES * int(np.prod(CarlaConfig.of(config).bev_shape)))
    return num_envs


class CarlaVectorEnv(NativeBatch):
    """A batch with a simulator for each env. A step sends every action, then waits for all.

    With `on_failure="truncate"`, an env whose simulator has failed is truncated at each step, with
    `info["simulator_failed"]` set, until a simulator is back and its episode can begin.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    draw = staticmethod(bird_eye)

    def __init__(
        self,
        num_envs: int,
        ports: Sequence[int] | None = None,
        endpoints: Sequence[str] | None = None,
        **options: Unchecked,
    ) -> None:
        checked = parse_options(
            ClientOptions, options, "carla/CaRL-v0", ["port", "ports", "endpoints", *OWN_OPTIONS]
        )
        num_envs = require_room(num_envs, checked.config)
        first = require_int("port", options.get("port", DEFAULT_PORT), minimum=0)
        ports = range(first, first + num_envs) if ports is None else ports
        for name, given in (("ports", ports), ("endpoints", endpoints)):
            if given is not None and (
                np.shape(given) != (num_envs,) or len(set(given)) != num_envs
            ):
                raise OptionError(
                    f"{name} must list {num_envs} different values, one per env, not {given!r}."
                )
        places = zip(ports, [None] * num_envs if endpoints is None else endpoints, strict=True)
        self._attach(
            [client_session(port, endpoint, checked) for port, endpoint in places], options
        )

    def _attach(self, sessions: Sequence[Session], options: OptionDict) -> None:
        require_choice("on_failure", options.get("on_failure", "raise"), ("raise", "truncate"))
        self._truncates = options.get("on_failure") == "truncate"
        self.sessions, self._fleet = sessions, Fleet(sessions)
        self.config, self.render_mode = sessions[0].config, sessions[0].options.render_mode
        self.metadata = {**self.metadata, "render_fps": self.config.frame_rate}
        space = self.config.observation_space()
        super().__init__(len(sessions), space, self.config.action_space(), **batch_options(options))
        blank = Frame(
            {key: np.zeros(box.shape or (), box.dtype) for key, box in space.items()},
            0.0,
            False,
            False,
            0,
            0,
        )
        self._frames = [blank] * self.num_envs
        self._steps = np.zeros(self.num_envs, np.int64)
        self._ended, self._down = np.zeros((2, self.num_envs), bool)

    def reset(self, *, seed: Unchecked = None, options: OptionDict | None = None) -> ResetResult:
        """Start new routes in all envs, or in those of `options["reset_mask"]`."""
        request = self.parse_reset(seed, options)
        reject_unknown(request.options, ("reset_mask",), "reset")
        with self._fleet.lock:
            self._fleet.open()
            self.started = False  # until the call is through, as after an error or Ctrl-C
            if request.mask.all():
                self._down[:] = False
            self._restart(
                request.mask, request.seeds, patient=bool(request.mask.all()) or not self._truncates
            )
            self.started = True
        return self._observations(), with_masks(self._values(self._down), request.mask)

    def step(self, actions: Action) -> StepResult:
        """Step every env, and return Gymnasium's five values."""
        self.require_started()
        actions = checked_action(
            actions, (self.num_envs, self.config.action_space_dim), np.float32, batched=True
        )
        if (
            self.autoreset_mode is AutoresetMode.DISABLED
            and (stuck := self._ended & ~self._down).any()
        ):
            raise ResetNeededError(
                f"Env {stuck.argmax()} has ended, so nothing was sent. Reset it first."
            )
        with self._fleet.lock:
            self.started = False
            result = self._step(actions)
            self.started = True
        return result

    def _step(self, actions: NDArray[np.float32]) -> StepResult:
        if self._down.all():
            self._await_any_simulator()
        driving = ~(self._ended | self._down)
        for env in np.flatnonzero(driving).tolist():
            self.sessions[env].begin_step(actions[env])
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._restart(~driving, also_collect=driving)
        else:
            self._collect(driving)
        answered = driving & ~self._down
        self._steps += answered
        reward, terminated, truncated = (
            np.array([getattr(frame, name) for frame in self._frames])
            for name in ("reward", "terminated", "truncated")
        )
        out_of_time = self._steps >= (self.max_episode_steps or np.iinfo(np.int64).max)
        terminated, truncated = (
            terminated & answered,
            (answered & (truncated | out_of_time)) | self._down,
        )
        self._ended, failed, final = terminated | truncated, self._down.copy(), {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._ended.any():
            final = final_entries(self._observations(), self._values(failed), self._ended)
            self._restart(self._ended.copy())
        info = with_masks(self._values(failed | self._down), np.ones(self.num_envs, bool))
        return (
            self._observations(),
            np.where(answered, reward, 0.0),
            terminated,
            truncated,
            info | final,
        )

    def _restart(
        self,
        mask: NDArray[np.bool_],
        seeds: Any = None,
        patient: bool = False,
        also_collect: Any = False,
    ) -> None:
        """Reset the masked envs. One whose simulator is down is checked once, not waited for."""
        for env in np.flatnonzero(mask).tolist():
            if self._down[env]:
                self.sessions[env].carry_on()
            else:
                self.sessions[env].begin_reset(seeds[env] if seeds else None, patient)
        self._collect(mask | also_collect)
        self._steps[mask], self._ended = 0, self._ended & ~mask

    def _collect(self, mask: NDArray[np.bool_]) -> None:
        sessions = [self.sessions[env] for env in np.flatnonzero(mask).tolist()]
        self._fleet.wait(sessions)
        for env, session in zip(np.flatnonzero(mask).tolist(), sessions, strict=True):
            self._down[env] = session.error is not None
            if session.error is None:
                assert session.frame is not None
                self._frames[env] = session.frame
            elif not self._truncates or isinstance(session.error, EarlyResetError):
                raise type(session.error)(f"Env {env}: {session.error}")

    def _await_any_simulator(self) -> None:
        """Wait for a simulator to come back when all are down, since steps would be empty."""
        limit = self.sessions[0].options.connect_timeout
        deadline = time.monotonic() + limit
        while all(session.error for session in self.sessions):
            if time.monotonic() > deadline:
                raise SimulatorTimeoutError(
                    f"Every simulator has failed, and none came back in {limit:g} s. "
                    f"Env 0: {self.sessions[0].error}"
                )
            time.sleep(0.005)
            for session in self.sessions:
                session.carry_on()

    def _observations(self) -> dict[str, NumpyArray]:
        return {
            key: np.stack([frame.obs[key] for frame in self._frames]) for key in self._frames[0].obs
        }

    def _values(self, failed: NDArray[np.bool_]) -> dict[str, NumpyArray]:
        return {
            "n_steps": np.array([frame.n_steps for frame in self._frames]),
            "suggest": np.array([frame.suggest for frame in self._frames]),
            "simulator_failed": failed.copy(),
        }

    def render(self) -> Rendering:
        """Draw each env's latest bird's-eye observation in colour."""
        order = self.config.has_carl_channels
        return (
            tuple(self.draw(frame.obs["bev_semantics"], order) for frame in self._frames)
            if self.render_mode
            else None
        )

    def close_extras(self, **kwargs: Any) -> None:
        """Close the sockets, and remove their files."""
        self._fleet.close()
