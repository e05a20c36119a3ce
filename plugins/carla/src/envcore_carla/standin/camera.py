"""The bird's-eye channels of a route. The car is near the bottom, and faces up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from envcore_carla import picture
from envcore_carla.standin.road import CAR_LENGTH, CAR_WIDTH, LANE_WIDTH, RUN_OFF, Route

_METRES_ACROSS = 38.4
_CAR_HEIGHT = 0.79  # share of the picture above the car
_OWN_COLOR = (235, 70, 50)
_OUTLINE = np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j])
_CORNERS = _OUTLINE.real * CAR_LENGTH / 2 + 1j * _OUTLINE.imag * CAR_WIDTH / 2


def layout(height: int, width: int) -> tuple[complex, float]:
    """The car's pixel, as column + row * i, and the pixels per metre."""
    return complex(width / 2, height * _CAR_HEIGHT), min(height, width) / _METRES_ACROSS


def bev_semantics(
    route: Route, shape: tuple[int, int, int], carl_channels: bool = False
) -> NDArray[np.uint8]:
    """Draw the channels of a route's bird's-eye observation."""
    channels, height, width = shape
    origin, scale = layout(height, width)
    turn = -1j / route.heading * scale
    near = slice(max(route.point - RUN_OFF // 2, 0) // 2 * 2, route.point + RUN_OFF, 2)
    lane, right = route.lane[near], 1j * route.directions[near] * LANE_WIDTH

    def strip(left_edge: float, right_edge: float, part: slice = slice(None)) -> Any:
        return np.concatenate(
            [(lane + left_edge * right)[part], (lane + right_edge * right)[part][::-1]]
        )

    dashes = range((near.start // 2) % 2, len(lane) - 1, 2)
    layers: dict[int, Any] = {
        picture.ROAD: [strip(-1.5, 0.5)],
        picture.ROUTE: [strip(-0.3, 0.3)],
        picture.LANES: [strip(-0.52, -0.48, slice(dash, dash + 2)) for dash in dashes],
    }
    moments = list(route.history)[::-3][: picture.MOMENTS]
    newest = min(picture.VEHICLES + (1 if carl_channels else picture.MOMENTS), channels) - 1
    for channel, others in zip(range(newest, picture.VEHICLES - 1, -1), moments, strict=False):
        layers[channel] = others[:, :1] + others[:, 1:] * _CORNERS

    bev = np.zeros(shape, np.uint8)
    for channel, polygons in layers.items():
        if channel < channels:
            image = Image.new("L", (width, height))
            draw = ImageDraw.Draw(image)
            for polygon in polygons:
                draw.polygon(((polygon - route.position) * turn + origin).view(float).tolist(), 255)
            bev[channel] = np.asarray(image)
    return bev


def bird_eye_with_car(bev: NDArray[np.uint8], carl_channels: bool = False) -> NDArray[np.uint8]:
    """Colour an observation, and add the agent's own car."""
    image = picture.bird_eye(bev, carl_channels)
    origin, scale = layout(*bev.shape[1:])
    rows = slice(*(round(origin.imag + side * scale * CAR_LENGTH / 2) for side in (-1, 1)))
    columns = slice(*(round(origin.real + side * scale * CAR_WIDTH / 2) for side in (-1, 1)))
    image[rows, columns] = _OWN_COLOR
    return image
