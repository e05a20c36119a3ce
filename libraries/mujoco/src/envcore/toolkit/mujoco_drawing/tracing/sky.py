"""Kernel functions that draw the sky, and the haze in which an endless floor fades into it."""

import warp as wp

from envcore.toolkit.mujoco_drawing.tracing.casting import height_above
from envcore.toolkit.mujoco_drawing.tracing.records import Assets, Lens, Shape
from envcore.toolkit.mujoco_drawing.tracing.texturing import cube_color

_SKY_RADIUS = 0.7  # of MuJoCo's cylinder of sky, as a share of the camera's greatest depth


@wp.func(inline=True)
def distance_to_sky(lens: Lens, ray: wp.vec3) -> float:
    """Give the metres along a ray beyond which the sky hides everything."""
    return _SKY_RADIUS * lens.far / wp.max(wp.length(wp.vec2(ray[0], ray[1])), wp.abs(ray[2]))


@wp.func(inline=True)
def with_sky(
    assets: Assets,
    shapes: wp.array[Shape],
    lens: Lens,
    color: wp.vec3,
    ray: wp.vec3,
    reached: float,
) -> wp.vec3:
    """Draw the sky and its haze over a colour that a ray has found `reached` metres away."""
    radius = _SKY_RADIUS * lens.far
    if reached < (1.0 - assets.haze_width) * radius:
        return color
    if reached >= distance_to_sky(lens, ray):
        sky = cube_color(assets, assets.sky, wp.vec3(ray[0], ray[2], -ray[1]), 0.0)
        color = wp.vec3(sky[0], sky[1], sky[2])
    if assets.hazy_floor < 0:
        return color
    # The haze is a cone, which rises from the floor to the sky at the camera's height.
    floor = shapes[assets.hazy_floor]
    height, falling = height_above(floor, lens.pos), -wp.dot(ray, floor.mat[:, 2])
    if height <= 0.0 or falling <= 0.0:
        return color
    level = wp.sqrt(wp.max(1.0 - falling * falling, 0.0))
    distance = radius / (level + assets.haze_width * radius * falling / height)
    share = 1.0 - distance * falling / height  # of the camera's height, where the ray meets it
    if share <= 0.0 or distance > reached:
        return color
    thickness = wp.min(share / assets.haze_peak, (1.0 - share) / (1.0 - assets.haze_peak))
    return wp.lerp(color, assets.haze_color, thickness)
