"""Kernel functions that look up textures, laid on each kind of shape as MuJoCo lays them.

Each image comes in several sizes, and a pixel reads those whose texels are as large as itself. That
is what keeps a distant floor from speckling.
"""

import math

import mujoco
import warp as wp

from envcore.toolkit.mujoco_drawing.tracing.records import Assets, Hit, Level, Shape

_PLANE, _CAPSULE, _CYLINDER, _BOX = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("PLANE", "CAPSULE", "CYLINDER", "BOX")
)
_TINY = 1e-12
_LOW_BYTES, _HALVES = wp.uint64(0x00FF_00FF_00FF_00FF), wp.uint64(0x0080_0080_0080_0080)
_X, _Y, _Z = wp.vec3(1.0, 0.0, 0.0), wp.vec3(0.0, 1.0, 0.0), wp.vec3(0.0, 0.0, 1.0)


@wp.struct
class _Spot:
    """A place in an image, and the gradient of each of its coordinates in the shape's frame."""

    uv: wp.vec2
    along_u: wp.vec3
    along_v: wp.vec3


@wp.func(inline=True)
def _longest_axis(vector: wp.vec3) -> int:
    x, y, z = wp.abs(vector[0]), wp.abs(vector[1]), wp.abs(vector[2])
    return wp.where(z >= wp.max(x, y), 2, int(y > x))


@wp.func(inline=True)
def _texel(texels: wp.array[wp.uint32], index: int) -> wp.uint64:
    """Read a texel's red, blue, green and alpha into 16 bits each, to mix them all at once."""
    packed = wp.uint64(texels[index])
    return (packed | (packed << wp.uint64(24))) & _LOW_BYTES


@wp.func(inline=True)
def _mixed(first: wp.uint64, second: wp.uint64, share: float) -> wp.uint64:
    """Blend two texels, with a weight of eight bits, as OpenGL does."""
    weight = wp.uint64(int(256.0 * share + 0.5))
    total = first * (wp.uint64(256) - weight) + second * weight + _HALVES
    return (total >> wp.uint64(8)) & _LOW_BYTES


@wp.func(inline=True)
def _channel(texel: wp.uint64, lane: int) -> float:
    return float(int(texel >> wp.uint64(16 * lane)) & 255) * (1.0 / 255.0)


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
def _blended(texels: wp.array[wp.uint32], level: Level, uv: wp.vec2, repeats: bool) -> wp.uint64:
    left, right, across = _neighbours(uv[0], level.width, repeats)
    top, bottom, down = _neighbours(uv[1], level.height, repeats)
    upper, lower = level.start + top * level.width, level.start + bottom * level.width
    above = _mixed(_texel(texels, upper + left), _texel(texels, upper + right), across)
    below = _mixed(_texel(texels, lower + left), _texel(texels, lower + right), across)
    return _mixed(above, below, down)


@wp.func(inline=True)
def _filtered(assets: Assets, index: int, uv: wp.vec2, steps: wp.mat22, repeats: bool) -> wp.vec4:
    """Read an image. The rows of `steps` lead to the next pixels, to the right and above."""
    image = assets.images[index]
    whole = assets.levels[image.first_level]
    texel = _texel(assets.texels, whole.start)
    if whole.width * whole.height > 1:
        sides = wp.vec2(float(whole.width), float(whole.height))
        right, up = wp.cw_mul(steps[0], sides), wp.cw_mul(steps[1], sides)
        squared, size = wp.max(wp.length_sq(right), wp.length_sq(up)), 0.0
        if squared > 1.0:
            size = wp.min(0.5 * wp.log2(squared), float(image.levels - 1))
        finer, share = image.first_level + int(size), size - wp.floor(size)
        texel = _blended(assets.texels, assets.levels[finer], uv, repeats)
        if share > 0.0:
            texel = _mixed(
                texel, _blended(assets.texels, assets.levels[finer + 1], uv, repeats), share
            )
    return wp.vec4(_channel(texel, 0), _channel(texel, 2), _channel(texel, 1), _channel(texel, 3))


@wp.func(inline=True)
def cube_color(assets: Assets, first_image: int, towards: wp.vec3, angle: float) -> wp.vec4:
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
    steps = wp.mat22(0.5 * angle, 0.0, 0.0, 0.0)
    return _filtered(assets, first_image + face, 0.5 * uv + wp.vec2(0.5), steps, False)


@wp.func(inline=True)
def _on_face(assets: Assets, shape: Shape, hit: Hit, corners: wp.vec3i) -> _Spot:
    a, b, c = assets.uvs[corners[0]], assets.uvs[corners[1]], assets.uvs[corners[2]]
    first = wp.mesh_get_point(shape.mesh, 3 * hit.face)
    to_b = wp.mesh_get_point(shape.mesh, 3 * hit.face + 1) - first
    to_c = wp.mesh_get_point(shape.mesh, 3 * hit.face + 2) - first
    normal = wp.cross(to_b, to_c)
    normal /= wp.max(wp.length_sq(normal), _TINY * _TINY)
    of_b, of_c = wp.cross(to_c, normal), wp.cross(normal, to_b)  # the gradients of their weights
    uv = a * hit.weights[0] + b * hit.weights[1] + c * hit.weights[2]
    return _Spot(uv, (b - a)[0] * of_b + (c - a)[0] * of_c, (b - a)[1] * of_b + (c - a)[1] * of_c)


@wp.func(inline=True)
def _stretched(position: float, half_size: float) -> tuple[float, float]:
    """Stretch an image's side over a shape's. Over an endless one, it repeats every 2 m."""
    if half_size <= 0.0:
        return 0.5 * position, 0.5
    return 0.5 + 0.5 * position / half_size, 0.5 / half_size


@wp.func(inline=True)
def _on_flat_side(point: wp.vec3, sizes: wp.vec3, right: wp.vec3, down: wp.vec3) -> _Spot:
    """Lay an image on a side, along two of a shape's axes."""
    u, along_u = _stretched(wp.dot(point, right), wp.abs(wp.dot(sizes, right)))
    v, along_v = _stretched(wp.dot(point, down), wp.abs(wp.dot(sizes, down)))
    return _Spot(wp.vec2(u, v), along_u * right, along_v * down)


@wp.func(inline=True)
def _unscaled(shape: Shape, point: wp.vec3) -> wp.vec3:
    """Place a point on the unit shape that OpenGL scales. A capsule's domes lie beyond ±1."""
    if shape.kind != _CAPSULE:
        return wp.cw_div(point, shape.reach)
    radius, half = shape.size[0], shape.size[1]
    body = wp.clamp(point[2], -half, half)
    return wp.vec3(point[0] / radius, point[1] / radius, body / half + (point[2] - body) / radius)


@wp.func(inline=True)
def _on_round_side(shape: Shape, point: wp.vec3) -> _Spot:
    """Wrap an image round a shape's third axis."""
    unit, reach = _unscaled(shape, point), shape.reach
    turn, squared = wp.atan2(unit[1], unit[0]) / math.tau, unit[0] * unit[0] + unit[1] * unit[1]
    along_u = wp.vec3(-unit[1] / reach[0], unit[0] / reach[1], 0.0) / (math.tau * squared + _TINY)
    from_axis = wp.sqrt(squared) + _TINY
    down, slope = 0.5 - 0.5 * unit[2], 0.5 / shape.size[1]
    if shape.kind != _CYLINDER and shape.kind != _CAPSULE:
        down, slope = wp.acos(unit[2]) / math.pi, 1.0 / (math.pi * reach[2] * from_axis)
    elif shape.kind == _CAPSULE and wp.abs(unit[2]) > 1.0:  # each dome has the whole image
        rise = 2.0 * wp.asin(wp.abs(unit[2]) - 1.0) / math.pi
        down, slope = (
            wp.where(unit[2] > 0.0, 1.0 - rise, rise),
            2.0 / (math.pi * reach[0] * from_axis),
        )
    return _Spot(wp.vec2(turn - wp.floor(turn), down), along_u, -slope * _Z)


@wp.func(inline=True)
def _on_primitive(shape: Shape, point: wp.vec3, normal: wp.vec3) -> _Spot:
    if shape.kind == _PLANE:
        return _on_flat_side(point, shape.reach, _X, -_Y)
    axis = _longest_axis(normal @ shape.mat)
    if shape.kind == _BOX:
        return _on_flat_side(
            point, shape.reach, wp.where(axis == 0, _Y, _X), -wp.where(axis == 2, _Y, _Z)
        )
    if shape.kind == _CYLINDER and axis == 2:
        return _on_flat_side(point, shape.reach, _X, _Y)
    return _on_round_side(shape, point)


@wp.func(inline=True)
def _in_cube(shape: Shape, point: wp.vec3, eye: wp.vec3) -> wp.vec3:
    """Give the direction in which a point of a shape reads a cube texture."""
    if shape.kind == _PLANE:
        point[2] = 0.0
        for axis in range(2):  # MuJoCo moves an endless plane along with the camera, in steps
            if shape.size[axis] <= 0.0:
                step = 4.0 / shape.uv_scale[axis]
                point[axis] -= step * wp.round(eye[axis] / step)
    sizes = shape.size
    if shape.kind != _PLANE and shape.mesh == wp.uint64(0):
        point = _unscaled(shape, point)
        sizes = shape.reach
        if shape.kind == _CAPSULE:
            sizes[2] = shape.size[1]
    return wp.where(shape.is_uniform, wp.cw_mul(point, sizes), point)


@wp.func(inline=True)
def texture_color(
    assets: Assets,
    shape: Shape,
    hit: Hit,
    place: wp.vec3,
    eye: wp.vec3,
    right: wp.vec3,
    up: wp.vec3,
) -> wp.vec4:
    """Read a shape's texture at a place. `right` and `up` lead along it to the next pixels."""
    point = (place - shape.pos) @ shape.mat
    if shape.has_cube_texture:
        towards = _in_cube(shape, point, (eye - shape.pos) @ shape.mat)
        span = wp.max(wp.length(right), wp.length(up))
        return cube_color(assets, shape.texture, towards, span / wp.max(wp.abs(point)))
    shift = 0.0
    if shape.mesh == wp.uint64(0):
        spot = _on_primitive(shape, point, hit.normal)
        if shape.kind == _PLANE and wp.min(shape.size[0], shape.size[1]) <= 0.0:
            shift = 0.5
    elif shape.first_face >= 0 and assets.face_uvs[shape.first_face + hit.face][0] >= 0:
        spot = _on_face(assets, shape, hit, assets.face_uvs[shape.first_face + hit.face])
    else:  # the image is projected from above, with its middle on the shape's
        spot = _on_flat_side(point, shape.size, _X, -_Y)
        spot.uv = spot.uv - wp.vec2(0.5)
        shift = 0.5
    along_u = shape.mat @ (shape.uv_scale[0] * spot.along_u)
    along_v = shape.mat @ (shape.uv_scale[1] * spot.along_v)
    steps = wp.mat22(
        wp.dot(along_u, right), wp.dot(along_v, right), wp.dot(along_u, up), wp.dot(along_v, up)
    )
    uv = wp.cw_mul(spot.uv, shape.uv_scale) - wp.vec2(shift)
    return _filtered(assets, shape.texture, uv, steps, True)
