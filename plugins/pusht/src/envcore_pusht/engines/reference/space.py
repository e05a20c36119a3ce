"""One Push-T world in pymunk, built in the original's order."""

import functools
from collections.abc import Sequence
from typing import Any

import pymunk
import shapely
from pymunk import Vec2d

from envcore_pusht.task import world
from envcore_pusht.task.array_types import Record
from envcore_pusht.task.options import Options
from envcore_pusht.task.shapes import COGS, OUTLINE_SIZES, OUTLINES


class PushTSpace:
    """One env's world in pymunk. `history` has each step's target and gains, for replaying it."""

    def __init__(self, options: Options, start: Sequence[float], scene: Record) -> None:
        self.start = tuple(start)
        self.history: list[tuple[float, ...]] = []
        shape, scale = scene["block_shape"], float(scene["block_scale"])
        self._parts, self._area = parts_of(scene), float(scene["area"])
        self._outline = (OUTLINES[shape, : OUTLINE_SIZES[shape]] * scale).tolist()
        self.contact_points = 0
        self.ticks: list[tuple[Vec2d, Vec2d]] = []

        self.space = space = pymunk.Space()
        space.damping = options.damping or 0.0
        space.iterations = world.SOLVER_ITERATIONS
        space.collision_slop = world.COLLISION_SLOP
        space.collision_bias = world.COLLISION_BIAS
        space.collision_persistence = world.CONTACT_MEMORY
        space.add(
            *(pymunk.Segment(space.static_body, a, b, world.WALL_RADIUS) for a, b in world.WALLS)
        )

        self.agent = pymunk.Body(body_type=pymunk.Body.KINEMATIC)
        self.agent.position = world.AGENT_HOME
        space.add(self.agent, pymunk.Circle(self.agent, scene["agent_radius"]))

        self.block = pymunk.Body(world.BLOCK_MASS, scene["moment"])
        self.block.center_of_gravity = (COGS[shape] * scale).tolist()
        self.block.position = world.BLOCK_HOME
        space.add(self.block, *(pymunk.Poly(self.block, part) for part in self._parts))
        if options.block_cog is not None:
            self.block.center_of_gravity = options.block_cog
        if options.solid_walls:
            corners = [corner for part in self._parts for corner in part]
            self.block.position_func = functools.partial(_move_inside_walls, corners)
        self._place(scene["legacy"])

    def _place(self, legacy: bool) -> None:
        agent_x, agent_y, block_x, block_y, angle, *velocity = self.start
        self.agent.velocity = velocity
        self.agent.position = agent_x, agent_y
        # Setting the angle turns the block about its centre of gravity, which moves its origin.
        if legacy:
            self.block.position = block_x, block_y
            self.block.angle = angle
        else:
            self.block.angle = angle
            self.block.position = block_x, block_y
        self._physics_step()

    def step(self, x: float, y: float, k_p: float, k_v: float) -> None:
        """Drive the agent towards the target (x, y) for one step."""
        self.history.append((x, y, k_p, k_v))
        self.contact_points = 0
        for _ in range(world.SUBSTEPS):
            pull = k_p * (Vec2d(x, y) - self.agent.position)
            self.agent.velocity += (pull - k_v * self.agent.velocity) * world.DT
            self._physics_step()

    def _physics_step(self) -> None:
        self.space.step(world.DT)
        self.ticks = []
        self.block.each_arbiter(self._note_contacts)
        self.ticks.reverse()

    def _note_contacts(self, arbiter: pymunk.Arbiter) -> None:
        """Count one arbiter's contacts, and keep their lines for drawing.

        Arbiters come newest first, and see the contact from the block's side.
        """
        contacts = arbiter.contact_point_set
        overhang = contacts.normal * world.TICK_OVERHANG
        self.contact_points += len(contacts.points)
        for point in reversed(contacts.points):
            self.ticks.append((point.point_b + overhang, point.point_a - overhang))

    def coverage(self, goal: Sequence[float]) -> float:
        """Compute the share of the goal that the block covers."""
        block = shapely.Polygon([self.block.local_to_world(p) for p in self._outline])
        target = shapely.Polygon(at_pose(self._outline, goal))
        return min(float(block.intersection(target).area / self._area), 1.0)


def parts_of(scene: Record) -> list[list[tuple[float, float]]]:
    """List the corners of each part of a scene's block, in the block's frame."""
    boxes = scene["parts"][: scene["part_count"]].tolist()
    return [[(x0, y0), (x1, y0), (x1, y1), (x0, y1)] for x0, y0, x1, y1 in boxes]


def at_pose(points: Sequence[Any], pose: Sequence[float]) -> list[Vec2d]:
    """Turn and move points to a pose (x, y, angle)."""
    return [Vec2d(*point).rotated(pose[2]) + Vec2d(pose[0], pose[1]) for point in points]


def _move_inside_walls(local: Sequence[Any], block: pymunk.Body, dt: float) -> None:
    pymunk.Body.update_position(block, dt)
    low, high = world.SOLID_RANGE
    corners = [block.local_to_world(corner) for corner in local]
    x, y = (
        max(low - min(axis), 0.0) + min(high - max(axis), 0.0)
        for axis in zip(*corners, strict=True)
    )
    if x or y:
        block.position += Vec2d(x, y)
