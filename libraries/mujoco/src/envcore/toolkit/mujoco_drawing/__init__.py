"""Draws MuJoCo models, with or without a display."""
