"""Demonstration stores in the format of Diffusion Policy."""
