"""Where envcore keeps what can be made or fetched again."""

import os
from pathlib import Path

import platformdirs

from envcore.toolkit.atomic import user_path

__all__ = ["cache_folder"]


def cache_folder() -> Path:
    """Return `$ENVCORE_CACHE`, or else `envcore` in the user's cache folder. It may not exist."""
    if own := os.environ.get("ENVCORE_CACHE"):
        return user_path(own)
    return platformdirs.user_cache_path("envcore", appauthor=False, opinion=False)
