"""The OpenGL studio that Brax and Playground share."""

from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import processes

from envcore.toolkit.mujoco_drawing.studio import Scenery
from envcore.toolkit.shots import Shot

BALL = """<mujoco><worldbody><light pos="0 0 3"/>
<body><joint type="slide"/><geom size="0.3"/></body></worldbody></mujoco>"""
OPENS = f"""
from envcore.toolkit.mujoco_drawing.studio import Scenery
from envcore.toolkit.shots import Shot
studio = Scenery(lambda: mujoco.MjModel.from_xml_string({BALL!r})).open(Shot(8, 8, (-1,), "full"))
"""
OSMESA = {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": None}


def test_any_thread_draws_the_same_frames_and_may_close():
    studio = Scenery(lambda: mujoco.MjModel.from_xml_string(BALL)).open(Shot(64, 48, (-1,), "full"))

    def draw(height):
        return studio.draw(1, {"qpos": np.array([[height]])}, {}).colors

    expected = [draw(0), draw(0.3)]
    assert (expected[0] != expected[1]).any()
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(list(pool.map(draw, [0, 0.3] * 4, timeout=120)), expected * 4)
        np.testing.assert_array_equal(draw(0), expected[0])
        pool.submit(studio.close).result(120)


def test_it_draws_after_a_script_has_named_another_back_end_too_late():
    code = "import os, mujoco; os.environ['MUJOCO_GL'] = 'egl'" + OPENS
    code += "print(studio.draw(1, {}, {}).colors.any())"
    assert processes.printed_by(code, env=OSMESA) == "True\n"


def test_one_that_is_left_open_makes_no_noise_at_exit():
    code = f"import mujoco{OPENS}mujoco.kept = studio"
    assert processes.python("-c", code, env=OSMESA).stderr == ""
