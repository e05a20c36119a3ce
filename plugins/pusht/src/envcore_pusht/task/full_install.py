"""The libraries that a slim install leaves out, and what to say when one is needed."""

import functools
import importlib
import os
from collections.abc import Iterator
from importlib.util import find_spec

from envcore import Finding, SetupError
from envcore.errors import summarize
from envcore.toolkit.diagnosis import import_finding, installed_version

# By module: the distributions that bring it, ours first, and what needs it.
LIBRARIES = {
    "pymunk": (["pymunk"], 'engine="pymunk"'),
    "shapely": (["shapely"], 'engine="pymunk"'),
    "pygame": (["pygame", "pygame-ce"], 'engine="pymunk" and windows'),
    "cv2": (
        [
            "opencv-python-headless",
            "opencv-python",
            "opencv-contrib-python-headless",
            "opencv-contrib-python",
        ],
        'engine="pymunk"',
    ),
    "zarr": (["zarr"], "demonstration stores"),
}
_INSTALL = 'Install envcore[pusht]: in a clone of envcore, run pip install ".[pusht]".'


def require_libraries(user: str, *modules: str) -> None:
    """Import these modules, or say how to install them. `user` names what needs them."""
    if missing := [LIBRARIES[module][0][0] for module in modules if not _is_there(module)]:
        raise SetupError(
            f"{user} needs {', '.join(missing)}, which a slim install leaves out. {_INSTALL} "
            f"Or add only that: pip install {' '.join(missing)}"
        )
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise SetupError(
                f"{user} needs {module}, which does not import ({summarize(error)}). {_INSTALL}"
            ) from error


def require_zarr_3(user: str) -> None:
    """Import zarr, and refuse version 2. `user` names what needs it."""
    require_libraries(user, "zarr")
    if has_zarr_2():
        raise SetupError(
            f"{user} needs zarr 3, but zarr {installed_version('zarr')} is installed. In an "
            f'environment where nothing needs that one, run pip install "zarr>=3.1.3". {_INSTALL}'
        )


def _is_there(module: str) -> bool:
    return find_spec(module) is not None


@functools.cache
def has_zarr_2() -> bool:
    """Return whether the installed zarr is of version 2."""
    return (installed_version("zarr") or "").startswith("2.")


def library_findings() -> Iterator[Finding]:
    """Report, for `envcore doctor`, which libraries are missing or clash."""
    for module, (distributions, users) in LIBRARIES.items():
        found = [name for name in distributions if installed_version(name)]
        if len(found) > 1:
            yield Finding(
                "warning",
                f"{' and '.join(found)} are installed together, and overwrite each other's files. "
                f"Run pip uninstall {' '.join(found)}, then install one of them.",
            )
        if found or _is_there(module):
            yield import_finding(module, (found or distributions)[0])
        else:
            yield Finding("warning", f"{distributions[0]} is not installed; it is for {users}.")
    if not all(map(_is_there, LIBRARIES)):
        yield Finding("ok", f"The compiled engine needs none of those. For them: {_INSTALL}")
    if has_zarr_2():
        yield Finding(
            "warning", "zarr 2 is installed, which reads stores. Writing them needs zarr 3."
        )
    if not (installed_version("pymunk") or "6").startswith("6"):
        yield Finding(
            "warning",
            'On pymunk 7, engine="pymunk" parts from the original in squeezes against a wall. The '
            'default engine does not. For both, run: pip install "pymunk<7"',
        )
