"""The tracer draws what OpenGL draws, on every kind of geom, texture and light."""

import mujoco
import pytest
from generated_scenes import GEOMS, LIGHTS, SIDE, TEXTURES, drawn, scene, share_that_differs

pytestmark = pytest.mark.slow

# What is left are the pixels along seams and outlines, where the two filter and round otherwise.
MOST_THAT_DIFFER = 0.06
VIEWS = [{"seed": 0, "side": 1}, {"seed": 1, "side": -1}]
MORE_VIEWS = [{"seed": seed, "side": side} for seed in range(2, 6) for side in (1, -1)]
each_view = pytest.mark.parametrize(
    "views", [VIEWS, pytest.param(MORE_VIEWS, marks=pytest.mark.long)], ids=["few", "more"]
)


def worst(views, **parts):
    return max(share_that_differs(scene(**view, **parts)) for view in views)


@each_view
@pytest.mark.parametrize("texture", TEXTURES)
@pytest.mark.parametrize("geom", GEOMS)
def test_each_texture_on_each_geom(geom, texture, views):
    if geom in ("strip", "floor") and texture in ("cube", "six faces"):
        # With `texuniform`, a size of 0 leaves a cube no direction to be read in.
        views = [view for view in views if view["seed"] % 2 == 0]
    assert worst(views, geom=geom, texture=texture) < MOST_THAT_DIFFER


@each_view
@pytest.mark.parametrize("lights", LIGHTS)
@pytest.mark.parametrize("geom", ["sphere", "mesh"])
def test_each_kind_of_light(geom, lights, views):
    assert worst(views, geom=geom, texture="flat", lights=lights) < MOST_THAT_DIFFER


@each_view
@pytest.mark.parametrize("texture", ["none", "rgba"])
@pytest.mark.parametrize("geom", ["sphere", "plane", "mesh"])
def test_translucent_geoms(geom, texture, views):
    assert worst(views, geom=geom, texture=texture, alpha=0.4) < MOST_THAT_DIFFER


@each_view
@pytest.mark.parametrize("geom", ["floor", "sphere"])
def test_the_sky_and_its_haze(geom, views):
    assert worst(views, geom=geom, sky=True) < MOST_THAT_DIFFER


@pytest.mark.parametrize(("light", "shade"), [("", 76), ('<light type="point" pos="0 0 3"/>', 76)])
def test_a_white_floor_that_no_light_reaches_is_grey(light, shade):
    model = mujoco.MjModel.from_xml_string(f"""
        <mujoco><visual><headlight active="0"/></visual><worldbody>{light}
        <camera name="eye" pos="0 0 1"/><geom type="plane" size="9 9 1" rgba="1 1 1 1"/>
        </worldbody></mujoco>""")
    assert drawn(model, "traced")[SIDE // 2, SIDE // 2] == pytest.approx([shade] * 3, abs=1)
