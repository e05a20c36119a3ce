"""The arrays of a store, and the attribute that marks one as written by this package."""

from typing import Any

# The shape of one row of each array under data/. `None` is a side that may vary.
ROW_SHAPES: dict[str, tuple[int | None, ...]] = {
    "state": (5,),
    "action": (2,),
    "keypoint": (None, 2),
    "n_contacts": (1,),
    "img": (None, None, 3),
}
REQUIRED = ("state", "action")
EPISODE_ENDS = "meta/episode_ends"
IMAGE_SIZE = 96

# A checksum of each chunk, which zarr has verified on reading since long before 2.12.
FILTERS = [{"id": "crc32"}]

ATTRIBUTE = "envcore_pusht"  # see `mark`
FORMAT_VERSION = 2


def key_of(name: str) -> str:
    """Return the path of an array within a store."""
    return EPISODE_ENDS if name == "episode_ends" else f"data/{name}"


def row_fits(name: str, shape: tuple[Any, ...]) -> bool:
    """Return whether a row of this shape suits the array of this name."""
    expected = ROW_SHAPES[name]
    return len(shape) == len(expected) and all(
        side in (None, found) for side, found in zip(expected, shape, strict=True)
    )
