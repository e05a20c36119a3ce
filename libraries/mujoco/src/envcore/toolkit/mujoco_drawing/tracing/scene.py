"""Describes one posed env to the tracer's kernels: its shapes, its lights and its lenses."""

from typing import Any

import mujoco
import numpy as np

from envcore.toolkit.aliases import NumpyArray
from envcore.toolkit.mujoco_drawing.posing import NO_COLOR, SHOWN_GROUPS
from envcore.toolkit.mujoco_drawing.tracing.assets import ModelAssets
from envcore.toolkit.mujoco_drawing.tracing.records import NO_TEXTURE, Light, Shape, dtype_of

_HEIGHT_FIELD, _SPHERE, _CAPSULE, _CYLINDER, _MESH, _SDF = (
    int(getattr(mujoco.mjtGeom, f"mjGEOM_{name}"))
    for name in ("HFIELD", "SPHERE", "CAPSULE", "CYLINDER", "MESH", "SDF")
)
_SPOT, _DIRECTIONAL = (
    int(getattr(mujoco.mjtLightType, f"mjLIGHT_{n}")) for n in ("SPOT", "DIRECTIONAL")
)
_MOST_LIGHTS = 8  # that OpenGL has, with the headlight
_UNLIT_AMBIENT = 0.3  # what MuJoCo adds to a scene with no lights
_PLAIN_MATERIAL = {"emission": 0.0, "specular": 0.5, "shininess": 0.5}
_COLOR_ROLE = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
_PULLEY = -2  # in `wrap_obj`


class SceneWriter:
    """Writes the records of envs that share a model's structure.

    `describe` gives what follows from an env's model, and `place` adds what follows from its pose.
    """

    def __init__(self, model: mujoco.MjModel, assets: ModelAssets) -> None:
        self._assets = assets
        self._geoms, self._sites, tendons = (
            np.flatnonzero(groups < SHOWN_GROUPS)
            for groups in (model.geom_group, model.site_group, model.tendon_group)
        )
        # A tendon has at most two stretches for each thing that it passes.
        self._tendons = np.repeat(tendons, 2 * model.tendon_num[tendons])
        self._meshes = np.zeros(len(self._geoms), np.uint64)
        self._mesh_reaches = np.zeros((len(self._geoms), 3))
        for row, geom in enumerate(self._geoms):
            if (kind := model.geom_type[geom]) in (_MESH, _SDF, _HEIGHT_FIELD):
                found = assets.surface(kind != _HEIGHT_FIELD, model.geom_dataid[geom])
                self._meshes[row], self._mesh_reaches[row] = found
        on = list(zip(model.geom_bodyid[self._geoms], self._meshes, strict=True))
        latest = {place: row for row, place in enumerate(on)}
        twins = [(row, latest[on[row]]) for row in np.flatnonzero(self._meshes)]
        self._twins = np.array([two for two in twins if two[0] != two[1]], int).reshape(-1, 2).T

    def describe(self, model: mujoco.MjModel) -> tuple[NumpyArray, NumpyArray]:
        """Make the records of an env's shapes and lights, without their places."""
        geoms, sites, tendons = self._geoms, self._sites, self._tendons
        shapes = np.zeros(len(geoms) + len(sites) + len(tendons), dtype_of(Shape))

        def each(field: str) -> NumpyArray:
            parts = (("geom", geoms), ("site", sites), ("tendon", tendons))
            return np.concatenate([getattr(model, f"{kind}_{field}")[rows] for kind, rows in parts])

        kinds = [model.geom_type[geoms], model.site_type[sites], np.full(len(tendons), _CAPSULE)]
        widths = model.tendon_width[tendons, None].repeat(3, axis=1)
        shapes["kind"] = np.concatenate(kinds)
        shapes["size"] = np.concatenate([model.geom_size[geoms], model.site_size[sites], widths])
        shapes["reach"], shapes["first_face"] = _reaches(shapes["kind"], shapes["size"]), -1
        surfaces = np.flatnonzero(self._meshes)
        shapes["mesh"][surfaces] = self._meshes[surfaces]
        shapes["reach"][surfaces] = self._mesh_reaches[surfaces]
        meshes = surfaces[shapes["kind"][surfaces] != _HEIGHT_FIELD]
        shapes["kind"][meshes] = _MESH
        shapes["first_face"][meshes] = model.mesh_faceadr[model.geom_dataid[geoms[meshes]]]
        self._paint(shapes, model, each("rgba"), each("matid"))
        self._hide_covered(shapes, model)
        if not (model.vis.headlight.active or _can_shine(model).any()):
            shapes["emission"] += _UNLIT_AMBIENT
        return shapes, _lights(model)

    def _hide_covered(self, shapes: NumpyArray, model: mujoco.MjModel) -> None:
        """Hide each mesh that a later, opaque copy covers. G1 has two of most of its parts."""
        (earlier, later), geoms = self._twins, self._geoms
        frames = np.hstack([model.geom_pos[geoms], model.geom_quat[geoms]])
        is_covered = (frames[earlier] == frames[later]).all(axis=1) & (
            shapes["rgba"][later, 3] == 1
        )
        shapes["rgba"][earlier[is_covered]] = 0

    def _paint(
        self, shapes: NumpyArray, model: mujoco.MjModel, colors: NumpyArray, materials: NumpyArray
    ) -> None:
        rows = np.flatnonzero(materials >= 0)
        materials = materials[rows]
        is_own = (colors[rows] != NO_COLOR).any(axis=1, keepdims=True)
        colors[rows] = np.where(is_own, colors[rows], model.mat_rgba[materials])
        shapes["rgba"], shapes["texture"] = colors.clip(0, 1), NO_TEXTURE
        for name, plain in _PLAIN_MATERIAL.items():
            shapes[name] = plain
            shapes[name][rows] = getattr(model, f"mat_{name}")[materials]
        textures = model.mat_texid[materials, _COLOR_ROLE]
        rows, materials, textures = (one[textures >= 0] for one in (rows, materials, textures))
        shapes["texture"][rows] = self._assets.first_images[textures]
        shapes["has_cube_texture"][rows] = model.tex_type[textures] != 0
        shapes["is_uniform"][rows] = is_uniform = model.mat_texuniform[materials]
        is_surface, repeats = shapes["mesh"][rows, None] != 0, model.mat_texrepeat[materials]
        sizes = np.where(is_surface, shapes["size"][rows, :2], shapes["reach"][rows, :2])
        grown = np.where(is_uniform[:, None] & (sizes > 0), sizes, 1)
        shapes["uv_scale"][rows] = np.where(repeats > 0, repeats, 1) * grown
        # OpenGL shows no cube texture on a mesh that has texture coordinates.
        cubes = np.flatnonzero(shapes["has_cube_texture"] & (shapes["first_face"] >= 0))
        is_mapped = model.mesh_texcoordadr[model.geom_dataid[self._geoms[cubes]]] >= 0
        shapes["texture"][cubes[is_mapped]] = NO_TEXTURE

    def place(self, data: mujoco.MjData, shapes: NumpyArray, lights: NumpyArray) -> None:
        """Put an env's shapes and lights where its data has them."""
        geoms, sites = self._geoms, self._sites
        places, turns, end = shapes["pos"], shapes["mat"].reshape(-1, 9), len(geoms) + len(sites)
        places[: len(geoms)], turns[: len(geoms)] = data.geom_xpos[geoms], data.geom_xmat[geoms]
        if len(sites):
            places[len(geoms) : end] = data.site_xpos[sites]
            turns[len(geoms) : end] = data.site_xmat[sites]
        if len(self._tendons):
            self._place_tendons(data, shapes[end:])
        lights["pos"], lights["direction"] = data.light_xpos, data.light_xdir

    def _place_tendons(self, data: mujoco.MjData, stretches: NumpyArray) -> None:
        points, passed = data.wrap_xpos.reshape(-1, 3), data.wrap_obj.ravel()
        nth = np.arange(len(self._tendons)) - np.searchsorted(self._tendons, self._tendons)
        starts = data.ten_wrapadr[self._tendons] + nth
        rows = np.flatnonzero(nth < data.ten_wrapnum[self._tendons] - 1)
        rows = rows[(passed[starts[rows]] != _PULLEY) & (passed[starts[rows] + 1] != _PULLEY)]
        stretches["rgba"][np.setdiff1d(np.arange(len(stretches)), rows)] = 0
        turn, matrix = np.zeros(4), np.zeros(9)
        for row in rows:
            start, end, stretch = points[starts[row]], points[starts[row] + 1], stretches[row]
            mujoco.mju_quatZ2Vec(turn, end - start)
            mujoco.mju_quat2Mat(matrix, turn)
            stretch["pos"], stretch["mat"] = (start + end) / 2, matrix.reshape(3, 3)
            stretch["size"][1] = np.linalg.norm(end - start) / 2
            stretch["reach"][2] = stretch["size"][:2].sum()


def _reaches(kinds: NumpyArray, sizes: NumpyArray) -> NumpyArray:
    """Give half the size of the box round each primitive."""
    reaches = sizes.copy()
    is_round = (kinds == _SPHERE) | (kinds == _CAPSULE) | (kinds == _CYLINDER)
    heights = sizes[:, 0] * (kinds != _CYLINDER) + sizes[:, 1] * (kinds != _SPHERE)
    reaches[is_round, 1], reaches[is_round, 2] = sizes[is_round, 0], heights[is_round]
    return reaches


def _can_shine(model: mujoco.MjModel) -> NumpyArray:
    """Mark the lights that are on. MuJoCo's OpenGL ignores point lights and images."""
    return np.asarray(model.light_active & np.isin(model.light_type, (_SPOT, _DIRECTIONAL)), bool)


def _lights(model: mujoco.MjModel) -> NumpyArray:
    lights = np.zeros(model.nlight, dtype_of(Light))
    taken = np.cumsum(model.light_active) + bool(model.vis.headlight.active)
    shines = _can_shine(model) & (taken <= _MOST_LIGHTS)
    for name in ("ambient", "diffuse", "specular"):
        lights[name] = getattr(model, f"light_{name}") * shines[:, None]
    lights["kind"] = np.where(shines, model.light_type, _DIRECTIONAL)
    lights["casts_shadows"] = model.light_castshadow & shines
    lights["attenuation"], lights["exponent"] = model.light_attenuation, model.light_exponent
    lights["cos_cutoff"] = np.cos(np.radians(model.light_cutoff))
    return lights


def lens_of(camera: Any, env: int, width: int, height: int) -> tuple[object, ...]:
    """Make the record of a `MjvGLCamera`, for a picture of an env."""
    depth = 1.0 if camera.orthographic else camera.frustum_near
    tall = (camera.frustum_top - camera.frustum_bottom) / depth
    wide = 2 * camera.frustum_width / depth or tall * width / height
    (x, y, z), (a, b, c) = forward, up = camera.forward.tolist(), camera.up.tolist()
    right = (y * c - z * b, z * a - x * c, x * b - y * a)  # NumPy's `cross` takes far longer
    edges = (camera.frustum_center / depth - wide / 2, camera.frustum_top / depth)
    depths = (camera.frustum_near, camera.frustum_far)
    pixel = (wide / width, tall / height)
    return env, camera.pos.tolist(), right, up, forward, *edges, pixel, *depths, camera.orthographic
