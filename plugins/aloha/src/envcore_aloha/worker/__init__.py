"""What runs beside gym-aloha, in its own Python environment."""
