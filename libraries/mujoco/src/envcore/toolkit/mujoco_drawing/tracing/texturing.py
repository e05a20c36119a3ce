"""Kernel functions that look up textures, laid on each kind of shape as MuJoCo lays them.

Each image comes in several sizes, and a pixel reads those whose texels are as large as itself. That
is what keeps a distant floor from speckling.
"""

import math

import mujoco
import warp as wp

from envcore.toolkit.mujoco_drawing.tracing.records import Assets, Hit, Level, Shape

_PLANE, _HEIGHT_FIELD, _CYLINDER, _BOX, _MESH = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("PLANE", "HFIELD", "CYLINDER", "BOX", "MESH")
)
_TINY = 1e-12


@wp.func(inline=True)
def _longest_axis(vector: wp.vec3) -> int:
    x, y, z = wp.abs(vector[0]), wp.abs(vector[1]), wp.abs(vector[2])
    return wp.where(z >= wp.max(x, y), 2, int(y > x))


@wp.func(inline=True)
def _texel(texels: wp.array[wp.vec3ub], level: Level, column: int, row: int) -> wp.vec3:
    return wp.vec3(texels[level.start + row * level.width + column])


@wp.func(inline=True)
def _neighbours(position: float, count: int, repeats: bool) -> tuple[int, int, float]:
    """Find the two texels round a coordinate, and the share of the second."""
    if repeats:
        position -= wp.floor(position)
    exact = position * float(count) - 0.5
    first = int(wp.floor(exact))
    share = exact - float(first)
    if first < 0:
        return wp.where(repeats, count - 1, 0), 0, share
    if first >= count - 1:
        return count - 1, wp.where(repeats, 0, count - 1), share
    return first, first + 1, share


@wp.func(inline=True)
def _blended(texels: wp.array[wp.vec3ub], level: Level, uv: wp.vec2, repeats: bool) -> wp.vec3:
    left, right, across = _neighbours(uv[0], level.width, repeats)
    top, bottom, down = _neighbours(uv[1], level.height, repeats)
    above = wp.lerp(_texel(texels, level, left, top), _texel(texels, level, right, top), across)
    below = wp.lerp(
        _texel(texels, level, left, bottom), _texel(texels, level, right, bottom), across
    )
    return wp.lerp(above, below, down)


@wp.func(inline=True)
def _filtered(assets: Assets, index: int, uv: wp.vec2, span: float, repeats: bool) -> wp.vec3:
    """Read an image for a pixel that covers the share `span` of its width."""
    image = assets.images[index]
    texels = span * float(assets.levels[image.first_level].width)
    size = wp.min(wp.log2(wp.max(texels, 1.0)), float(image.levels - 1))
    finer = image.first_level + int(size)
    color = _blended(assets.texels, assets.levels[finer], uv, repeats)
    if size > wp.floor(size):
        coarser = _blended(assets.texels, assets.levels[finer + 1], uv, repeats)
        color = wp.lerp(color, coarser, size - wp.floor(size))
    return color * (1.0 / 255.0)


@wp.func(inline=True)
def cube_color(assets: Assets, first_image: int, towards: wp.vec3, angle: float) -> wp.vec3:
    """Read a cube texture in a direction, for a pixel that covers an angle in radians."""
    axis = _longest_axis(towards)
    point = towards / wp.max(wp.abs(towards[axis]), _TINY)
    side = point[axis]
    uv = wp.vec2(side * point[0], -point[1])
    if axis == 0:
        uv = wp.vec2(-side * point[2], -point[1])
    elif axis == 1:
        uv = wp.vec2(point[0], side * point[2])
    face = 2 * axis + int(side < 0.0)
    return _filtered(assets, first_image + face, 0.5 * uv + wp.vec2(0.5), 0.5 * angle, False)


@wp.func(inline=True)
def _on_face(assets: Assets, shape: Shape, hit: Hit, corners: wp.vec3i) -> tuple[wp.vec2, float]:
    a, b, c = assets.uvs[corners[0]], assets.uvs[corners[1]], assets.uvs[corners[2]]
    first = wp.mesh_get_point(shape.mesh, 3 * hit.face)
    second = wp.mesh_get_point(shape.mesh, 3 * hit.face + 1)
    third = wp.mesh_get_point(shape.mesh, 3 * hit.face + 2)
    area = wp.length(wp.cross(second - first, third - first))
    uv_area = wp.abs((b - a)[0] * (c - a)[1] - (b - a)[1] * (c - a)[0])
    uv = a * hit.weights[0] + b * hit.weights[1] + c * hit.weights[2]
    return uv, wp.sqrt(uv_area / wp.max(area, _TINY))


@wp.func(inline=True)
def _on_flat_side(across: float, up: float, width: float, height: float) -> tuple[wp.vec2, float]:
    """Stretch an image over a rectangle with these half-sizes. With none, it is 2 m wide."""
    if width <= 0.0 or height <= 0.0:
        return wp.vec2(0.5 * across, -0.5 * up), 0.5
    return wp.vec2(0.5 + 0.5 * across / width, 0.5 - 0.5 * up / height), 0.5 / wp.min(width, height)


@wp.func(inline=True)
def _coordinates(shape: Shape, point: wp.vec3, normal: wp.vec3) -> tuple[wp.vec2, float]:
    """Place a point of a shape in its image. Also say how much of the image a metre covers."""
    if shape.kind == _PLANE or shape.kind == _HEIGHT_FIELD or shape.kind == _MESH:
        return _on_flat_side(point[0], point[1], shape.size[0], shape.size[1])
    axis = _longest_axis(normal)
    reach = shape.reach
    if axis == 2 and (shape.kind == _BOX or shape.kind == _CYLINDER):
        return _on_flat_side(point[0], normal[2] * point[1], reach[0], reach[1])
    if shape.kind == _BOX:
        across = wp.where(axis == 0, normal[0] * point[1], -normal[1] * point[0])
        return _on_flat_side(across, point[2], reach[1 - axis], reach[2])
    down = 0.5 - 0.5 * point[2] / reach[2]
    return wp.vec2(wp.atan2(point[1], point[0]) / math.tau, down), 0.5 / wp.min(reach)


@wp.func(inline=True)
def texture_color(assets: Assets, shape: Shape, hit: Hit, place: wp.vec3, span: float) -> wp.vec3:
    """Read a shape's texture at a place in the world, for a pixel that covers `span` metres."""
    point = (place - shape.pos) @ shape.mat
    if shape.has_cube_texture:
        towards = wp.where(shape.is_uniform, point, wp.cw_div(point, shape.reach))
        return cube_color(assets, shape.texture, towards, span / wp.min(shape.reach))
    uv, density = _coordinates(shape, point, hit.normal @ shape.mat)
    if shape.kind == _MESH:
        corners = assets.face_uvs[shape.first_face + hit.face]
        if corners[0] >= 0:
            uv, density = _on_face(assets, shape, hit, corners)
    uv = wp.cw_mul(uv, shape.uv_scale)
    if shape.kind == _PLANE and wp.min(shape.size[0], shape.size[1]) <= 0.0:
        uv -= wp.vec2(0.5)
    return _filtered(assets, shape.texture, uv, span * density * wp.max(shape.uv_scale), True)
