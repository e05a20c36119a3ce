"""A scripted policy that finishes the stand-in's routes from the observation alone."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from envcore.toolkit.aliases import NumpyArray
from envcore_carla import picture
from envcore_carla.standin.camera import layout
from envcore_carla.standin.road import FULL_STEER, WHEELBASE

_LOOK_AHEAD = 6.0  # metres
_SAFE_GAP = 7.0  # metres from the car's middle, at a standstill
_SPEED, _SPEED_LIMIT = 6, 7  # places in the measurements


def follow_route(obs: Mapping[str, NumpyArray]) -> NDArray[np.float32]:
    """Steer at the route a little way ahead, and keep behind whatever is on it."""
    bev, measurements = obs["bev_semantics"], obs["measurements"]
    origin, scale = layout(*bev.shape[1:])
    columns = np.flatnonzero(bev[picture.ROUTE, round(origin.imag - _LOOK_AHEAD * scale)])
    aside = (columns.mean() - origin.real) / scale if len(columns) else 0.0
    steer = math.atan(2 * WHEELBASE * aside / (aside**2 + _LOOK_AHEAD**2)) / FULL_STEER
    vehicles = bev[min(picture.VEHICLES + picture.MOMENTS, len(bev)) - 1]
    if not vehicles.any():  # CaRL's order has no history, so they are in the first place
        vehicles = bev[min(picture.VEHICLES, len(bev) - 1)]
    rows = np.flatnonzero((vehicles & bev[picture.ROUTE])[: round(origin.imag)].any(axis=1))
    gap = (origin.imag - rows.max()) / scale if len(rows) else math.inf
    wanted = min(measurements[_SPEED_LIMIT], gap - _SAFE_GAP)
    return np.array(np.clip([steer, wanted - measurements[_SPEED]], -1, 1), np.float32)


def route_follower(envs: Any) -> Callable[[Mapping[str, NumpyArray]], NDArray[np.float32]]:
    """Make `follow_route` for a batch. This is `--policy envcore_carla:route_follower`."""
    return lambda obs: np.array(
        [
            follow_route({key: value[env] for key, value in obs.items()})
            for env in range(envs.num_envs)
        ]
    )
