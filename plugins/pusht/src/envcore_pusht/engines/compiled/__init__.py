"""The fast engine: Chipmunk's solver and pygame's footprints, for this one scene, in Numba."""
