"""One route: a bicycle-model car on a curved two-lane road with other vehicles. Metres, seconds."""

import math
from collections import deque

import numpy as np
from numpy.typing import NDArray

from envcore_carla.picture import MOMENTS

ROUTE_LENGTH = 150  # with a point every metre
RUN_OFF = 50  # road before the start and after the end
LANE_WIDTH = 3.5
CAR_LENGTH, CAR_WIDTH, WHEELBASE = 4.4, 1.8, 2.7
SPEED_LIMIT = 8.0
TIME_LIMIT, BLOCKED_TIME, BLOCKED_SPEED = 60.0, 10.0, 0.1
FULL_STEER = 0.6  # radians; positive turns right
_THROTTLE, _BRAKE, _DRAG = 4.0, 6.0, 0.1
_TIGHTEST_BEND = 30.0
_FINISH_BONUS, _CRASH_PENALTY = 10.0, 10.0


class Route:
    """One episode's road and vehicles.

    Positions are complex numbers, with y down, so that multiplying by i turns to the right.
    """

    def __init__(self, rng: np.random.Generator, seconds_per_step: float) -> None:
        self._dt = seconds_per_step
        metres = np.arange(ROUTE_LENGTH + 2 * RUN_OFF)
        bends = rng.uniform(-1, 1, len(metres) // 25 + 1) / _TIGHTEST_BEND
        self.directions = np.exp(
            1j * np.cumsum(np.interp(metres, 25 * np.arange(len(bends)), bends))
        )
        self.lane = np.cumsum(self.directions)  # the middle of the right-hand lane
        self.point = RUN_OFF
        self.position, self.heading = complex(self.lane[RUN_OFF]), complex(self.directions[RUN_OFF])
        self.speed = self.steer = self.throttle = self.brake = self.time = self._still_time = 0.0
        self.steps = 0
        # One slower car ahead, and three that come the other way.
        self._places = RUN_OFF + np.array(
            [rng.uniform(20, 40), *(rng.uniform(20, 60, 3) + np.array([0, 60, 120]))]
        )
        self._speeds = np.array([rng.uniform(4, 6), *-rng.uniform(4, 8, 3)])
        self.history = deque([self._others()] * MOMENTS, maxlen=3 * MOMENTS)

    def _others(self) -> NDArray[np.complex128]:
        """Rows of position and direction, for the vehicles that are on the road."""
        metres = np.arange(len(self.lane))
        on_road = (self._places > 0) & (self._places < metres[-1])
        position, direction = (
            np.interp(self._places, metres, path) for path in (self.lane, self.directions)
        )
        position = position - 1j * direction * LANE_WIDTH * (self._speeds < 0)
        return np.asarray(np.column_stack([position, direction])[on_road], np.complex128)

    def step(self, steer: float, acceleration: float) -> tuple[float, bool, bool]:
        """Drive for one step. Return the reward, `terminated` and `truncated`."""
        self.steer, acceleration = (min(max(value, -1.0), 1.0) for value in (steer, acceleration))
        self.throttle, self.brake = max(acceleration, 0.0), max(-acceleration, 0.0)
        push = _THROTTLE * self.throttle - _BRAKE * self.brake - _DRAG * self.speed
        self.speed = max(self.speed + push * self._dt, 0.0)
        turn = self.speed * math.tan(self.steer * FULL_STEER) / WHEELBASE * self._dt
        self.heading *= complex(math.cos(turn), math.sin(turn))
        self.position += self.heading * self.speed * self._dt
        self._places += self._speeds * self._dt
        self.history.append(self._others())
        self.steps, self.time = self.steps + 1, (self.steps + 1) * self._dt
        self._still_time = self._still_time + self._dt if self.speed < BLOCKED_SPEED else 0.0

        behind = max(self.point - 10, 0)
        nearest = behind + int(np.abs(self.lane[behind : self.point + 15] - self.position).argmin())
        progress, self.point = max(nearest - self.point, 0), max(nearest, self.point)
        reward = progress * min(SPEED_LIMIT / max(self.speed, 1e-9), 1.0)  # speeding earns less
        offset = (self.position - self.lane[nearest]) / self.directions[nearest]
        off_road = not -1.5 * LANE_WIDTH < offset.imag < 0.5 * LANE_WIDTH or abs(offset.real) > 5
        if off_road or self._collides() or self._still_time >= BLOCKED_TIME:
            self.point -= progress
            return -_CRASH_PENALTY, True, False
        if self.points_left == 0:
            return reward + _FINISH_BONUS, True, False
        return reward, False, self.time >= TIME_LIMIT

    def _collides(self) -> bool:
        """Return whether the car touches another. Each is taken as three discs in a row."""
        along = np.array([-1, 0, 1]) * (CAR_LENGTH - CAR_WIDTH) / 2
        others = self.history[-1][:, :1] + self.history[-1][:, 1:] * along
        own = self.position + self.heading * along
        return bool((np.abs(others.reshape(-1, 1) - own) < CAR_WIDTH).any())

    @property
    def points_left(self) -> int:
        """The metres of the route that are still to be driven."""
        return max(RUN_OFF + ROUTE_LENGTH - self.point, 0)

    def measurements(self) -> list[float]:
        """Return steer, throttle, brake, gear, forward and side velocity, speed and its limit."""
        gear = float(self.speed > 0)
        return [
            self.steer,
            self.throttle,
            self.brake,
            gear,
            self.speed,
            0.0,
            self.speed,
            SPEED_LIMIT,
        ]

    def value_measurements(self) -> list[float]:
        """Return the shares of the time limits that are left, and the distance left."""
        shares = (1 - self.time / TIME_LIMIT, 1 - self._still_time / BLOCKED_TIME)
        return [*(max(share, 0.0) for share in shares), self.points_left / 100]
