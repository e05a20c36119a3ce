"""Errors whose text names the cause and the remedy, and so reaches the user with no traceback."""


class UnsupportedError(TypeError):
    """An env is unknown, or of a kind that cannot be served."""


class NoOpenGLError(RuntimeError):
    """An env is to draw with MuJoCo, and no back end works."""
