"""The conversation with one simulator. `Fleet` does the waiting."""

import enum
import time

import numpy as np
import zmq
from numpy.typing import NDArray

from envcore import EnvcoreError
from envcore_carla.addresses import Address
from envcore_carla.config import CarlaConfig, SessionOptions
from envcore_carla.errors import EarlyResetError, ProtocolError, SimulatorTimeoutError
from envcore_carla.handshake import Handshake
from envcore_carla.link import LARGEST_PART, Link, Part
from envcore_carla.protocol import Codec, Frame

_LAST_WORDS_MS = 20  # for frames that were sent just before a hang-up


class Turn(enum.Enum):
    """What we are waiting for from the simulator."""

    GREETING = "a simulator's greeting"
    FIRST_FRAME = "the first frame of a route"
    ANSWER = "the frame that answers an action"
    NOTHING_YET = "nothing: it waits for the first action of a route"
    NOTHING = "nothing: it waits in mid-route"


class State(enum.Enum):
    """What the session's caller may do, or is waiting for."""

    IDLE = "has no episode"
    DRIVING = "may step"
    STEPPING = "waits for a step"
    STARTING = "waits for a start from this simulator"
    STARTING_PATIENTLY = "waits for a start, from a new simulator if need be"
    REJOINING = "has had an error, and a start is sought in the background"


_BUSY = (State.STEPPING, State.STARTING, State.STARTING_PATIENTLY)
_SEEKING = (State.STARTING, State.STARTING_PATIENTLY, State.REJOINING)
_AWAITS_ACTION = (Turn.NOTHING_YET, Turn.NOTHING)


class Session:
    """The state of the exchange with one simulator.

    `begin_step` or `begin_reset` sets a goal, and `progress` works towards it.

    When `is_busy` is false again, `frame` holds the result, or else `error` says what failed. After
    a failure, `carry_on` seeks a new start in the background, so that a simulator can rejoin.
    """

    def __init__(
        self, address: Address, options: SessionOptions, handshake: Handshake | None = None
    ) -> None:
        self.address, self.options, self._handshake = address, options, handshake
        self.config = config = CarlaConfig.of(options.config)
        self._codec = Codec(config)
        self._brake = np.zeros(config.action_space_dim, np.float32)
        self._brake[1:2] = config.action_space_min
        self.link: Link | None = None
        self.frame: Frame | None = None
        self.error: EnvcoreError | None = None
        self.state, self._turn = State.IDLE, Turn.GREETING
        self._is_suspect = False  # a newcomer may take its place
        self._deadline, self._count, self._passed_over = 0.0, 0, 0

    def open(self, context: zmq.SyncContext) -> None:
        """Bind this session's sockets, if they are not bound."""
        if not self.link:
            self.link = Link(context, self.address, max(LARGEST_PART, 2 * self._codec.sizes[0]))
        elif not (self.link.peer or self.link.waiting):
            self.link.listen_afresh()
        if self._handshake:
            self._handshake.open(context)

    @property
    def is_busy(self) -> bool:
        """Whether a step or a reset is under way."""
        return self.state in _BUSY

    @property
    def in_episode(self) -> bool:
        """Whether a route is running, so that the caller may step."""
        return self.state is State.DRIVING

    @property
    def awaits_answer(self) -> bool:
        """Whether an action has been sent, and its frame has not come yet."""
        return self.state is State.STEPPING

    @property
    def has_stalled(self) -> bool:
        """Whether the simulator is still connected, but has failed to answer as it should."""
        return self._is_suspect and self.link is not None and self.link.peer is not None

    @property
    def _takes_newcomer(self) -> bool:
        return self.state in _SEEKING and (self._turn is Turn.GREETING or self._is_suspect)

    def sockets(self) -> list[zmq.SyncSocket]:
        """List the sockets on which a message would bring progress."""
        assert self.link is not None
        awaited = [self.link.peer, self.link.waiting if self._takes_newcomer else None]
        return [connection.socket for connection in awaited if connection]

    def begin_step(self, action: NDArray[np.float32]) -> None:
        """Send an action, and start to wait for its frame."""
        self.state, self.error = State.STEPPING, None
        self._send(action)

    def begin_reset(self, seed: int | None, patient: bool) -> None:
        """Start to seek a new route. If `patient`, wait for a new simulator after a death."""
        self._watch_simulator()
        if self._turn is Turn.NOTHING and self.in_episode and self.options.early_reset == "error":
            self.error = self._early_reset_error()
            return
        self.state = State.STARTING_PATIENTLY if patient else State.STARTING
        self.error, self._passed_over = None, 0
        self._await(self._turn)
        if self._turn in _AWAITS_ACTION:
            self._seek_start()

    def carry_on(self) -> None:
        """Check once, without waiting, whether a failed simulator is back."""
        if self.state is State.IDLE:
            self.state, self._passed_over = State.REJOINING, 0
        self.watch()
        if self.error is None and self._turn is not Turn.NOTHING_YET:  # back, and gone again
            self.fail(SimulatorTimeoutError(f"The simulator on {self.address} went away."))
        if self.error is not None:
            self.progress()

    def progress(self, waits: bool = False) -> None:
        """Take one message, if there is one. `waits` gives the current simulator a moment."""
        link = self.link
        assert link is not None
        try:
            if link.peer and (parts := link.peer.receive(waits)):
                self._take(parts)
            elif self._takes_newcomer:
                self._meet_newcomer(link)
        except ProtocolError as error:
            self.forget_simulator()
            self.fail(ProtocolError(f"{error} ({self.address}; restart the simulator.)"))

    def watch(self) -> None:
        """Notice a death, a stall, or a simulator that asks for its config."""
        self._watch_simulator()
        if self._handshake:
            self._watch_handshake(self._handshake)
        if self.is_busy and time.monotonic() > self._deadline:
            self._is_suspect = True
            self.fail(self._timeout_error())

    def _watch_simulator(self) -> None:
        peer = self.link and self.link.peer
        if peer and peer.has_hung_up and not (self.is_busy and peer.socket.poll(_LAST_WORDS_MS)):
            self._lose()

    def _watch_handshake(self, handshake: Handshake) -> None:
        if handshake.serve() and self._takes_newcomer:
            self.forget_simulator()
            if self.state is State.STARTING_PATIENTLY:  # if the config kills it, so it would all
                self.state = State.STARTING
        if self.is_busy and self._turn is Turn.GREETING and handshake.has_lost_simulator():
            self.fail(self._death_error(Turn.GREETING))

    def forget_simulator(self) -> None:
        """Drop the current simulator, and wait for the greeting of a new one."""
        assert self.link is not None
        self._is_suspect = False
        self._await(Turn.GREETING)
        self.link.drop_peer()

    def _lose(self) -> None:
        error = self._death_error(Turn.ANSWER if self._turn in _AWAITS_ACTION else self._turn)
        self.forget_simulator()
        if self.state in (State.STEPPING, State.STARTING):
            self.fail(error)

    def fail(self, error: EnvcoreError) -> None:
        """End the step or reset that is under way with an error."""
        was_stepping = self.state in (State.STEPPING, State.IDLE)
        self.state, self.error = State.IDLE if was_stepping else State.REJOINING, error

    def _await(self, turn: Turn) -> None:
        self._turn = turn
        limit = self.options.connect_timeout if turn is Turn.GREETING else self.options.timeout
        self._deadline = time.monotonic() + limit

    def _send(self, action: NDArray[np.float32]) -> None:
        assert self.link is not None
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
        self._count, self._passed_over, self._is_suspect = 0, 0, False
        self._await(Turn.FIRST_FRAME)
        if self._handshake:
            self._handshake.note_greeting()

    def _take(self, parts: list[Part]) -> None:
        """Handle one message of the current simulator."""
        if len(parts) == 1 and self._count:  # it has started over without hanging up
            self._greeted()
            if self.state not in _SEEKING:
                self.fail(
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
        if self._turn in _AWAITS_ACTION:
            raise ProtocolError("Expected the simulator to wait for an action, but got a frame.")
        self._is_suspect, ends = False, frame.terminated or frame.truncated
        if ends:
            self._await(Turn.FIRST_FRAME)
        elif self._turn is Turn.FIRST_FRAME:
            self._await(Turn.NOTHING_YET)
            self._first_frame = frame
        else:
            self._await(Turn.NOTHING)
        if self.state in _SEEKING:
            self._seek_start()
        else:
            self.frame, self.state = frame, State.IDLE if ends else State.DRIVING

    def _seek_start(self) -> None:
        """Hand over a route's first frame if we have one, and else brake towards the next route."""
        if self._turn is Turn.NOTHING_YET:
            # The caller may change its arrays, and a second reset must not show that.
            copies = {key: array.copy() for key, array in self._first_frame.obs.items()}
            self.frame = self._first_frame._replace(obs=copies)
            self.state, self.error = State.DRIVING, None
            return
        self._passed_over += 1
        if self._passed_over > self.options.max_drain_steps:
            self._is_suspect = True
            self.fail(
                SimulatorTimeoutError(
                    f"The simulator on {self.address} gave no new route within max_drain_steps="
                    f"{self.options.max_drain_steps} frames. Restart it, or raise that bound."
                )
            )
        elif self._turn is Turn.NOTHING and self.options.early_reset == "error":
            self._is_suspect = True
            self.fail(self._early_reset_error())
        elif self._turn is Turn.NOTHING:
            self._send(self._brake)

    def _timeout_error(self) -> SimulatorTimeoutError:
        name, hint = "timeout", ""
        if self._turn is Turn.GREETING:
            name = "connect_timeout"
            hint = (
                f" It must first take the config on {self._handshake.address}."
                if self._handshake
                else " CaRL's simulator first waits for a config, and this env sends none."
            )
        return SimulatorTimeoutError(
            f"Waited {getattr(self.options, name):g} s on {self.address} for {self._turn.value}. "
            f"Check that the simulator runs and uses this address, or raise {name}; then call "
            f"reset().{hint}"
        )

    def _death_error(self, awaited: Turn) -> SimulatorTimeoutError:
        is_new = awaited is Turn.GREETING or self._count == 0
        cause = (
            "it died after it took the config. Its log may name a field that does not suit it"
            if is_new and self._handshake and self._handshake.was_taken
            else f"it died, or sent a part over the cap of {LARGEST_PART >> 20} MiB"
        )
        return SimulatorTimeoutError(
            f"The simulator on {self.address} went away before it sent {awaited.value}: {cause}. "
            "Start a new one, then call reset()."
        )

    def _early_reset_error(self) -> EarlyResetError:
        return EarlyResetError(
            f"The route on {self.address} has not ended, and CaRL has no reset message. Step to "
            'its end, or use early_reset="drain".'
        )

    def close(self) -> None:
        """Close this session's sockets."""
        for part in (self.link, self._handshake):
            if part:
                part.close()
        self.link, self.state = None, State.IDLE
