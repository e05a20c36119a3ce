import pytest

from envcore.testing import kit_tests

# `make compat` runs the whole of it too.
test_kit = pytest.mark.long(kit_tests("carla", strict=True))
test_kit_on_the_stand_in = pytest.mark.slow(kit_tests("carla/StandIn-v0", strict=True))
