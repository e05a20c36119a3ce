"""What runs beside Meta-World, in its own Python environment."""
