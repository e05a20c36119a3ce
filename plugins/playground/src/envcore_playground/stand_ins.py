"""Tiny meshes in place of a robot's own, and the skeleton that is drawn instead of them."""

import contextlib
import copy
import io
import itertools
import re
import struct
from pathlib import PurePosixPath
from typing import Any

import mujoco
import numpy as np
from PIL import Image

from envcore.toolkit.mujoco_drawing.painter import MujocoPainter

SIZE = 0.1  # some models scale meshes by a thousandth, and MuJoCo refuses a smaller one
POSE = ("qpos", "mocap_pos", "mocap_quat")  # the fields of a state that a picture shows
# What describes the shape of a mesh, or follows from it and serves only drawing and sleeping.
_SHAPE_FIELDS = (
    "mesh_",
    "bvh_",
    "dof_length",
    "geom_aabb",
    "geom_pos",
    "geom_quat",
    "geom_rbound",
    "geom_size",
)
_HIDDEN_GROUP = 5
_FACES = ((0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3))
_MESH_FILE = re.compile(r'file="([^"]+\.(?:stl|obj|png))"', re.IGNORECASE)
_BONE_COLOR = np.array([0.75, 0.78, 0.85, 1], np.float32)
_JOINT_COLOR = np.array([0.95, 0.5, 0.1, 1], np.float32)
_THICKNESS = 0.025  # of a bone, as a share of the robot's span


def tetrahedron(suffix: str, size: float) -> bytes:
    """Build a tiny mesh, as the bytes of an OBJ or STL file."""
    corners = np.vstack([np.zeros(3), np.eye(3) * size])
    if suffix.lower() == ".obj":
        lines = [f"v {x} {y} {z}" for x, y, z in corners]
        return "\n".join(
            [*lines, *(f"f {a + 1} {b + 1} {c + 1}" for a, b, c in _FACES), ""]
        ).encode()
    facets = (struct.pack("<12x9f2x", *corners[list(face)].ravel()) for face in _FACES)
    return struct.pack("<80xI", len(_FACES)) + b"".join(facets)


def _grey_texture() -> bytes:
    Image.new("RGB", (1, 1), "grey").save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def add_missing_meshes(assets: dict[str, bytes], size: float) -> None:
    """Add a stand-in for each mesh and texture that the XML files name and `assets` lacks."""
    known = {name.lower() for name in assets}  # MuJoCo ignores case and folders
    texts = [content.decode() for name, content in assets.items() if name.endswith(".xml")]
    for file in map(PurePosixPath, itertools.chain(*map(_MESH_FILE.findall, texts))):
        if file.name.lower() not in known:
            known.add(file.name.lower())
            if file.suffix == ".png":
                assets[file.name] = _grey_texture()
            else:
                assets[file.name] = tetrahedron(file.suffix, size)


def physics_that_differs(small: mujoco.MjModel, large: mujoco.MjModel) -> str | None:
    """Say how the physics of a model depends on its stand-ins, given it with two sizes of them."""
    for name in dir(small):
        value = getattr(small, name)
        is_physical = isinstance(value, np.ndarray) and not name.startswith(_SHAPE_FIELDS)
        if is_physical and not np.array_equal(value, getattr(large, name)):
            return f"its {name} follows from a mesh"
    sensed = [
        ids[kinds == mujoco.mjtObj.mjOBJ_GEOM]
        for ids, kinds in (
            (small.sensor_objid, small.sensor_objtype),
            (small.sensor_refid, small.sensor_reftype),
        )
    ]
    colliding = np.flatnonzero(small.geom_contype | small.geom_conaffinity)
    used = np.concatenate([colliding, small.pair_geom1, small.pair_geom2, *sensed])
    for geom in np.intersect1d(used, np.flatnonzero((small.geom_size != large.geom_size).any(1))):
        return f"its geom {small.geom(geom).name or geom} collides or is sensed, and is a mesh"
    return None


def skeleton_painter(
    model: mujoco.MjModel, width: int, height: int, camera: str | int | None, fast: bool = False
) -> MujocoPainter:
    """Make a painter that hides the stand-in meshes, and draws bones instead."""
    model = copy.copy(model)
    meshes = np.flatnonzero(model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)
    model.geom_group[meshes[model.mesh_vertnum[model.geom_dataid[meshes]] == 4]] = _HIDDEN_GROUP
    return MujocoPainter(model, width, height, camera, _draw_skeleton, fast)


def film(
    model: mujoco.MjModel,
    trajectory: Any,
    height: int = 240,
    width: int = 320,
    camera: str | None = None,
    scene_option: object = None,
    modify_scene_fns: object = None,
) -> Any:
    """Draw a state or a list of them as a skeleton, in place of upstream's `render`.

    The last two arguments are upstream's, and are not used.
    """
    is_list = isinstance(trajectory, list | tuple)
    with contextlib.closing(skeleton_painter(model, width, height, camera)) as painter:
        frames = [
            painter.draw({name: getattr(state.data, name) for name in POSE})
            for state in (trajectory if is_list else [trajectory])
        ]
    return frames if is_list else frames[0]


def _draw_skeleton(model: mujoco.MjModel, data: mujoco.MjData, scene: mujoco.MjvScene) -> None:
    """Add a bone from each of the robot's bodies to its parent, its centre and its sites."""
    bodies = np.unique(model.geom_bodyid[model.geom_type == mujoco.mjtGeom.mjGEOM_MESH])
    robot = np.bincount(model.body_rootid[bodies]).argmax()
    members = np.flatnonzero(model.body_rootid == robot)
    radius = _THICKNESS * np.linalg.norm(np.ptp(data.xpos[members], axis=0))
    for body in members:
        origin, parent = data.xpos[body], model.body_parentid[body]
        _add_capsule(scene, origin, origin + 1e-4, 1.3 * radius, _JOINT_COLOR)
        if parent:
            _add_capsule(scene, data.xpos[parent], origin + 1e-4, radius, _BONE_COLOR)
        if body not in model.body_parentid:  # a hand, foot or head reaches past its centre
            _add_capsule(scene, origin, 2 * data.xipos[body] - origin + 1e-4, radius, _BONE_COLOR)
        else:
            _add_capsule(scene, origin, data.xipos[body] + 1e-4, radius, _BONE_COLOR)
        for site in np.flatnonzero(model.site_bodyid == body):
            _add_capsule(scene, origin, data.site_xpos[site] + 1e-4, 0.8 * radius, _BONE_COLOR)


def _add_capsule(scene: mujoco.MjvScene, start: Any, end: Any, radius: float, color: Any) -> None:
    if scene.ngeom < scene.maxgeom:
        geom, capsule = scene.geoms[scene.ngeom], mujoco.mjtGeom.mjGEOM_CAPSULE
        mujoco.mjv_initGeom(geom, capsule, np.zeros(3), np.zeros(3), np.zeros(9), color)
        mujoco.mjv_connector(geom, capsule, radius, start, end)
        scene.ngeom += 1
