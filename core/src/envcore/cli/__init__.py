"""The `envcore` command."""
