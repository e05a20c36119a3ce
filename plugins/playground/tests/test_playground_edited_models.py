"""A task that edits its model after compiling gets, on the C engine, the physics of MJX."""

import jax
import mujoco
import numpy as np
import pytest
from mujoco import mjx
from numpy.testing import assert_allclose

from envcore_playground.c_engine.host import Host
from envcore_playground.c_engine.model import as_mjx_reads

pytestmark = pytest.mark.slow

# The hand overlaps the barrier, but their bits do not match. The ball is clear of both.
XML = """
<mujoco>
  <option iterations="50" ls_iterations="50"/>
  <worldbody>
    <geom name="barrier" size="0.2" contype="2" conaffinity="2"/>
    <geom name="far" size="0.1" pos="0 5 0" contype="4" conaffinity="4"/>
    <body name="hand" pos="0.28 0 0">
      <joint type="slide" axis="1 0 0"/><joint axis="0 1 0" pos="0 0 0.1"/>
      <geom name="hand" size="0.1"/>
      <geom name="thumb" size="0.02" pos="0 0 0.3"/>
      <geom name="glove" size="0.12" contype="0" conaffinity="0"/>
    </body>
    <body name="ball" pos="0 1 0">
      <joint type="free" damping="1"/><geom name="ball" size="0.1" contype="7" conaffinity="7"/>
    </body>
  </worldbody>
</mujoco>"""
EDITS = {
    "a geom's bits": ("geom", "hand", "conaffinity", 3),
    "a geom that could not collide": ("geom", "glove", "contype", 2),
    "a size": ("geom", "ball", "size", [0.85, 0, 0]),
    "a geom's place in the world": ("geom", "far", "pos", [0, 1.15, 0]),
    "a geom's place on its body": ("geom", "ball", "pos", [0, -0.75, 0]),
    "a margin": ("geom", "ball", "margin", 0.75),
    "a lone body's mass": ("body", "ball", "mass", 20),
    "a lone body's inertia": ("body", "ball", "inertia", [0.1, 0.2, 0.25]),
    "a lone body's centre": ("body", "ball", "ipos", [0.02, 0.03, 0]),
}


def acceleration(model, qvel):
    host = Host(model, ["qvel"], ["qacc"], [], 1)
    host.run(0, qvel[None], out := np.empty((1, 2 * model.nv)))
    return out[0, model.nv :]


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_model_accelerates_as_in_mjx(edit):
    model = mujoco.MjModel.from_xml_string(XML)
    kind, name, field, value = EDITS[edit]
    getattr(getattr(model, kind)(name), field)[:] = value
    qvel = np.linspace(-1, 1, model.nv, dtype=np.float32)
    data = mjx.make_data(model).replace(qvel=qvel)
    expected = jax.jit(mjx.forward)(mjx.put_model(model), data).qacc
    assert_allclose(acceleration(as_mjx_reads(model), qvel), expected, rtol=1e-3, atol=1e-3)
    unedited = acceleration(mujoco.MjModel.from_xml_string(XML), qvel)
    assert not np.allclose(unedited, expected, rtol=1e-3, atol=1e-3)


def test_a_model_that_was_not_edited_stays_as_it_is():
    model = mujoco.MjModel.from_xml_string(XML)
    fresh = as_mjx_reads(model)
    for name in dir(model):
        if isinstance(value := getattr(model, name), np.ndarray) and not name.startswith("_"):
            np.testing.assert_array_equal(getattr(fresh, name), value, name)
    assert fresh.opt.disableflags == model.opt.disableflags
