"""The Gymnasium classes round a simulation, single and batched, and its window."""
