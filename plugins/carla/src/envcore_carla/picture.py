"""A coloured picture of a bird's-eye observation."""

import numpy as np
from numpy.typing import NDArray

# Roach's layout: road, route, lane marks, then four moments each of vehicles, walkers and lights.
ROAD, ROUTE, LANES, VEHICLES, MOMENTS = 0, 1, 2, 3, 4
_GROUND = (28, 52, 34)
_BASE_COLORS = ((70, 72, 78), (120, 124, 134), (240, 240, 220))
_ACTOR_COLORS = ((60, 130, 255), (60, 230, 230), (255, 210, 40))


def _color(channel: int) -> NDArray[np.float64]:
    if channel < VEHICLES:
        return np.array(_BASE_COLORS[channel], float)
    kind, moment = divmod(channel - VEHICLES, MOMENTS)
    return np.array([(0.4 + 0.2 * moment) * c for c in _ACTOR_COLORS[kind % len(_ACTOR_COLORS)]])


def bird_eye(bev: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Later channels lie on top."""
    image = np.full((*bev.shape[1:], 3), _GROUND, np.uint8)
    for channel, layer in enumerate(bev):
        image[layer > 0] = _color(channel)
    return image
