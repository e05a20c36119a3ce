"""The single env."""

from typing import Any

import gymnasium
import numpy as np

from envcore import ResetNeededError
from envcore.actions import checked_action
from envcore.options import parse_options, reject_unknown, require_seed
from envcore.toolkit.aliases import (
    Action,
    Observation,
    OptionDict,
    Rendering,
    ResetResult,
    StepResult,
    Unchecked,
)
from envcore_carla.config import DEFAULT_PORT, ClientOptions
from envcore_carla.fleet import Fleet, client_session
from envcore_carla.picture import bird_eye
from envcore_carla.protocol import Frame
from envcore_carla.session import Session


class CarlaEnv(gymnasium.Env[Observation, Action]):
    """Drives a car in a CaRL simulator, which runs in another process.

    ## Actions
    float32: steer, then acceleration. A negative acceleration brakes.

    ## Observations
    `bev_semantics` (uint8, C x H x W), `measurements` and `value_measurements` (float32).

    ## Reward, start and end
    The simulator's. A seed has no effect on it. Info has `n_steps` and `suggest`.

    ## Options
    `port`, `endpoint`, and the fields of `envcore_carla.config.ClientOptions`.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012
    draw = staticmethod(bird_eye)

    def __init__(
        self,
        port: int = DEFAULT_PORT,
        config: Unchecked = None,
        endpoint: str | None = None,
        **options: Unchecked,
    ) -> None:
        checked = parse_options(
            ClientOptions, {**options, "config": config}, "carla/CaRL-v0", ["port", "endpoint"]
        )
        self._attach(client_session(port, endpoint, checked))

    def _attach(self, session: Session) -> None:
        self.session, self._fleet = session, Fleet([session])
        self.config, self.render_mode = session.config, session.options.render_mode
        self.metadata = {**self.metadata, "render_fps": self.config.frame_rate}
        self.observation_space = self.config.observation_space()
        self.action_space = self.config.action_space()
        self._shown: Any = None

    def reset(self, *, seed: int | None = None, options: OptionDict | None = None) -> ResetResult:
        """Wait for the first frame of a new route. In mid-route, brake until that route ends."""
        seed = require_seed(seed)
        reject_unknown(options or {}, (), "reset")
        super().reset(seed=seed)
        with self._fleet.lock:
            self._fleet.open()
            self.session.begin_reset(seed, patient=True)
            frame = self._outcome()
        return frame.obs, {"n_steps": frame.n_steps, "suggest": frame.suggest}

    def step(self, action: Action) -> StepResult:
        """Send an action, and return the simulator's answer as Gymnasium's five values."""
        if not self.session.in_episode:
            raise ResetNeededError(
                "No episode is running, so nothing was sent. Call reset() first."
            )
        action = checked_action(action, (self.config.action_space_dim,), np.float32)
        with self._fleet.lock:
            self.session.begin_step(action)
            frame = self._outcome()
        info = {"n_steps": frame.n_steps, "suggest": frame.suggest}
        return frame.obs, frame.reward, frame.terminated, frame.truncated, info

    def _outcome(self) -> Frame:
        session = self.session
        self._fleet.wait(self._fleet.sessions)
        if session.error:
            raise session.error
        assert session.frame is not None
        if self.render_mode:
            self._shown = session.frame.obs["bev_semantics"].copy()
        return session.frame

    def render(self) -> Rendering:
        """Draw the latest bird's-eye observation in colour."""
        if self.render_mode and self._shown is None:
            raise ResetNeededError("Call reset() first.")
        return self.draw(self._shown, self.config.has_carl_channels) if self.render_mode else None

    def close(self) -> None:
        """Close the sockets, and remove their files."""
        self._fleet.close()
