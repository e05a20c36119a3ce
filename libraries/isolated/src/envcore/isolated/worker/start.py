"""The script that a worker begins with: `python start.py SOCKET MEMORY`, two open descriptors."""

import importlib
import os
import sys
import types
from pathlib import Path


def import_alone(folder: Path, package: str, module: str) -> types.ModuleType:
    """Import a file as part of a package of that name, without the packages that it lies in."""
    sys.modules[package] = home = types.ModuleType(package)
    home.__path__ = [str(folder)]
    return importlib.import_module(f"{package}.{module}")


def main() -> None:
    """Serve the owner, and exit at once: OpenGL's libraries fail noisily as Python shuts down."""
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    if sys.flags.isolated:  # the user's modules are found, but none replaces a pinned package
        folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        import_alone(here, "_envcore_worker", "search_path").search_last(folders)
    descriptors = list(map(int, sys.argv[1:]))
    del sys.argv[1:]
    import_alone(here, "_envcore_worker", "serving").serve(*descriptors, import_alone)
    os._exit(0)


if __name__ == "__main__":
    main()
