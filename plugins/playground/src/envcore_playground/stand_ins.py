"""Tiny meshes in place of those that are only seen, so that a robot's physics loads quickly.

They are never drawn: pictures come from a second model, with the real meshes.
"""

import io
import itertools
import re
import struct
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

_SIZE = 0.1  # some models scale meshes by a thousandth, and MuJoCo refuses a smaller one
_FACES = ((0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3))
_MESH_FILE = re.compile(r'file="([^"]+\.(?:stl|obj|png))"', re.IGNORECASE)


def _tetrahedron(suffix: str) -> bytes:
    """Build a tiny mesh, as the bytes of an OBJ or STL file."""
    corners = np.vstack([np.zeros(3), np.eye(3) * _SIZE])
    if suffix.lower() == ".obj":
        lines = [f"v {x} {y} {z}" for x, y, z in corners]
        return "\n".join(
            [*lines, *(f"f {a + 1} {b + 1} {c + 1}" for a, b, c in _FACES), ""]
        ).encode()
    facets = (struct.pack("<12x9f2x", *corners[list(face)].ravel()) for face in _FACES)
    return struct.pack("<80xI", len(_FACES)) + b"".join(facets)


def _grey_texture() -> bytes:
    Image.new("RGB", (1, 1), "grey").save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def add_missing_meshes(assets: dict[str, bytes]) -> None:
    """Add a stand-in for each mesh and texture that the XML files name and `assets` lacks."""
    known = {name.lower() for name in assets}  # MuJoCo ignores case and folders
    texts = [content.decode() for name, content in assets.items() if name.endswith(".xml")]
    for file in map(PurePosixPath, itertools.chain(*map(_MESH_FILE.findall, texts))):
        if file.name.lower() not in known:
            known.add(file.name.lower())
            if file.suffix == ".png":
                assets[file.name] = _grey_texture()
            else:
                assets[file.name] = _tetrahedron(file.suffix)
