import pytest

from envcore.testing import kit_tests

pytestmark = pytest.mark.long  # `make compat` runs it too

# Every id shares this code, and each takes a minute or more to compile.
test_kit = kit_tests("brax/InvertedPendulum-v0", strict=True)
