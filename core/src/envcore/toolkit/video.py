"""Streams frames to a GIF or MP4 file. Needs the `video` extra."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from envcore.errors import OptionError, SetupError
from envcore.options import require_positive
from envcore.toolkit.atomic import PathLike, check_writable, drafted_file, reporting_write_errors
from envcore.toolkit.hosting import install_hint

__all__ = ["AddFrame", "Frame", "check_video_path", "video_writer"]

Frame: TypeAlias = NDArray[np.uint8]
AddFrame: TypeAlias = Callable[[Frame], None]

# Viewers play a GIF frame that is shorter than this ten times too slowly.
_SHORTEST_GIF_FRAME_MS = 20


@contextlib.contextmanager
def video_writer(
    path: PathLike, frames_per_second: float, keyframe_interval: int | None = None
) -> Iterator[AddFrame]:
    """Yield a function that appends one RGB frame. The file appears when the block ends.

    An error of the block's own passes through unchanged, and leaves the file as it was.

    Args:
        path: A `.gif` or `.mp4` file. A bad one fails here, before any work.
        frames_per_second: The speed of playback.
        keyframe_interval: For an MP4 that will be read at random: frames between whole images.

    Raises:
        OptionError: The name or the speed is unusable.
        OutputError: The file cannot be written.
        SetupError: The `video` extra is not installed.
    """
    require_positive("frames_per_second", frames_per_second)
    check_video_path(path)
    writer: Any = (
        _gif_writer
        if Path(path).suffix.lower() == ".gif"
        else functools.partial(_mp4_writer, interval=keyframe_interval)
    )
    with drafted_file(path) as draft, contextlib.ExitStack() as opened:
        writing = functools.partial(reporting_write_errors, path)
        with writing():
            add_frame = opened.enter_context(writer(draft, frames_per_second))
        try:
            yield writing()(add_frame)
        except BaseException:
            with contextlib.suppress(Exception):  # the block's own error is the one to see
                opened.close()
            raise
        with writing():
            opened.close()


def check_video_path(path: PathLike) -> None:
    """Fail now if `video_writer` would refuse a path.

    Args:
        path: The file.

    Raises:
        OptionError: It does not end in `.gif` or `.mp4`.
        OutputError: It cannot be written.
    """
    if Path(path).suffix.lower() not in (".gif", ".mp4"):
        raise OptionError(f"Cannot write the video {path}: its name must end in .gif or .mp4.")
    check_writable(path)


@contextlib.contextmanager
def _needing_video_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise SetupError(f"Writing video needs {error.name}. {install_hint('video')}") from error


@contextlib.contextmanager
def _gif_writer(path: Path, frames_per_second: float) -> Iterator[AddFrame]:
    with _needing_video_extra():
        from PIL import GifImagePlugin, Image

    count = written_ms = 0

    # Pillow's `save_all` holds every frame in memory; these two calls do not.
    def add_frame(frame: Frame) -> None:
        nonlocal count, written_ms
        count += 1
        duration_ms = round(100 * count / frames_per_second) * 10 - written_ms
        if duration_ms < _SHORTEST_GIF_FRAME_MS and count > 1:
            return
        duration_ms = max(duration_ms, _SHORTEST_GIF_FRAME_MS)
        image = Image.fromarray(frame).quantize(dither=Image.Dither.NONE)
        if count == 1:
            file.writelines(GifImagePlugin.getheader(image, info={"loop": 0})[0])
        file.writelines(
            GifImagePlugin.getdata(image, duration=duration_ms, include_color_table=True)
        )
        written_ms += duration_ms

    with path.open("wb") as file:
        yield add_frame
        file.write(b";")


@contextlib.contextmanager
def _mp4_writer(path: Path, frames_per_second: float, interval: int | None) -> Iterator[AddFrame]:
    with _needing_video_extra():
        import av

    def add_frame(frame: Frame) -> None:
        height, width, _ = frame.shape
        # The colour format that players accept needs even sides.
        even = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), mode="edge")
        if not stream.codec_context.is_open:
            stream.height, stream.width, _ = even.shape
        container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))

    with av.open(str(path), "w", format="mp4") as container:
        rate = Fraction(frames_per_second).limit_denominator(1000)
        stream: Any = container.add_stream("libx264", rate=rate)
        stream.pix_fmt = "yuv420p"
        if interval:
            stream.options = {"g": str(interval), "crf": "15"}
        yield add_frame
        container.mux(stream.encode(None))
