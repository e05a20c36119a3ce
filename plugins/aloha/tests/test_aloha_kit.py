import pytest

from envcore.testing import kit_tests

pytestmark = [pytest.mark.slow, pytest.mark.posix]

test_kit = kit_tests("aloha/TransferCube-v0", strict=True)  # every id shares this code
