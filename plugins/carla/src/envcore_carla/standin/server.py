"""The simulator's side of the protocol."""

import contextlib
import itertools
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import zmq
from numpy.typing import NDArray

from envcore.toolkit.aliases import NumpyArray
from envcore_carla.addresses import Address
from envcore_carla.config import CarlaConfig
from envcore_carla.config_fields import fields_of
from envcore_carla.errors import ProtocolError
from envcore_carla.link import Connection
from envcore_carla.protocol import Frame, encode_frame
from envcore_carla.standin.camera import bev_semantics
from envcore_carla.standin.parent import is_running
from envcore_carla.standin.road import Route

GREETING = b"Connected to the envcore stand-in."
_WATCH_MS = 100
_RECONNECT_MS = 10


class Orphaned(Exception):
    """The process that started this one has gone."""


class _StartOver(Exception):
    """The trainer has hung up, or has sent a new seed."""


@dataclass
class Server:
    """A stand-in simulator. Each line on the descriptor `seeds` restarts it with that seed."""

    address: Address
    config_address: Address | None
    config: CarlaConfig
    seed: int
    step_seconds: float = 0.0
    counts_frames: bool = True
    parent: int | None = None
    seeds: int | None = None

    def serve(self) -> None:
        """Drive routes for one trainer after another, until the parent process ends."""
        with zmq.Context() as self._context:
            while True:
                with contextlib.suppress(_StartOver), contextlib.ExitStack() as opened:
                    if self.config_address:  # as CaRL's does, it stays connected past its greeting
                        self._take_config(
                            opened.enter_context(self._connected(self.config_address))
                        )
                    self._drive(opened.enter_context(self._connected(self.address)))

    @contextlib.contextmanager
    def _connected(self, address: Address) -> Iterator[Connection]:
        with contextlib.closing(Connection(self._context)) as connection:
            connection.socket.reconnect_ivl = _RECONNECT_MS
            connection.socket.connect(address.for_zmq)
            yield connection

    def _take_config(self, trainer: Connection) -> None:
        try:  # as plain JSON: decoding jsonpickle would run whatever it names
            sent = dict(json.loads(self._receive(trainer)))
            self.config = CarlaConfig.of(self.config.fields | fields_of(sent))
        except (TypeError, ValueError) as error:
            raise ProtocolError(f"The trainer's config is unusable: {error}") from error
        trainer.send(b"Config received.")

    def _drive(self, trainer: Connection) -> None:
        trainer.send(GREETING)
        numbers = itertools.count(1)
        for index in itertools.count():
            route = Route(np.random.default_rng([self.seed, index]), 1 / self.config.frame_rate)
            outcome, due = (0.0, False, False), 0.0
            while True:
                frame = self._frame(route, outcome, next(numbers))
                time.sleep(max(due - time.monotonic(), 0))
                with contextlib.suppress(zmq.Again):  # the trainer has gone, as the wait will find
                    trainer.socket.send_multipart(encode_frame(frame), zmq.NOBLOCK, copy=False)
                if frame.terminated or frame.truncated:
                    break
                message = self._receive(trainer)
                due = time.monotonic() + self.step_seconds
                outcome = route.step(*self._action(message))

    def _frame(self, route: Route, outcome: tuple[float, bool, bool], number: int) -> Frame:
        config = self.config
        obs: dict[str, NumpyArray] = {
            "bev_semantics": bev_semantics(route, config.bev_shape, config.has_carl_channels),
            "measurements": _fitted(route.measurements(), config.obs_num_measurements),
            "value_measurements": _fitted(
                route.value_measurements(), config.num_value_measurements
            ),
        }
        return Frame(obs, *outcome, route.steps, 0, number if self.counts_frames else None)

    def _action(self, message: bytes) -> list[float]:
        if len(message) != (size := 4 * self.config.action_space_dim):
            raise ProtocolError(f"Expected an action of {size} bytes, but got {len(message)}.")
        return [*np.nan_to_num(np.frombuffer(message, np.float32)).tolist(), 0.0][:2]

    def _receive(self, trainer: Connection) -> bytes:
        """Wait for the trainer's next message, for as long as the parent lives.

        There is no deadline, since a trainer may think for hours.
        """
        watched: list[Any] = [
            (trainer.socket, zmq.POLLIN),
            *([] if self.seeds is None else [(self.seeds, zmq.POLLIN)]),
        ]
        while True:
            if self.parent is not None and not is_running(self.parent):
                raise Orphaned
            ready: dict[Any, int] = dict(zmq.zmq_poll(watched, _WATCH_MS))
            if self.seeds is not None and self.seeds in ready:
                lines = os.read(self.seeds, 4096).split()
                if not lines:
                    raise Orphaned
                self.seed = int(lines[-1])
                raise _StartOver
            if parts := trainer.receive():
                return b"".join(map(bytes, parts))
            if trainer.has_hung_up:
                raise _StartOver


def _fitted(values: list[float], size: int) -> NDArray[np.float32]:
    return np.array([*values, *[0.0] * size][:size], np.float32)
