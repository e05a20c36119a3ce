"""The Gymnasium faces of a simulation, single and batched, and its window."""
