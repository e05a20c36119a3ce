"""The conversation with one simulator. `Fleet` does the waiting."""

import enum
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from envcore import EnvcoreError
from envcore_carla.addresses import Address
from envcore_carla.config import CarlaConfig, SessionOptions
from envcore_carla.errors import EarlyResetError, ProtocolError, SimulatorTimeoutError
from envcore_carla.link import LARGEST_PART, Link
from envcore_carla.protocol import Codec, Frame

_LAST_WORDS_MS = 20  # for frames that were sent just before a hang-up


class Turn(enum.Enum):
    """What the simulator owes us."""

    GREETING = "a simulator's greeting"
    FIRST_FRAME = "the first frame of a route"
    ANSWER = "the frame that answers an action"
    NOTHING = "nothing"


class Session:
    """`begin_step` or `begin_reset` sets a goal, and `progress` works towards it.

    When `is_busy` is false again, `frame` holds the result, or else `error` says what failed. After
    a failure, `carry_on` seeks a new start in the background, so that a simulator can rejoin.
    """

    def __init__(
        self,
        address: Address,
        options: SessionOptions,
        handshake: tuple[Address, bytes] | None = None,
    ) -> None:
        self.address, self.options, self._handshake = address, options, handshake
        self.config = config = CarlaConfig.of(options.config)
        self._codec = Codec(config)
        self._brake = np.zeros(config.action_space_dim, np.float32)
        self._brake[1:2] = config.action_space_min
        self.link: Link | None = None
        self._config_link: Link | None = None
        self.frame: Frame | None = None
        self.error: EnvcoreError | None = None
        self.is_busy = False
        self.in_episode = False  # whether the caller may step
        self._turn, self._count = Turn.GREETING, 0
        self._is_at_start = self._wants_start = self._is_patient = self._is_suspect = False
        self._deadline, self._passed_over = 0.0, 0

    def open(self, context: Any) -> None:
        if self._handshake and not self._config_link:
            self._config_link = Link(context, self._handshake[0])
        if not self.link:
            self.link = Link(context, self.address, max(LARGEST_PART, 2 * self._codec.sizes[0]))
        elif not (self.link.peer or self.link.waiting):
            self.link.listen_afresh()

    @property
    def awaits_answer(self) -> bool:
        return not self._wants_start

    def sockets(self) -> list[Any]:
        """Those on which a message would bring progress."""
        assert self.link is not None
        awaited = [self.link.peer]
        if self._wants_start and (self._turn is Turn.GREETING or self._is_suspect):
            awaited.append(self.link.waiting)
        return [connection.socket for connection in awaited if connection]

    def begin_step(self, action: NDArray[np.float32]) -> None:
        self.is_busy, self.error, self.in_episode, self._wants_start = True, None, False, False
        self._is_patient = False
        self._send(action)

    def begin_reset(self, seed: int | None, patient: bool) -> None:
        """`patient` waits for a new simulator if this one has died."""
        self.watch()
        mid_route = self._turn is Turn.NOTHING and not self._is_at_start
        if mid_route and self.in_episode and self.options.early_reset == "error":
            self.error = self._early_reset_error()
            return
        self.is_busy, self.error, self.in_episode, self._wants_start = True, None, False, True
        self._is_patient, self._passed_over = patient, 0
        self._await(self._turn)
        if self._turn is Turn.NOTHING:
            self._seek_start()

    def carry_on(self) -> None:
        """One look at a simulator that has failed, without waiting for it."""
        if not self._wants_start:
            self._wants_start, self._passed_over = True, 0
        self.watch()
        if self.error is None and not self._is_at_start:  # it came back, and has gone again
            self._fail(SimulatorTimeoutError(f"The simulator on {self.address} went away."))
        if self.error is not None:
            self.progress()

    def progress(self, waits: bool = False) -> None:
        """Take one message, if there is one. `waits` gives the current simulator a moment."""
        link = self.link
        assert link is not None
        try:
            if link.peer and (parts := link.peer.receive(waits)):
                self._take(parts)
            elif self._wants_start and (self._turn is Turn.GREETING or self._is_suspect):
                self._meet_newcomer(link)
        except ProtocolError as error:
            self.forget_simulator()
            self._fail(ProtocolError(f"{error} ({self.address}; restart the simulator.)"))

    def watch(self) -> None:
        """Notice a death, a stall, or a simulator that asks for its config."""
        if self._config_link and self._handshake:
            waiting = self._config_link.waiting
            if waiting and waiting.send(self._handshake[1]):
                self._config_link.promote()
        peer = self.link and self.link.peer
        if peer and peer.has_hung_up and not (self.is_busy and peer.socket.poll(_LAST_WORDS_MS)):
            self._lose()
        if self.is_busy and time.monotonic() > self._deadline:
            self._is_suspect = True
            name = "connect_timeout" if self._turn is Turn.GREETING else "timeout"
            config = (
                f" It must first answer the config on {self._handshake[0]}."
                if self._handshake
                else ""
            )
            self._fail(
                SimulatorTimeoutError(
                    f"Waited {getattr(self.options, name):g} s on "
                    f"{self.address} for {self._turn.value}. "
                    f"Check that the simulator runs and uses this address, or raise {name}; then "
                    f"call reset().{config * (self._turn is Turn.GREETING)}"
                )
            )

    def forget_simulator(self) -> None:
        assert self.link is not None
        self._is_at_start = self._is_suspect = False
        self._await(Turn.GREETING)
        self.link.drop_peer()

    def _lose(self) -> None:
        awaited = self._turn if self._turn is not Turn.NOTHING else Turn.ANSWER
        self.forget_simulator()
        if self.is_busy and not self._is_patient:
            self._fail(
                SimulatorTimeoutError(
                    f"The simulator on {self.address} went away before it sent {awaited.value}: it "
                    f"died, or sent a part over the cap of {LARGEST_PART >> 20} MiB. Start a new "
                    "one, then call reset()."
                )
            )

    def _fail(self, error: EnvcoreError) -> None:
        self.error, self.is_busy, self.in_episode = error, False, False

    def _await(self, turn: Turn) -> None:
        self._turn = turn
        limit = self.options.connect_timeout if turn is Turn.GREETING else self.options.timeout
        self._deadline = time.monotonic() + limit

    def _send(self, action: NDArray[np.float32]) -> None:
        assert self.link is not None
        self._is_at_start = False
        self._await(Turn.ANSWER)
        if not (self.link.peer and self.link.peer.send(action.tobytes())):
            self._lose()

    def _meet_newcomer(self, link: Link) -> None:
        if link.waiting and (parts := link.waiting.receive()):
            link.promote()
            if len(parts) != 1:
                raise ProtocolError(
                    f"Expected a greeting of 1 part, but got {len(parts)}. The simulator may be "
                    "left over from an earlier run."
                )
            self._greeted()
            self.watch()

    def _greeted(self) -> None:
        self._count = self._passed_over = 0
        self._is_at_start = self._is_suspect = False
        self._await(Turn.FIRST_FRAME)

    def _take(self, parts: list[Any]) -> None:
        if len(parts) == 1 and self._count:  # it has started over without hanging up
            self._greeted()
            if not self._wants_start:
                self._fail(
                    ProtocolError(
                        f"Expected a frame of 9 parts (or 8) on {self.address}, but got 1: a "
                        "greeting. If the simulator has started over, call reset()."
                    )
                )
            return
        frame = self._codec.decode(parts)
        self._count += 1
        if frame.number not in (None, self._count):
            raise ProtocolError(f"Expected the frame count {self._count}, but got {frame.number}.")
        if self._turn is Turn.NOTHING:
            raise ProtocolError("Expected the simulator to wait for an action, but got a frame.")
        ends = frame.terminated or frame.truncated
        self._is_at_start, self._is_suspect = self._turn is Turn.FIRST_FRAME and not ends, False
        self._await(Turn.FIRST_FRAME if ends else Turn.NOTHING)
        if self._is_at_start:
            self._first_frame = frame
        if self._wants_start:
            self._seek_start()
        else:
            self.frame, self.is_busy, self.in_episode = frame, False, not ends

    def _seek_start(self) -> None:
        if self._is_at_start:
            # The caller may change its arrays, and a second reset must not show that.
            copies = {key: array.copy() for key, array in self._first_frame.obs.items()}
            self.frame = self._first_frame._replace(obs=copies)
            self.error, self.is_busy, self.in_episode = None, False, True
            return
        self._passed_over += 1
        if self._passed_over > self.options.max_drain_steps:
            self._is_suspect = True
            self._fail(
                SimulatorTimeoutError(
                    f"The simulator on {self.address} gave no new route within max_drain_steps="
                    f"{self.options.max_drain_steps} frames. Restart it, or raise that bound."
                )
            )
        elif self._turn is Turn.NOTHING and self.options.early_reset == "error":
            self._is_suspect = True
            self._fail(self._early_reset_error())
        elif self._turn is Turn.NOTHING:
            self._send(self._brake)

    def _early_reset_error(self) -> EarlyResetError:
        return EarlyResetError(
            f"The route on {self.address} has not ended, and CaRL has no reset message. Step to "
            'its end, or use early_reset="drain".'
        )

    def close(self) -> None:
        for link in filter(None, (self.link, self._config_link)):
            link.close()
        self.link = self._config_link = None
        self.in_episode = False
