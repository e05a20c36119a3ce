"""Where envcore keeps what can be made or fetched again."""

import os
import sys
from pathlib import Path


def cache_folder() -> Path:
    """Not created here."""
    if own := os.environ.get("ENVCORE_CACHE"):
        return Path(own).expanduser()
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or usual
    return Path(os.path.expanduser(base), "envcore")  # noqa: PTH111 (which never raises)
