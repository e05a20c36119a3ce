"""The `envcore` command, and what plugins' own commands share with it."""
