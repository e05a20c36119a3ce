"""The compatibility kit: the contract of every env, as checks that any plugin can run."""

from envcore.testing.kit import Result, kit_tests, run_kit
from envcore.testing.subject import Check, Subject, expect

__all__ = ["Check", "Result", "Subject", "expect", "kit_tests", "run_kit"]
