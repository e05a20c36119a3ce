"""The picture, drawn with pygame and resized with OpenCV."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import cv2
import numpy as np

from envcore.toolkit.window import import_pygame
from envcore_pusht.engines.reference.space import at_pose, parts_of
from envcore_pusht.task import world
from envcore_pusht.task.array_types import Array, Record
from envcore_pusht.task.options import Options

pygame = import_pygame()

# Other versions, and pygame-ce, draw thick and smooth lines differently.
HAS_REFERENCE_PYGAME = pygame.version.vernum[:2] == (2, 6) and not hasattr(pygame, "IS_CE")

Surface: TypeAlias = Any  # `pygame.Surface`; pygame is imported by a call, which hides its types
Polygon: TypeAlias = Callable[[Surface, Any, list[Any]], object]
_FAR_OUTSIDE = 10**8  # pygame takes 32-bit coordinates


def draw(options: Options, scene: Record, width: int, height: int) -> Array:
    """Draw one scene at 512 x 512, and resize it."""
    surface = pygame.Surface((world.ARENA, world.ARENA), depth=32)
    surface.fill(scene["background_color"].tolist())
    polygon = _polygon_of_2_1 if options.pygame_version == "2.1" else pygame.draw.polygon
    for part in parts_of(scene) if options.show_goal else ():
        polygon(surface, scene["goal_color"].tolist(), to_pixels(at_pose(part, scene["goal"])))
    for thing in (_agent, _block) if options.reaches_goal_state else (_block, _agent):
        thing(surface, scene, polygon)
    for wall in world.WALLS:
        a, b = to_pixels(wall)
        _stroke(surface, a, b, world.WALL_COLOR, polygon)
    for tick in scene["ticks"][: scene["tick_count"]]:
        pygame.draw.aalines(surface, world.TICK_COLOR, False, tick.reshape(2, 2).tolist())
    full = np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8)
    return cv2.resize(full.reshape(world.ARENA, world.ARENA, 3), (width, height))


def _fill_of(color: Array) -> list[int]:
    return [min(round(world.FILL_BRIGHTNESS * channel), 255) for channel in color.tolist()]


def _block(surface: Surface, scene: Record, polygon: Polygon) -> None:
    for part in parts_of(scene):
        corners = to_pixels(at_pose(part, (scene["block_x"], scene["block_y"], scene["angle"])))
        polygon(surface, _fill_of(scene["block_color"]), corners)
        for a, b in zip(corners, corners[1:] + corners[:1], strict=True):
            _stroke(surface, a, b, scene["block_color"].tolist(), polygon)


def _agent(surface: Surface, scene: Record, polygon: Polygon) -> None:
    (middle,), radius = to_pixels([(scene["agent_x"], scene["agent_y"])]), scene["agent_radius"]
    pygame.draw.circle(surface, scene["agent_color"].tolist(), middle, round(radius))
    pygame.draw.circle(
        surface, _fill_of(scene["agent_color"]), middle, round(radius - world.AGENT_RIM)
    )


def _polygon_of_2_1(surface: Surface, color: Any, corners: list[Any]) -> None:
    """Fill a convex polygon as pygame 2.1 does, truncating each edge's offset from its top."""
    crossings: dict[int, list[int]] = defaultdict(list)
    for ends in zip(corners, corners[1:] + corners[:1], strict=True):
        (x1, y1), (x2, y2) = sorted(ends, key=lambda end: end[1])
        for y in range(max(y1, 0), min(y2 + 1, world.ARENA)):
            crossings[y] += [x1 + int((y - y1) * (x2 - x1) / (y2 - y1))] if y2 > y1 else [x1, x2]
    for y, row in crossings.items():
        left, right = max(min(row), 0), min(max(row) + 1, world.ARENA)
        if left < right:
            surface.fill(color, (left, y, right - left, 1))


def to_pixels(points: Sequence[Any]) -> list[tuple[int, int]]:
    """Round points to the nearest pixels."""
    return [(_pixel(x), _pixel(y)) for x, y in points]


def _pixel(coordinate: float) -> int:
    return min(max(round(coordinate), -_FAR_OUTSIDE), _FAR_OUTSIDE)


def _stroke(
    surface: Surface, a: tuple[int, int], b: tuple[int, int], color: Any, polygon: Polygon
) -> None:
    if a == b:
        return
    radius = world.STROKE_RADIUS
    stretch = radius / math.dist(a, b)
    side = np.array([round(abs(b[1] - a[1]) * stretch), round(abs(b[0] - a[0]) * stretch)])
    pygame.draw.line(surface, color, a, b, 2 * radius)
    polygon(surface, color, np.array([a - side, a + side, b + side, b - side]).tolist())
    for end in (a, b):
        pygame.draw.circle(surface, color, end, radius)
