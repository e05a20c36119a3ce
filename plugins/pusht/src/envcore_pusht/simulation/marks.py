"""What `render()` adds after the resize, with the footprints of OpenCV's marker and circle."""

import math
from typing import Any

from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

_NOMINAL_SIZE = 96  # marks are sized for this picture, and grow with it
_CROSS_SIZE = 8


def mark_action(image: Array, target: Array) -> None:
    """Draw the red cross at the agent's target."""
    side = min(image.shape[:2])
    x, y = _to_pixel(image, target)
    arm = _CROSS_SIZE * side // _NOMINAL_SIZE // 2
    thickness = side // _NOMINAL_SIZE
    radius = (thickness + 1) // 2 if thickness > 1 else 0
    for dx, dy in ((arm, 0), (0, arm)):
        half_x, half_y = (dx, radius) if dx else (radius, dy)
        _fill(image, x - half_x, y - half_y, x + half_x, y + half_y, world.ACTION_COLOR)
        _disc(image, x - dx, y - dy, radius, world.ACTION_COLOR)
        _disc(image, x + dx, y + dy, radius, world.ACTION_COLOR)


def mark_points(image: Array, points: Array, color: Any) -> None:
    """Draw a dot at each point."""
    for point in points:
        _disc(image, *_to_pixel(image, point), min(image.shape[:2]) // _NOMINAL_SIZE, color)


def _to_pixel(image: Array, point: Array) -> tuple[int, int]:
    height, width, _ = image.shape
    return int(point[0] / world.ARENA * width), int(point[1] / world.ARENA * height)


def _fill(image: Array, x0: int, y0: int, x1: int, y1: int, color: Any) -> None:
    image[max(y0, 0) : max(y1 + 1, 0), max(x0, 0) : max(x1 + 1, 0)] = color


def _disc(image: Array, x: int, y: int, radius: int, color: Any) -> None:
    for dy in range(-radius, radius + 1):
        half = math.isqrt(radius**2 - dy**2)
        _fill(image, x - half, y + dy, x + half, y + dy, color)
