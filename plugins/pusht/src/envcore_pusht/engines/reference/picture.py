"""The picture, drawn with pygame and resized with OpenCV."""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from envcore.toolkit.window import import_pygame
from envcore_pusht.engines.reference.space import PushTSpace, at_pose
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array

pygame = import_pygame()

_FAR_OUTSIDE = 10**8  # pygame takes 32-bit coordinates


def draw(space: PushTSpace, goal: Sequence[float], width: int, height: int) -> Array:
    surface = pygame.Surface((world.ARENA, world.ARENA), depth=32)
    surface.fill(world.BACKGROUND_COLOR)
    for part in world.BLOCK_PARTS:
        pygame.draw.polygon(surface, world.GOAL_COLOR, _pixels(at_pose(part, goal)))
    for part in world.BLOCK_PARTS:
        corners = _pixels([space.block.local_to_world(corner) for corner in part])
        pygame.draw.polygon(surface, world.BLOCK_COLOR, corners)
        for a, b in zip(corners, corners[1:] + corners[:1], strict=True):
            _stroke(surface, a, b, world.BLOCK_EDGE_COLOR)
    (agent,) = _pixels([space.agent.position])
    pygame.draw.circle(surface, world.AGENT_COLOR, agent, world.AGENT_RADIUS)
    pygame.draw.circle(surface, world.AGENT_INNER_COLOR, agent, world.AGENT_INNER_RADIUS)
    for wall in world.WALLS:
        a, b = _pixels(wall)
        _stroke(surface, a, b, world.WALL_COLOR)
    for tick in space.ticks:
        pygame.draw.aalines(surface, world.TICK_COLOR, False, _pixels(tick))
    full = np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8)
    return cv2.resize(full.reshape(world.ARENA, world.ARENA, 3), (width, height))


def _pixels(points: Sequence[Any]) -> list[tuple[int, int]]:
    return [(_pixel(x), _pixel(y)) for x, y in points]


def _pixel(coordinate: float) -> int:
    return min(max(round(coordinate), -_FAR_OUTSIDE), _FAR_OUTSIDE)


def _stroke(surface: Any, a: tuple[int, int], b: tuple[int, int], color: tuple[int, ...]) -> None:
    if a == b:
        return
    radius = world.STROKE_RADIUS
    stretch = radius / math.dist(a, b)
    side = np.array([round(abs(b[1] - a[1]) * stretch), round(abs(b[0] - a[0]) * stretch)])
    pygame.draw.line(surface, color, a, b, 2 * radius)
    pygame.draw.polygon(surface, color, np.array([a - side, a + side, b + side, b - side]).tolist())
    for end in (a, b):
        pygame.draw.circle(surface, color, end, radius)
