"""`carla/StandIn-v0`: the client, with stand-ins that it starts, seeds and stops."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from envcore.options import parse_options
from envcore.toolkit.aliases import Unchecked
from envcore_carla.addresses import ANY_LOCAL_PORT, HAS_SOCKET_FILES, Address
from envcore_carla.config import SIZES, StandInOptions
from envcore_carla.env import CarlaEnv
from envcore_carla.errors import EarlyResetError, SimulatorTimeoutError
from envcore_carla.session import Session
from envcore_carla.standin.camera import bird_eye_with_car
from envcore_carla.vector import OWN_OPTIONS, CarlaVectorEnv, require_room

ID = "carla/StandIn-v0"
_LONGEST_TEMP_FOLDER = 60  # bytes; a socket's whole path has about 100
_EXIT_SECONDS = 5


class StandInSession(Session):
    """A session that starts its own stand-in process, and restarts it when it fails.

    The protocol has no seed, so a seed reaches the stand-in on its standard input. Without
    socket files it talks over TCP, and a seed starts a new process.
    """

    def __init__(self, options: StandInOptions) -> None:
        temp = tempfile.gettempdir()
        base = temp if len(os.fsencode(temp)) <= _LONGEST_TEMP_FOLDER else "/tmp"
        self._folder = Path(base, f"envcore-{secrets.token_hex(8)}")
        address = (
            Address.in_folder(self._folder, 0) if HAS_SOCKET_FILES else Address(ANY_LOCAL_PORT)
        )
        super().__init__(address, options)
        self.process: subprocess.Popen[bytes] | None = None

    def begin_reset(self, seed: int | None, patient: bool) -> None:
        is_sound = self.process and self.process.poll() is None and not (self.error or self.is_busy)
        if (not is_sound and not isinstance(self.error, EarlyResetError)) or (
            seed is not None and not HAS_SOCKET_FILES
        ):
            self._spawn(seed)
        elif seed is not None:
            assert self.process is not None and self.process.stdin is not None
            self.forget_simulator()
            try:
                self.process.stdin.write(b"%d\n" % seed)
            except BrokenPipeError:
                self._spawn(seed)
        super().begin_reset(seed, patient)

    def carry_on(self) -> None:
        if self.process is None or self.process.poll() is not None or self.has_stalled:
            self._spawn(None)
        super().carry_on()

    def watch(self) -> None:
        super().watch()
        if self.is_busy and self.process and (code := self.process.poll()) is not None:
            self.forget_simulator()
            self.fail(
                SimulatorTimeoutError(
                    f"The stand-in for {self.address} exited with code {code} before its next "
                    "frame. reset() starts a new one."
                )
            )

    def _spawn(self, seed: int | None) -> None:
        assert self.link is not None
        self._stop()
        self.forget_simulator()
        self.link.listen_afresh()
        drawn = {name: getattr(self.config, name) for name in SIZES}
        drawn["use_new_bev_obs"] = self.config.has_carl_channels
        flags = {
            "--endpoint": self.address,
            "--seed": secrets.randbits(63) if seed is None else seed,
            "--config": json.dumps(drawn, default=float),
            "--managed-by": os.getpid(),
        }
        command = [sys.executable, "-P", "-m", "envcore_carla", "standin"]
        command += [f"{flag}={value}" for flag, value in flags.items()]
        # Its own session, so that Ctrl-C reaches the trainer alone.
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True
        )

    def _stop(self) -> None:
        if self.process and self.process.stdin:
            self.process.kill()
            self.process.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(_EXIT_SECONDS)
            self.process = None

    def close(self) -> None:
        self._stop()
        super().close()
        with contextlib.suppress(OSError):
            self._folder.rmdir()


class StandInEnv(CarlaEnv):
    """Follow a curved road for 150 m, behind a slower car. Not CARLA.

    ## Actions, observations
    As `carla/CaRL-v0`.

    ## Reward
    1 per metre of progress (less when speeding), 10 for finishing, -10 for a failure.

    ## Start
    A seed sets the routes of this episode and the later ones.

    ## End
    Terminated on finishing, colliding, leaving the road, or 10 s of standing. Truncated at 60 s.

    ## Options
    The fields of `envcore_carla.config.StandInOptions`.
    """

    draw = staticmethod(bird_eye_with_car)

    def __init__(self, **options: Unchecked) -> None:
        self._attach(StandInSession(parse_options(StandInOptions, options, ID)))


class StandInVectorEnv(CarlaVectorEnv):
    """A batch of `StandInEnv`, with a process for each env."""

    draw = staticmethod(bird_eye_with_car)

    def __init__(self, num_envs: int, **options: Unchecked) -> None:
        checked = parse_options(StandInOptions, options, ID, OWN_OPTIONS)
        self._attach(
            [StandInSession(checked) for _ in range(require_room(num_envs, checked.config))],
            options,
        )
