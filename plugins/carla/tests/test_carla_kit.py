import pytest

from envcore.testing import kit_tests

pytestmark = pytest.mark.slow

test_kit = kit_tests("carla", strict=True)
