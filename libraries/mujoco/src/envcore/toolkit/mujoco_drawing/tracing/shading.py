"""Kernel functions that light a surface, by the model of MuJoCo's OpenGL renderer."""

import mujoco
import warp as wp

from envcore.toolkit.mujoco_drawing.tracing.casting import is_shadowed
from envcore.toolkit.mujoco_drawing.tracing.records import (
    LEAST_OPAQUE,
    Assets,
    Hit,
    Lens,
    Light,
    LitFace,
    Shape,
    World,
)

_SPOT = int(mujoco.mjtLightType.mjLIGHT_SPOT)
_DIRECTIONAL = int(mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
_SHARP_EDGE = 0.8  # the cosine below which MuJoCo prefers a face's normal to its corner's
_SHINIEST = 128.0  # OpenGL's exponent for a shininess of 1
_FAINTEST_GLINT = -6.0  # the logarithm of what changes no byte of a picture
_OFF_THE_SURFACE = 5e-4  # metres, so that a surface does not shadow itself
_LARGE_FACE = 16.0  # pixels
_ENDLESS = 1e6  # metres


@wp.func(inline=True)
def _corner_normal(assets: Assets, shape: Shape, hit: Hit, corner: int) -> wp.vec3:
    """Give the normal at a corner of a mesh's face, in the mesh's own frame."""
    face, flat = shape.first_face + hit.face, hit.normal @ shape.mat
    own = assets.normals[assets.face_normals[face][corner]]
    return wp.where(wp.dot(own, flat) < _SHARP_EDGE and assets.face_uvs[face][0] < 0, flat, own)


@wp.func(inline=True)
def _smooth_normal(assets: Assets, shape: Shape, hit: Hit) -> wp.vec3:
    if shape.first_face < 0:
        return hit.normal
    blend = wp.vec3()
    for corner in range(3):
        blend += hit.weights[corner] * _corner_normal(assets, shape, hit, corner)
    return wp.normalize(shape.mat @ blend)


@wp.func(inline=True)
def _towards(light: Light, place: wp.vec3) -> tuple[wp.vec3, float]:
    """Give the direction from a place to a light, and the distance."""
    if light.kind == _DIRECTIONAL:
        return -light.direction, _ENDLESS
    distance = wp.length(light.pos - place)
    return (light.pos - place) * (1.0 / distance), distance


@wp.func(inline=True)
def _lit(light: Light, shape: Shape, place: wp.vec3, normal: wp.vec3, eye: wp.vec3) -> wp.vec3:
    """Compute what one light adds to a surface that is not in its shadow."""
    color, strength = wp.vec3(shape.rgba[0], shape.rgba[1], shape.rgba[2]), 1.0
    to_light, distance = _towards(light, place)
    if light.kind == _SPOT:
        aim = -wp.dot(to_light, light.direction)
        if aim < light.cos_cutoff:
            return wp.vec3()
        fading = wp.dot(light.attenuation, wp.vec3(1.0, distance, distance * distance))
        strength = wp.pow(wp.max(aim, 0.0), light.exponent) / fading
    total, facing = wp.cw_mul(color, light.ambient), wp.dot(normal, to_light)
    if facing <= 0.0:
        return strength * total
    total += facing * wp.cw_mul(color, light.diffuse)
    if shape.specular * wp.max(light.specular) > 0.0:
        halfway = to_light + wp.normalize(eye - place)  # also for an orthographic lens
        mirroring = wp.max(wp.dot(normal, halfway), 0.0) / wp.length(halfway)
        exponent = _SHINIEST * shape.shininess
        if exponent * (mirroring - 1.0) > _FAINTEST_GLINT:
            total += shape.specular * wp.pow(mirroring, exponent) * light.specular
    return strength * total


@wp.func(inline=True)
def _is_large_face(shape: Shape, hit: Hit, span: float) -> bool:
    least = _LARGE_FACE * _LARGE_FACE * span * span
    if shape.mesh == wp.uint64(0) or 4.0 * wp.length_sq(shape.reach) < least:
        return False
    first = wp.mesh_get_point(shape.mesh, 3 * hit.face)
    second = wp.mesh_get_point(shape.mesh, 3 * hit.face + 1)
    third = wp.mesh_get_point(shape.mesh, 3 * hit.face + 2)
    longest = wp.max(wp.length_sq(second - first), wp.length_sq(third - first))
    return longest > least


@wp.func(inline=True)
def _has_shadows(world: World, shape: Shape) -> bool:
    return world.casters.shape[0] > 0 and shape.rgba[3] >= LEAST_OPAQUE


@wp.func(inline=True)
def _unshadowed(
    assets: Assets, world: World, lens: Lens, shape: Shape, place: wp.vec3, normal: wp.vec3
) -> wp.vec3:
    """Add up the lights that cast no shadows, and cap them at white."""
    headlight = assets.headlight
    headlight.kind = _DIRECTIONAL
    headlight.direction = lens.forward
    color = shape.emission * wp.vec3(shape.rgba[0], shape.rgba[1], shape.rgba[2])
    color += _lit(headlight, shape, place, normal, lens.pos)
    for index in range(world.lights.shape[0]):
        if not (_has_shadows(world, shape) and world.lights[index].casts_shadows != 0):
            color += _lit(world.lights[index], shape, place, normal, lens.pos)
    return wp.min(color, wp.vec3(1.0))


@wp.func(inline=True)
def _lit_corners(assets: Assets, world: World, lens: Lens, shape: Shape, hit: Hit) -> wp.mat33:
    """Light the corners of a mesh's face, with a row for each."""
    corners = wp.mat33()
    for corner in range(3):
        point = shape.pos + shape.mat @ wp.mesh_get_point(shape.mesh, 3 * hit.face + corner)
        normal = hit.normal
        if shape.first_face >= 0:
            normal = wp.normalize(shape.mat @ _corner_normal(assets, shape, hit, corner))
        corners[corner] = _unshadowed(assets, world, lens, shape, point, normal)
    return corners


@wp.func(inline=True)
def lighting(
    assets: Assets, world: World, lens: Lens, index: int, hit: Hit, place: wp.vec3, span: float
) -> wp.vec3:
    """Compute the colour of a shape before its texture, for a pixel of `span` metres.

    OpenGL lights only the corners of a face, and blends them. That shows on a large face of a
    mesh, and so is done there.
    """
    shape = world.shapes[index]
    if _is_large_face(shape, hit, span):
        if world.last_face[0].shape != index or world.last_face[0].face != hit.face:
            corners = _lit_corners(assets, world, lens, shape, hit)
            world.last_face[0] = LitFace(index, hit.face, corners)
        total = hit.weights @ world.last_face[0].corners
    else:
        total = _unshadowed(assets, world, lens, shape, place, _smooth_normal(assets, shape, hit))
    if not _has_shadows(world, shape):
        return total
    normal = _smooth_normal(assets, shape, hit)
    for nth in range(world.lights.shape[0]):
        light = world.lights[nth]
        if light.casts_shadows != 0:
            to_light, distance = _towards(light, place)
            own, above = (
                _lit(light, shape, place, normal, lens.pos),
                place + _OFF_THE_SURFACE * normal,
            )
            may_be_lit = wp.dot(normal, to_light) > 0.0 and wp.max(own) > 0.0
            if may_be_lit and not is_shadowed(world.casters, above, to_light, distance):
                total += wp.min(own, wp.vec3(1.0))  # each has a pass of its own in OpenGL
    return total
