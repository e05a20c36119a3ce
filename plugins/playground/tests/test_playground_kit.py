import pytest

from envcore.testing import kit_tests

pytestmark = pytest.mark.slow

# Every id shares this code, and each takes a minute or more to compile.
test_kit = kit_tests("playground/CartpoleBalance-v0", strict=True)
