"""The ray tracer, against MuJoCo's own renderer."""

import json

import mujoco
import numpy as np
import processes
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from envcore.toolkit.mujoco_drawing.studio import Scenery
from envcore.toolkit.shots import Shot

pytestmark = pytest.mark.slow

SHAPES = mujoco.MjModel.from_xml_string("""
<mujoco>
  <asset>
    <texture type="skybox" builtin="gradient" rgb1=".3 .5 .7" rgb2="0 0 0" width="32" height="32"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="1 1 1" rgb2="0 0 0"
             width="64" height="64"/>
    <material name="tiles" texture="tiles" texrepeat="4 4" texuniform="true"/>
    <mesh name="wedge" vertex="0 0 0  .4 0 0  0 .4 0  0 0 .5"/>
    <hfield name="hill" nrow="3" ncol="3" size=".3 .3 .3 .05" elevation="0 0 0 0 1 0 0 .5 0"/>
  </asset>
  <worldbody>
    <light pos="0 -1 4" dir="0 .2 -1"/>
    <camera name="front" pos="0 -3 1.2" xyaxes="1 0 0 0 .3 1"/>
    <camera name="flat" pos="0 0 4" projection="orthographic" fovy="3"/>
    <camera name="lens" pos="0 -3 1.2" xyaxes="1 0 0 0 .3 1" resolution="160 120" sensorsize=".4 .3"
            focal=".3 .35" principal=".04 .02"/>
    <geom type="plane" size="0 0 1" material="tiles"/>
    <geom type="hfield" hfield="hill" pos="1 -.6 .06"/>
    <geom type="ellipsoid" size=".1 .2 .3" pos="-1 0 .3" rgba="0 1 0 1"/>
    <geom type="cylinder" size=".15 .3" pos="-.5 0 .4" euler="20 0 0" rgba="1 1 0 1"/>
    <geom type="mesh" mesh="wedge" pos=".6 .3 .1" rgba="0 1 1 1"/>
    <geom type="box" size=".2 .05 .3" pos="-.6 -.8 .3" rgba="1 0 0 .4"/>
    <geom size="1" group="3"/>
    <site name="hook" type="box" size=".05 .05 .05" pos="0 0 1.3"/>
    <body pos="0 0 .5">
      <joint type="slide" axis="1 0 0"/>
      <geom type="capsule" size=".1 .2" euler="0 40 0" rgba="0 0 1 1"/>
      <site name="eye" size=".12" pos="0 0 .2"/>
    </body>
  </worldbody>
  <tendon><spatial width=".03"><site site="hook"/><site site="eye"/></spatial></tendon>
</mujoco>""")
SCENERY = Scenery(lambda: SHAPES)


def drawn(slides, shot, scenery=SCENERY):
    studio = scenery.open(shot)
    pictures = studio.draw(len(slides), {"qpos": np.array(slides)[:, None]}, {})
    studio.close()
    return pictures


@pytest.mark.parametrize("camera", ["front", "flat", "lens", -1])
def test_every_kind_of_shape_has_opengls_depth_and_much_its_colour(camera):
    traced, fast = (
        drawn([0.2], Shot(160, 120, (camera,), quality, has_depth=True))
        for quality in ("traced", "fast")
    )
    agrees = np.abs(traced.depths - fast.depths) < 0.01 * fast.depths
    assert agrees.mean() > 0.97
    assert np.median(np.abs(traced.colors.astype(int) - fast.colors)) < 6


def test_a_distant_floor_is_evenly_grey():
    colors, depths = drawn([0], Shot(96, 96, ("front",), "traced", has_depth=True))
    distant = colors[(depths > 15) & (depths < 0.4 * depths.max())]  # the haze lies beyond
    near = colors[0, 0, -12:]
    assert len(distant) > 200 and distant.std() < 3 and near.std() > 60


def test_a_film_has_shadows_and_a_policys_picture_has_none():
    seen, filmed = (
        drawn([0], Shot(160, 160, ("front",), "traced", is_film)).colors.astype(int)
        for is_film in (False, True)
    )
    darker, lighter = ((sign * (seen - filmed) > 100).all(-1).sum() for sign in (1, -1))
    assert darker > 20 + 3 * lighter


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=70), st.integers(1, 5), st.booleans())
def test_a_picture_depends_on_neither_its_batch_nor_the_threads(slides, threads, is_film):
    shot = Shot(40, 23, ("front", "flat"), "traced", is_film, has_depth=True)
    together = drawn(slides, shot, Scenery(lambda: SHAPES, num_threads=threads))
    alone = drawn(slides[-1:], shot, Scenery(lambda: SHAPES, num_threads=1))
    for many, one in zip(together, alone, strict=True):
        assert_array_equal(many[-1], one[0])


@pytest.mark.parametrize(
    ("name", "camera"),
    [
        ("Go1JoystickFlatTerrain", "track"),
        pytest.param("G1JoystickRoughTerrain", "track", marks=pytest.mark.long),
        pytest.param("AlohaHandOver", "wrist_cam_left", marks=pytest.mark.long),
    ],
)
def test_a_robot_has_the_outline_and_the_depth_of_mujocos_renderer(name, camera):
    code = f"""
    import envcore, json, mujoco, numpy as np
    env_id = "playground/{name}-v0"
    env = envcore.make(env_id, obs_type="pixels", camera="{camera}", depth=True, obs_size=(96, 128))
    ours = env.reset(seed=0)[0]["depth"]
    model = envcore.make_jax(env_id).mj_model
    data = mujoco.MjData(model)
    for key, rows in env.unwrapped.get_state().arrays.items():
        if key.startswith("state_shown.pose."):
            getattr(data, key.rpartition(".")[2])[:] = rows[0]
    mujoco.mj_forward(model, data)
    with mujoco.Renderer(model, 96, 128) as renderer:
        renderer.enable_depth_rendering()
        renderer.update_scene(data, "{camera}")
        theirs = renderer.render()
        renderer.enable_segmentation_rendering()
        geoms = renderer.render()[..., 0]
    robot = (geoms >= 0) & (model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_MESH)
    agrees = np.abs(ours - theirs) < 0.01 * theirs
    print(json.dumps([agrees.mean(), agrees[robot].mean(), int(robot.sum())]))
    """
    variables = {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": None}
    everywhere, on_the_robot, count = json.loads(processes.printed_by(code, env=variables))
    assert everywhere > 0.95 and on_the_robot > 0.9 and count > 300


def test_a_robot_is_seen_and_filmed_with_no_opengl_and_warp_prints_nothing():
    code = """
    import envcore
    env = envcore.make("playground/Go1Getup-v0", obs_type="pixels", render_mode="rgb_array")
    print(env.reset(seed=0)[0].std() > 20, env.render().shape)
    """
    done = processes.python("-c", code.replace("\n    ", "\n"), env={"MUJOCO_GL": "disable"})
    assert done.stdout == "True (240, 320, 3)\n" and "Warp" not in done.stderr
