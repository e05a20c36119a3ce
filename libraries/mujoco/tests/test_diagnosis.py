from envcore.toolkit.mujoco_diagnosis import mujoco_findings


def test_a_mujoco_that_is_too_new_for_a_simulator_is_an_error():
    finding = next(mujoco_findings("mujoco", "arm-sim", mujoco_below=3))
    assert finding.level == "error" and 'pip install "mujoco<3"' in finding.text
