"""Demonstration stores in the format of Diffusion Policy, and what is derived from data."""
