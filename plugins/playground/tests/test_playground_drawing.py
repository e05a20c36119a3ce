"""The painter that Brax and Playground share."""

from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import processes

from envcore.toolkit.mujoco_drawing.painter import MujocoPainter

BALL = """<mujoco><worldbody><light pos="0 0 3"/>
<body><joint type="slide"/><geom size="0.3"/></body></worldbody></mujoco>"""


def test_any_thread_draws_the_same_frames_and_may_close():
    painter = MujocoPainter(mujoco.MjModel.from_xml_string(BALL), 64, 48, camera=-1)
    poses = [{"qpos": [height]} for height in (0, 0.3)]
    expected = [painter.draw(pose) for pose in poses]
    assert (expected[0] != expected[1]).any()
    with ThreadPoolExecutor(2) as pool:
        np.testing.assert_array_equal(
            list(pool.map(painter.draw, poses * 4, timeout=120)), expected * 4
        )
        np.testing.assert_array_equal(painter.draw(poses[0]), expected[0])
        pool.submit(painter.close).result(120)


def test_it_draws_after_a_script_has_named_another_back_end_too_late():
    code = f"""
import os, mujoco
os.environ["MUJOCO_GL"] = "egl"
from envcore.toolkit.mujoco_drawing.painter import MujocoPainter
print(MujocoPainter(mujoco.MjModel.from_xml_string({BALL!r}), 8, 8, -1).draw({{}}).any())"""
    variables = {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": None}
    assert processes.printed_by(code, env=variables) == "True\n"
