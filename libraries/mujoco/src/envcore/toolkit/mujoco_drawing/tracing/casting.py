"""Kernel functions that find where rays meet shapes."""

import mujoco
import warp as wp
from mujoco.mjx.third_party.mujoco_warp._src.ray import ray_geom

from envcore.toolkit.mujoco_drawing.tracing.records import Hit, Lens, Shape

PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)
MISSED = -1.0
_MOST_BACK_FACES = 8  # that a ray passes in one mesh
_PAST_A_FACE = 1e-5  # metres
_NEVER_ZERO = 1e-20
_EVERYWHERE = 1e6  # pixels


@wp.func(inline=True)
def _meets_box(reach: wp.vec3, start: wp.vec3, along: wp.vec3, most: float) -> bool:
    """Tell whether a ray passes a mesh's box. That costs far less than asking the mesh's tree."""
    per_metre = wp.cw_div(wp.vec3(1.0), along + wp.vec3(_NEVER_ZERO))
    middle = wp.cw_mul(-start, per_metre)
    half = wp.cw_mul(reach + wp.vec3(_PAST_A_FACE), wp.abs(per_metre))
    return wp.max(wp.max(middle - half), 0.0) <= wp.min(wp.min(middle + half), most)


@wp.func(inline=True)
def _cast_on_mesh(shape: Shape, origin: wp.vec3, direction: wp.vec3, most: float) -> Hit:
    start, along = (origin - shape.pos) @ shape.mat, direction @ shape.mat
    passed = float(0.0)
    for _ in range(wp.where(_meets_box(shape.reach, start, along, most), _MOST_BACK_FACES, 0)):
        found = wp.mesh_query_ray(shape.mesh, start + passed * along, along, most - passed)
        if not found.result:
            break
        if wp.dot(found.normal, along) < 0.0:
            weights = wp.vec3(found.u, found.v, 1.0 - found.u - found.v)
            return Hit(passed + found.t, shape.mat @ found.normal, found.face, weights)
        passed += found.t + _PAST_A_FACE
    return Hit(MISSED, wp.vec3(), -1, wp.vec3())


@wp.func(inline=True)
def height_above(plane: Shape, place: wp.vec3) -> float:
    """Give a place's distance from a plane, which is negative below it."""
    return wp.dot(place - plane.pos, plane.mat[:, 2])


@wp.func(inline=True)
def _cast_on_plane(shape: Shape, origin: wp.vec3, direction: wp.vec3, most: float) -> Hit:
    normal = shape.mat[:, 2]
    distance = -height_above(shape, origin) / wp.dot(normal, direction)
    point = (origin + distance * direction - shape.pos) @ shape.mat
    is_beside = shape.size[0] > 0.0 and wp.abs(point[0]) > shape.size[0]
    is_beside = is_beside or (shape.size[1] > 0.0 and wp.abs(point[1]) > shape.size[1])
    if is_beside or not (distance >= 0.0 and distance <= most):
        distance = MISSED
    return Hit(distance, normal, -1, wp.vec3())


@wp.func(inline=True)
def cast(shape: Shape, origin: wp.vec3, direction: wp.vec3, most: float) -> Hit:
    """Find where a ray enters a shape, within a distance. Only a plane is seen from behind."""
    if shape.kind == PLANE:
        return _cast_on_plane(shape, origin, direction, most)
    if shape.mesh != wp.uint64(0):
        return _cast_on_mesh(shape, origin, direction, most)
    distance, normal = ray_geom(shape.pos, shape.mat, shape.size, origin, direction, shape.kind)
    if distance > most or wp.dot(normal, direction) >= 0.0:
        distance = MISSED
    return Hit(distance, normal, -1, wp.vec3())


@wp.func(inline=True)
def is_shadowed(shapes: wp.array[Shape], origin: wp.vec3, direction: wp.vec3, most: float) -> bool:
    """Tell whether a shape lies between a point and a light. Floors cast no shadows."""
    for index in range(shapes.shape[0]):
        offset = shapes[index].pos - origin
        along, radius_squared = wp.dot(offset, direction), wp.length_sq(shapes[index].reach)
        if wp.length_sq(offset - wp.max(along, 0.0) * direction) > radius_squared:
            continue
        shape = shapes[index]
        if shape.kind == PLANE or shape.rgba[3] == 0.0:
            continue
        if shape.mesh == wp.uint64(0):
            if cast(shape, origin, direction, most).distance >= 0.0:
                return True
        elif wp.mesh_query_ray_anyhit(shape.mesh, -offset @ shape.mat, direction @ shape.mat, most):
            return True
    return False


@wp.func(inline=True)
def outline(shape: Shape, lens: Lens) -> tuple[wp.vec4, float]:
    """Give a shape's left, top, right and bottom in a picture's pixels, and its least depth."""
    low, high = wp.vec3(_EVERYWHERE), wp.vec3(-_EVERYWHERE)
    for corner in range(8):
        signs = wp.vec3(float(corner & 1), float((corner >> 1) & 1), float(corner >> 2))
        point = (
            shape.pos + shape.mat @ wp.cw_mul(2.0 * signs - wp.vec3(1.0), shape.reach) - lens.pos
        )
        depth = wp.dot(point, lens.forward)
        spread = wp.where(lens.is_orthographic, 1.0, wp.max(depth, lens.near))
        column = (wp.dot(point, lens.right) / spread - lens.left) / lens.pixel[0]
        row = (lens.top - wp.dot(point, lens.up) / spread) / lens.pixel[1]
        low, high = (
            wp.min(low, wp.vec3(column, row, depth)),
            wp.max(high, wp.vec3(column, row, depth)),
        )
    everywhere = wp.vec4(-_EVERYWHERE, -_EVERYWHERE, _EVERYWHERE, _EVERYWHERE)
    if shape.rgba[3] == 0.0:
        return -everywhere, lens.far
    if shape.kind == PLANE:  # it may have no edge
        return everywhere, 0.0
    if high[2] < lens.near:
        return -everywhere, lens.far
    if low[2] < lens.near:
        return everywhere, low[2]
    return wp.vec4(low[0], low[1], high[0], high[1]), low[2]
