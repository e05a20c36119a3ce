"""The compatibility kit: the contract of every env, as checks that any plugin can run."""

from envcore.testing.kit import Result, kit_tests, run_kit

__all__ = ["Result", "kit_tests", "run_kit"]
