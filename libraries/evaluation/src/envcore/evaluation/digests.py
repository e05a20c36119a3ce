"""Digests of files, folders and arrays."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from envcore.toolkit.aliases import AnyArray
from envcore.toolkit.trees import to_numpy

MOST_FILES = 10_000  # in a folder that an option names
WEIGHT_SUFFIXES = (
    *(".pt", ".pth", ".ckpt", ".safetensors", ".onnx", ".npz", ".npy"),
    *(".pkl", ".zip", ".h5", ".msgpack", ".bin"),
)
_RUN_FILES = {".lock", "episodes.jsonl", "sweep.json", "suite.json"}


def text_digest(text: str | bytes) -> str:
    """Return the SHA-256 of some text or bytes, in hexadecimal."""
    return hashlib.sha256(text if isinstance(text, bytes) else os.fsencode(text)).hexdigest()


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def array_digest(array: AnyArray) -> str:
    """Digest the type, shape and values of a NumPy or JAX array, or of a tensor on any device."""
    kind = str(array.dtype)
    plain = to_numpy(array)
    if plain.dtype.hasobject:
        raise TypeError("it holds objects")
    return text_digest(f"{kind} {plain.shape} {text_digest(plain.tobytes())}")


def files_in(folder: Path) -> Iterator[Path]:
    """Yield the files under a folder, apart from hidden ones, bytecode, and the folders of runs."""
    count = 0
    for root, folders, files in os.walk(folder, followlinks=True):
        if (count := count + len(folders) + len(files)) > MOST_FILES:
            raise ValueError(f"it holds over {MOST_FILES:,} files")
        is_run = _RUN_FILES & set(files)
        if is_run:
            folders[:] = []
        else:
            folders[:] = sorted(f for f in folders if f[0] != "." and f != "__pycache__")
        for name in [] if is_run else sorted(files):
            if name[0] != "." and Path(root, name).is_file():
                yield Path(root, name)
