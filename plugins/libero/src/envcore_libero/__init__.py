"""LIBERO's 130 tasks, in worker processes on the robosuite and MuJoCo that openpi pins."""

from envcore_libero.picking import scripted

__all__ = ["scripted"]
