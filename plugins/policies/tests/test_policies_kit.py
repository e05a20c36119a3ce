from envcore.testing import kit_tests

test_kit = kit_tests("policies", strict=True)
