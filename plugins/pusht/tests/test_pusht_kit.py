import pytest
from processes import python

from envcore.testing import kit_tests

pytestmark = pytest.mark.slow

MEDDLER = """
import envcore, gymnasium

@envcore.hookimpl(wrapper=True)
def make_env(num_envs):
    env = yield
    if num_envs and hasattr(env, "simulation"):
        return gymnasium.wrappers.vector.TransformReward(env, lambda reward: reward * (1 + 1e-12))
    return env
"""

test_kit = kit_tests("pusht", strict=True)


def test_the_kit_sees_a_hook_wrapper_scale_a_reward_that_is_mostly_zero(tmp_path):
    (tmp_path / "meddler.py").write_text(MEDDLER)
    (info := tmp_path / "meddler-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: meddler\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[envcore]\nmeddler = meddler\n")
    alone = {"PYTHONPATH": tmp_path, "ENVCORE_DISABLE_PLUGINS": "brax,playground,carla"}
    report = python("-m", "envcore", "check", "meddler", exits=1, env=alone).stdout
    assert "pusht/PushT-v0 (batched) gives the reward" in report
