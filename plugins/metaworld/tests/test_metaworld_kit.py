import pytest

from envcore.testing import kit_tests

pytestmark = [pytest.mark.slow, pytest.mark.posix]

test_kit = kit_tests("metaworld/Reach-v3", strict=True)  # every id shares this code
