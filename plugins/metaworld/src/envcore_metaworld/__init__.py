"""Meta-World's 50 tasks, each in a worker process on the MuJoCo that Meta-World pins."""

from envcore_metaworld.experts import expert

__all__ = ["expert"]
