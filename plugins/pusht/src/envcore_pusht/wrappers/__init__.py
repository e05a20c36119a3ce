"""The wrappers behind the `wrap` hook, each for a single env and for a batch."""
