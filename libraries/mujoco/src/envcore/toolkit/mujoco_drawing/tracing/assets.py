"""Prepares a model's meshes, height fields and textures for the tracer's kernels."""

from typing import Any

import mujoco
import numpy as np
import warp as wp
from PIL import Image as Pillow

from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.mujoco_drawing.posing import SHOWN_GROUPS
from envcore.toolkit.mujoco_drawing.tracing.records import (
    CUBE_FACES,
    NO_TEXTURE,
    Assets,
    Image,
    Level,
    Light,
    dtype_of,
    shared,
)
from envcore.toolkit.mujoco_drawing.tracing.warp_scope import quietly_on_the_cpu

_SKY, _FLAT = int(mujoco.mjtTexture.mjTEXTURE_SKYBOX), int(mujoco.mjtTexture.mjTEXTURE_2D)
_SRGB, _PLANE = int(mujoco.mjtColorSpace.mjCOLORSPACE_SRGB), int(mujoco.mjtGeom.mjGEOM_PLANE)
_LEAF = 2  # triangles in each leaf of a mesh's tree


class ModelAssets:
    """What all envs of a model share.

    Attributes:
        record: What the kernels read of it.
        first_images: The index of each texture's first image.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self._model = model
        self._surfaces: dict[tuple[bool, int], Any] = {}
        self.record: Any = Assets()
        with quietly_on_the_cpu():
            self._add_faces()
            self.first_images = self._add_textures()
        self.record.headlight = _headlight(model)
        skies = np.flatnonzero(model.tex_type == _SKY)
        self.record.sky = self.first_images[skies[0]] if len(skies) else NO_TEXTURE
        self._add_haze()

    def surface(self, is_mesh: bool, index: int) -> tuple[int, NumpyArray]:
        """Give the id of a mesh or height field, and its reach from its origin along each axis."""
        if (is_mesh, index) not in self._surfaces:
            points, faces = (_mesh if is_mesh else _terrain)(self._model, index)
            with quietly_on_the_cpu():
                corners = wp.array(faces.ravel(), dtype=wp.int32)
                mesh = wp.Mesh(
                    wp.array(points, dtype=wp.vec3),
                    corners,
                    bvh_constructor="sah",
                    bvh_leaf_size=_LEAF,
                )
            self._surfaces[is_mesh, index] = mesh, np.abs(points).max(axis=0)
        mesh, reach = self._surfaces[is_mesh, index]
        return mesh.id, reach

    def _add_faces(self) -> None:
        model, record = self._model, self.record
        first_normals, first_uvs = (
            np.repeat(starts, model.mesh_facenum)[:, None]
            for starts in (model.mesh_normaladr, model.mesh_texcoordadr)
        )
        has_uvs = (first_uvs >= 0) & (model.mesh_facetexcoord >= 0).all(axis=1, keepdims=True)
        uv_rows = np.where(has_uvs, first_uvs + model.mesh_facetexcoord, -1)
        record.face_normals = wp.array(first_normals + model.mesh_facenormal, dtype=wp.vec3i)
        record.face_uvs = wp.array(uv_rows, dtype=wp.vec3i)
        record.normals = wp.array(model.mesh_normal, dtype=wp.vec3)
        record.uvs = wp.array(model.mesh_texcoord, dtype=wp.vec2)

    def _add_haze(self) -> None:
        model, record = self._model, self.record
        shown = np.flatnonzero(model.geom_group < SHOWN_GROUPS)
        is_floor = (model.geom_type[shown] == _PLANE) & ~model.geom_size[shown, :2].any(axis=1)
        record.hazy_floor = int(is_floor.argmax()) if is_floor.any() else -1
        record.haze_width = width = model.vis.map.haze
        record.haze_peak, record.haze_color = width / (1 + width), wp.vec3(model.vis.rgba.haze[:3])

    def _add_textures(self) -> NumpyArray:
        images: list[tuple[int, int]] = []
        levels: list[tuple[int, int, int]] = []
        first_images, texels, start = [], [np.zeros((0, 4), np.uint8)], 0
        for texture in range(self._model.ntex):
            first_images.append(len(images))
            for face in _faces_of(self._model, texture):
                if (face == face[0, 0]).all():  # as a plain sky is
                    face = face[:1, :1]
                sizes = [face] if self._model.tex_type[texture] == _SKY else _halved(face)
                images.append((len(levels), len(sizes)))
                for one in sizes:
                    levels.append((start, one.shape[1], one.shape[0]))
                    texels.append(one.reshape(-1, 4))
                    start += len(texels[-1])
        self.record.images = shared(np.array(images, dtype_of(Image)), Image)
        self.record.levels = shared(np.array(levels, dtype_of(Level)), Level)
        self.record.texels = shared(np.concatenate(texels).view("<u4"), wp.uint32, 1)
        return np.array(first_images, np.int32)


def _headlight(model: mujoco.MjModel) -> Any:
    light, given = Light(), model.vis.headlight
    if given.active:
        for name in ("ambient", "diffuse", "specular"):
            setattr(light, name, wp.vec3(getattr(given, name)))
    return light


def _mesh(model: mujoco.MjModel, index: int) -> tuple[NumpyArray, NumpyArray]:
    points = model.mesh_vert[model.mesh_vertadr[index] :][: model.mesh_vertnum[index]]
    return points, model.mesh_face[model.mesh_faceadr[index] :][: model.mesh_facenum[index]]


def _terrain(model: mujoco.MjModel, index: int) -> tuple[NumpyArray, NumpyArray]:
    """Turn a height field into triangles, with a skirt down to its base, and that base."""
    width, length, height, base = model.hfield_size[index]
    rows, columns = model.hfield_nrow[index], model.hfield_ncol[index]
    heights = height * model.hfield(index).data.reshape(rows, columns)
    x, y = np.meshgrid(np.linspace(-width, width, columns), np.linspace(-length, length, rows))
    planes = [np.pad(x, 1, "edge"), np.pad(y, 1, "edge"), np.pad(heights, 1, constant_values=-base)]
    grid = np.arange((rows + 2) * (columns + 2)).reshape(rows + 2, columns + 2)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    bottom = grid[[0, -1, -1, 0, -1, 0], [0, 0, -1, 0, -1, -1]].reshape(2, 3)
    faces = np.vstack([np.dstack([a, b, c, a, c, d]).reshape(-1, 3), bottom])
    return np.dstack(planes).reshape(-1, 3), faces


def _faces_of(model: mujoco.MjModel, texture: int) -> list[NumpyArray]:
    """Split a texture into RGBA images: one, or a cube's six. A square serves for all six."""
    if model.tex_adr[texture] < 0:  # the model only names its file
        pixels = mujoco.mj_loadTexture(model, texture)[0]
    else:
        pixels = model.texture(texture).data
    given, pixels = pixels, np.full((*pixels.shape[:2], 4), 255, np.uint8)
    if given.shape[2] >= 3:  # OpenGL is given no other, so the shape keeps its own colour
        pixels[..., : given.shape[2]] = given
    if model.tex_type[texture] == _FLAT:
        if model.tex_colorspace[texture] == _SRGB:  # MuJoCo decodes no cube
            pixels[..., :3] = _decoded_srgb()[pixels[..., :3]]
        return [pixels]
    if pixels.shape[0] == pixels.shape[1]:
        return [pixels] * CUBE_FACES
    return np.split(pixels, CUBE_FACES)


def _decoded_srgb() -> NumpyArray:
    """Give the linear value of each byte of an sRGB image."""
    values = np.arange(256) / 255
    linear = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    return np.round(255 * linear).astype(np.uint8)


def _halved(pixels: NumpyArray) -> list[NumpyArray]:
    """List an image at its own size, and at each half of that down to one texel."""
    # As RGBA, Pillow would weigh the colours by their alpha.
    images = [Pillow.frombytes("CMYK", pixels.shape[1::-1], pixels.tobytes())]
    while max(size := images[-1].size) > 1:
        halves = (max(size[0] // 2, 1), max(size[1] // 2, 1))
        images.append(images[-1].resize(halves, Pillow.Resampling.BOX))
    return [np.asarray(image) for image in images]
