import pytest

from envcore.testing import kit_tests, run_kit

pytestmark = pytest.mark.slow

# Every id shares this code, and each takes a minute or more to compile.
test_kit = pytest.mark.long(kit_tests("playground/CartpoleBalance-v0", strict=True))
test_kit_on_the_c_engine = kit_tests(
    "playground/HopperStand-v0", strict=True, options={"impl": "mujoco"}
)


def test_the_kits_options_reach_the_env():
    results = run_kit("playground/HopperStand-v0", options={"impl": "mujoko"})
    assert "Did you mean 'mujoco'" in next(one.seen for one in results if one.status == "failed")
