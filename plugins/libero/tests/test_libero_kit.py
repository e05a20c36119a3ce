import pytest

from envcore.testing import kit_tests

pytestmark = [pytest.mark.long, pytest.mark.posix]

test_kit = kit_tests("libero/object_0-v0", strict=True)  # every id shares this code
