"""A coloured picture of a bird's-eye observation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Roach's layout: road, route, lane marks, then four moments each of vehicles, walkers and lights.
ROAD, ROUTE, LANES, VEHICLES, MOMENTS = 0, 1, 2, 3, 4
_GROUND = (28, 52, 34)
_BASE_COLORS = ((70, 72, 78), (120, 124, 134), (240, 240, 220))
_ACTOR_COLORS = ((60, 130, 255), (60, 230, 230), (255, 210, 40))
# The CaRL model's, by channel, from the bottom layer up. Channels past these are history.
_CARL_LAYERS = {
    9: (48, 56, 52),  # shoulder
    **dict(enumerate(_BASE_COLORS)),
    7: (150, 220, 150),  # speed signs
    6: (230, 120, 30),  # stop signs
    5: _ACTOR_COLORS[2],  # lights
    8: (190, 130, 200),  # static objects
    3: _ACTOR_COLORS[0],  # vehicles
    4: _ACTOR_COLORS[1],  # walkers
}


def _color(channel: int) -> NDArray[np.float64]:
    if channel < VEHICLES:
        return np.array(_BASE_COLORS[channel], float)
    kind, moment = divmod(channel - VEHICLES, MOMENTS)
    return np.array([(0.4 + 0.2 * moment) * c for c in _ACTOR_COLORS[kind % len(_ACTOR_COLORS)]])


def bird_eye(bev: NDArray[np.uint8], carl_channels: bool = False) -> NDArray[np.uint8]:
    """Colour an observation's channels, which are in Roach's order or in the CaRL model's."""
    image = np.full((*bev.shape[1:], 3), _GROUND, np.uint8)
    layers: Any = _CARL_LAYERS if carl_channels else {c: _color(c) for c in range(len(bev))}
    for channel, color in layers.items():
        if channel < len(bev):
            image[bev[channel] > 0] = color
    return image
