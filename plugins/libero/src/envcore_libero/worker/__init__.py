"""What runs beside LIBERO, in its own Python environment."""
