"""Reads stored runs, and tests whether their scores differ."""
