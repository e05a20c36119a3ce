"""The records that the tracer's kernels read. NumPy fills them through views of their memory."""

import functools
from typing import Any

import numpy as np
import warp as wp

from envcore.toolkit.aliases import DType, NumpyArray

NO_TEXTURE = -1
CUBE_FACES = 6
LEAST_OPAQUE = 0.995  # the alpha below which MuJoCo blends a shape


@functools.cache
def dtype_of(record: Any) -> DType:
    """Give the NumPy type that has a record's layout."""
    dtype: DType = np.dtype(record.numpy_dtype())
    return dtype


def shared(array: NumpyArray, kind: object, ndim: int | None = None) -> Any:
    """Let a kernel use a NumPy array's own memory. Its first `ndim` axes count the elements."""
    shape, strides = array.shape[:ndim], array.strides[:ndim]
    view = wp.array(dtype=kind, shape=shape, strides=strides, ptr=array.ctypes.data, device="cpu")
    view.owner_of_memory = array
    return view


@wp.struct
class Shape:
    """One geom, site or stretch of tendon in one env.

    `kind` is a `mjtGeom`. A mesh or height field has the id of its Warp mesh in `mesh`, and its
    first row among all faces in `first_face`. `reach` is half the size of a box that holds it.
    `texture` is the index of its first image, and `uv_scale` how often that repeats.
    """

    pos: wp.vec3
    mat: wp.mat33
    kind: wp.int32
    size: wp.vec3
    reach: wp.vec3
    mesh: wp.uint64
    first_face: wp.int32
    rgba: wp.vec4
    emission: wp.float32
    specular: wp.float32
    shininess: wp.float32
    texture: wp.int32
    has_cube_texture: wp.int32
    is_uniform: wp.int32
    uv_scale: wp.vec2


@wp.struct
class Light:
    """One light in one env. `kind` is a `mjtLightType`. One that is off has no colours."""

    pos: wp.vec3
    direction: wp.vec3
    kind: wp.int32
    casts_shadows: wp.int32
    ambient: wp.vec3
    diffuse: wp.vec3
    specular: wp.vec3
    attenuation: wp.vec3
    cos_cutoff: wp.float32
    exponent: wp.float32


@wp.struct
class Lens:
    """The camera of one picture.

    `left` and `top` are the picture's edges and `pixel` a pixel's width and height. They are in
    metres, at a depth of 1 m unless the lens is orthographic. `near` and `far` bound the depth.
    """

    env: wp.int32
    pos: wp.vec3
    right: wp.vec3
    up: wp.vec3
    forward: wp.vec3
    left: wp.float32
    top: wp.float32
    pixel: wp.vec2
    near: wp.float32
    far: wp.float32
    is_orthographic: wp.int32


@wp.struct
class Image:
    """A texture, or a face of one. Its `levels` lie one after the other, each half as large."""

    first_level: wp.int32
    levels: wp.int32


@wp.struct
class Level:
    """One size of an image, and where its texels begin."""

    start: wp.int32
    width: wp.int32
    height: wp.int32


@wp.struct
class Assets:
    """What all envs of a model share. `sky` is the index of the sky's first image, if it has one.

    `hazy_floor` is the index of the endless plane that fades into that sky, or -1. Its haze
    covers the share `haze_width` of the way to the sky, and is thickest at the share `haze_peak` of
    the camera's height.

    Each face has the indexes of its corners' normals and texture coordinates, or -1 for none.
    """

    face_normals: wp.array[wp.vec3i]
    normals: wp.array[wp.vec3]
    face_uvs: wp.array[wp.vec3i]
    uvs: wp.array[wp.vec2]
    images: wp.array[Image]
    levels: wp.array[Level]
    texels: wp.array[wp.uint32]
    sky: wp.int32
    hazy_floor: wp.int32
    haze_width: wp.float32
    haze_peak: wp.float32
    haze_color: wp.vec3
    headlight: Light


@wp.struct
class Hit:
    """Where a ray meets a shape: how far along it, and for a mesh, where on which face."""

    distance: wp.float32
    normal: wp.vec3
    face: wp.int32
    weights: wp.vec3


@wp.struct
class LitFace:
    """The colours at the corners of a face of a shape, kept from one pixel for the next."""

    shape: wp.int32
    face: wp.int32
    corners: wp.mat33


@wp.struct
class World:
    """One env's rows of shapes and lights, and room for the large face that was lit last.

    `casters` are the shapes that cast shadows: all, or none.
    """

    shapes: wp.array[Shape]
    casters: wp.array[Shape]
    lights: wp.array[Light]
    last_face: wp.array[LitFace]
