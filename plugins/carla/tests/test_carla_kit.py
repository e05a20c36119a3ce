import pytest

from envcore.testing import kit_tests

pytestmark = pytest.mark.long  # `make compat` runs it too

test_kit = kit_tests("carla", strict=True)
