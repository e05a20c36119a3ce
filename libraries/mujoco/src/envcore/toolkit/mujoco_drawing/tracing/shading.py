"""Kernel functions that light a surface, by the model of MuJoCo's OpenGL renderer."""

import mujoco
import warp as wp

from envcore.toolkit.mujoco_drawing.tracing.casting import is_shadowed
from envcore.toolkit.mujoco_drawing.tracing.records import Assets, Hit, Light, Shape

_SPOT = int(mujoco.mjtLightType.mjLIGHT_SPOT)
_DIRECTIONAL = int(mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
_SHARP_EDGE = 0.8  # the cosine below which MuJoCo prefers a face's normal to its corner's
_SHINIEST = 128.0  # OpenGL's exponent for a shininess of 1
_FAINTEST_GLINT = -6.0  # the logarithm of what changes no byte of a picture
_OFF_THE_SURFACE = 5e-4  # metres, so that a surface does not shadow itself
_ENDLESS = 1e6  # metres


@wp.func(inline=True)
def smooth_normal(assets: Assets, shape: Shape, hit: Hit) -> wp.vec3:
    """Blend the normals of the corners of a mesh's face."""
    if shape.first_face < 0:
        return hit.normal
    corners, flat = assets.face_normals[shape.first_face + hit.face], hit.normal @ shape.mat
    blend = wp.vec3()
    for corner in range(3):
        own = assets.normals[corners[corner]]
        blend += hit.weights[corner] * wp.where(wp.dot(own, flat) < _SHARP_EDGE, flat, own)
    return wp.normalize(shape.mat @ blend)


@wp.func(inline=True)
def lit(
    light: Light,
    shape: Shape,
    place: wp.vec3,
    normal: wp.vec3,
    to_camera: wp.vec3,
    casters: wp.array[Shape],
) -> wp.vec3:
    """Compute what one light adds to a surface. `casters` are the shapes that may shadow it."""
    color = wp.vec3(shape.rgba[0], shape.rgba[1], shape.rgba[2])
    to_light, distance, strength = -light.direction, _ENDLESS, 1.0
    if light.kind != _DIRECTIONAL:
        distance = wp.length(light.pos - place)
        to_light = (light.pos - place) / distance
        strength = 1.0 / wp.dot(light.attenuation, wp.vec3(1.0, distance, distance * distance))
    if light.kind == _SPOT:
        aim = -wp.dot(to_light, light.direction)
        if aim < light.cos_cutoff:
            return wp.vec3()
        strength *= wp.pow(wp.max(aim, 0.0), light.exponent)
    total, facing = wp.cw_mul(color, light.ambient), wp.dot(normal, to_light)
    if facing <= 0.0:
        return strength * total
    if light.casts_shadows and is_shadowed(
        casters, place + _OFF_THE_SURFACE * normal, to_light, distance
    ):
        return strength * total
    total += facing * wp.cw_mul(color, light.diffuse)
    mirroring = wp.max(wp.dot(normal, wp.normalize(to_light + to_camera)), 0.0)
    exponent = _SHINIEST * shape.shininess
    if exponent * (mirroring - 1.0) > _FAINTEST_GLINT:
        total += shape.specular * wp.pow(mirroring, exponent) * light.specular
    return strength * total
