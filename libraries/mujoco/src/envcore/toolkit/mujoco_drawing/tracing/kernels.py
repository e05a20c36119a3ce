"""The tracer's two kernels: one outlines each shape in each picture, and one draws rows of pixels.

A pixel's ray is cast only at the shapes whose outlines hold it, the nearest first. So most pixels
cost one ray against the floor.
"""

import warp as wp

from envcore.toolkit.mujoco_drawing.tracing.casting import PLANE, cast, height_above, outline
from envcore.toolkit.mujoco_drawing.tracing.records import (
    LEAST_OPAQUE,
    NO_TEXTURE,
    Assets,
    Hit,
    Lens,
    Light,
    LitFace,
    Shape,
    World,
)
from envcore.toolkit.mujoco_drawing.tracing.shading import lighting
from envcore.toolkit.mujoco_drawing.tracing.sky import distance_to_sky, with_sky
from envcore.toolkit.mujoco_drawing.tracing.texturing import texture_color

wp.set_module_options({"enable_backward": False, "optimization_level": 3})

_EDGE_CONTRAST = 0.3  # between neighbours' tones, from which a pixel is sampled again
_TIE = 1e-5  # the share of a distance within which the later shape wins, as in OpenGL
_TONES = 10.0  # more than any one shape has, so that each shape's differ from the next one's
_FROM_BELOW = 0.3  # the share of its alpha that a plane keeps
_ENDLESS = 1e9  # metres
_FLATTEST_VIEW = 1e-3  # the cosine below which a pixel covers no more of a surface


@wp.struct
class Outline:
    """The left, top, right and bottom of a shape in a picture, and its least depth."""

    shape: wp.int32
    box: wp.vec4
    depth: wp.float32


@wp.struct
class Job:
    """Some pictures to draw. Shapes and lights have a row per env; all else has one per picture.

    `casters` are the shapes that cast shadows: all, or none. `tones` change sharply at a picture's
    edges, and ignore its textures, which are smooth already. A job that `refines` has been drawn
    once, and its edges are drawn again with four rays for each pixel.
    """

    shapes: wp.array2d[Shape]
    casters: wp.array2d[Shape]
    lights: wp.array2d[Light]
    lenses: wp.array[Lens]
    outlines: wp.array2d[Outline]
    refines: wp.int32
    tones: wp.array3d[wp.float32]
    colors: wp.array3d[wp.vec3ub]
    depths: wp.array3d[wp.float32]


@wp.kernel
def outline_shapes(job: Job) -> None:
    """Fill the job's `outlines`, for each picture and shape."""
    picture, shape = wp.tid()
    lens = job.lenses[picture]
    box, depth = outline(job.shapes[lens.env, shape], lens)
    job.outlines[picture, shape] = Outline(shape, box, depth)


@wp.func(inline=True)
def _opacity(shape: Shape, lens: Lens) -> float:
    is_below = shape.kind == PLANE and height_above(shape, lens.pos) < 0.0
    return shape.rgba[3] * wp.where(is_below, _FROM_BELOW, 1.0)


@wp.func(inline=True)
def _surface_color(
    world: World, assets: Assets, lens: Lens, index: int, hit: Hit, origin: wp.vec3, ray: wp.vec3
) -> tuple[wp.vec3, float, float]:
    """Give the colour of a shape where a ray has hit it, its texture's alpha, and its tone."""
    shape = world.shapes[index]
    place = origin + hit.distance * ray
    depth = wp.dot(place - lens.pos, lens.forward)
    span = lens.pixel[1] * wp.where(lens.is_orthographic, 1.0, depth)
    color = lighting(assets, world, lens, index, hit, place, span)
    tone, alpha = wp.min(color[0], 1.0) + wp.min(color[1], 1.0) + wp.min(color[2], 1.0), 1.0
    if shape.texture != NO_TEXTURE:
        facing = wp.dot(hit.normal, ray)
        sliding = ray * (wp.sign(facing) / wp.max(wp.abs(facing), _FLATTEST_VIEW))
        right = (lens.right - wp.dot(hit.normal, lens.right) * sliding) * (
            span * lens.pixel[0] / lens.pixel[1]
        )
        up = (lens.up - wp.dot(hit.normal, lens.up) * sliding) * span
        texel = texture_color(assets, shape, hit, place, lens.pos, right, up)
        color, alpha = wp.cw_mul(color, wp.vec3(texel[0], texel[1], texel[2])), texel[3]
    return wp.min(color, wp.vec3(1.0)), alpha, tone


@wp.func(inline=True)
def _sample(
    world: World,
    assets: Assets,
    lens: Lens,
    seen: wp.array[Outline],
    count: int,
    x: float,
    y: float,
) -> tuple[wp.vec3, float, float]:
    """Find the colour, depth and tone at a point of a picture, among the first shapes `seen`."""
    offset = (lens.left + x * lens.pixel[0]) * lens.right + (lens.top - y * lens.pixel[1]) * lens.up
    ray = lens.forward
    origin, slant = lens.pos + offset + lens.near * ray, 1.0
    if not lens.is_orthographic:
        slant = wp.length(lens.forward + offset)  # metres along the ray, for each of depth
        ray = (lens.forward + offset) / slant
        origin = lens.pos + lens.near * slant * ray
    nearest, solid, has_glass = Hit(), int(-1), bool(False)
    nearest.distance = (lens.far - lens.near) * slant
    for index in range(count):
        if x < seen[index].box[0] or x > seen[index].box[2]:
            continue
        if (seen[index].depth - lens.near) * slant > (1.0 + _TIE) * nearest.distance:
            break
        shape = world.shapes[seen[index].shape]
        if _opacity(shape, lens) < LEAST_OPAQUE:
            has_glass = True
            continue
        margin = wp.where(seen[index].shape > solid, 1.0 + _TIE, 1.0 - _TIE)
        hit = cast(shape, origin, ray, margin * nearest.distance)
        if hit.distance >= 0.0:
            nearest = hit
            solid = seen[index].shape
    color, tone = wp.vec3(), float(0.0)
    least = nearest.distance
    reached = float(_ENDLESS)
    if solid >= 0:
        reached = lens.near * slant + nearest.distance
        color, _alpha, tone = _surface_color(world, assets, lens, solid, nearest, origin, ray)
    most = nearest.distance
    if assets.sky != NO_TEXTURE:
        color = with_sky(assets, world.shapes, lens, color, ray, reached)
        if has_glass:
            most = wp.min(most, distance_to_sky(lens, ray))
    # MuJoCo blends translucent shapes twice: from the nearest outwards, and then back inwards.
    outwards, inwards, clear = wp.vec3(), wp.vec3(), float(1.0)
    for step in range(wp.where(has_glass, count, 0)):  # from the farthest to the nearest
        behind = seen[count - 1 - step]
        shape = world.shapes[behind.shape]
        opacity = _opacity(shape, lens)
        if opacity < LEAST_OPAQUE and x >= behind.box[0] and x <= behind.box[2]:
            hit = cast(shape, origin, ray, most)
            if hit.distance >= 0.0:
                tint, alpha, own_tone = _surface_color(
                    world, assets, lens, behind.shape, hit, origin, ray
                )
                alpha *= opacity
                outwards, inwards = outwards + clear * alpha * tint, wp.lerp(inwards, tint, alpha)
                clear, least = clear * (1.0 - alpha), wp.min(least, hit.distance)
                tone += own_tone
    color = inwards + clear * (outwards + clear * color)
    return color, lens.near + least / slant, tone + _TONES * float(solid)


@wp.func(inline=True)
def _is_on_an_edge(tones: wp.array2d[wp.float32], row: int, column: int) -> bool:
    tone, last_row, last_column = tones[row, column], tones.shape[0] - 1, tones.shape[1] - 1
    above, below = tones[wp.max(row - 1, 0), column], tones[wp.min(row + 1, last_row), column]
    left, right = tones[row, wp.max(column - 1, 0)], tones[row, wp.min(column + 1, last_column)]
    highest = wp.max(wp.max(above, below), wp.max(left, right))
    lowest = wp.min(wp.min(above, below), wp.min(left, right))
    return wp.max(highest - tone, tone - lowest) > _EDGE_CONTRAST


@wp.kernel
def draw_rows(
    job: Job,
    assets: Assets,
    first_row: int,
    row_step: int,
    room: wp.array[Outline],
    face: wp.array[LitFace],
) -> None:
    """Draw every `row_step`th row of each picture, whose outlines are sorted by depth.

    On a CPU a launch runs its threads one by one, so they can share `room` for a row's outlines,
    and `face` for the one that was lit last.
    """
    picture, nth = wp.tid()
    lens, row, count = job.lenses[picture], first_row + nth * row_step, int(0)
    for index in range(job.outlines.shape[1]):
        one = job.outlines[picture, index]
        if one.box[1] <= float(row + 1) and one.box[3] >= float(row):
            room[count] = one
            count += 1
    refines = job.refines != 0
    world = World(job.shapes[lens.env], job.casters[lens.env], job.lights[lens.env], face)
    face[0] = LitFace(-1, -1, wp.mat33())
    for column in range(job.colors.shape[2]):
        rays = int(1)
        if refines:
            rays = wp.where(_is_on_an_edge(job.tones[picture], row, column), 4, 0)
        total = wp.vec3()
        for ray in range(rays):
            x, y = float(column) + 0.5, float(row) + 0.5
            if refines:  # a turned grid, in which no two rays share a row or a column
                x += 0.25 * float(ray) - 0.375
                y += 0.25 * float((2 * ray + 1 - ray // 2) % 4) - 0.375
            color, depth, tone = _sample(world, assets, lens, room, count, x, y)
            total += color
            if not refines:
                job.depths[picture, row, column] = depth
                job.tones[picture, row, column] = tone
        if rays:
            job.colors[picture, row, column] = wp.vec3ub(
                total * (255.0 / float(rays)) + wp.vec3(0.5)
            )
