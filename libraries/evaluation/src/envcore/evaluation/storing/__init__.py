"""Keeps a run's scores in its folder, and decides whether a folder can be resumed."""
