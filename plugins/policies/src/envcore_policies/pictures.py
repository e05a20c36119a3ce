"""Lays out the pictures in a message as a server wants them."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from envcore.options import require_bool, require_int
from envcore.toolkit.aliases import NumpyArray, Unchecked

_LARGEST_SIDE = 4096


def is_picture(part: Unchecked) -> bool:
    """Tell whether a part of a message is an RGB picture of bytes, or a history of them."""
    is_bytes = isinstance(part, np.ndarray) and part.dtype == np.uint8
    return is_bytes and part.ndim >= 3 and part.shape[-1] == 3


@dataclass(frozen=True)
class PictureLayout:
    """The side of the square that a picture is fitted into, if any, and the order of its axes."""

    picture_size: int | None = None
    channels_first: bool = False

    def __post_init__(self) -> None:
        if self.picture_size is not None:
            require_int("picture_size", self.picture_size, 1, _LARGEST_SIDE)
        require_bool("channels_first", self.channels_first)

    def __call__(self, part: Unchecked) -> Unchecked:
        """Convert a part of a message, if it is a picture."""
        if not is_picture(part):
            return part
        if side := self.picture_size:
            fitted = [_fitted(one, side) for one in part.reshape(-1, *part.shape[-3:])]
            part = np.reshape(fitted, (*part.shape[:-3], side, side, 3))
        return np.moveaxis(part, -1, -3) if self.channels_first else part


def _fitted(picture: NumpyArray, side: int) -> NumpyArray:
    """Scale a picture into the middle of a black square, to the bytes of openpi's client."""
    shrinking = max(picture.shape[:2]) / side
    height, width = (max(int(length / shrinking), 1) for length in picture.shape[:2])
    top, left = (side - height) // 2, (side - width) // 2
    square = np.zeros((side, side, 3), np.uint8)
    scaled = Image.fromarray(picture).resize((width, height), Image.Resampling.BILINEAR)
    square[top : top + height, left : left + width] = np.asarray(scaled)
    return square
