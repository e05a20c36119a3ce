"""`model=` and `model_scale=`: changes to a task's physics, by name."""
