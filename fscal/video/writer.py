"""Writing H.264 in MP4, which every player and browser takes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import VideoFrame
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from fscal.files import atomic_path
from fscal.video.scaler import BT709_MATRIX, Picture


@contextmanager
def new_mp4(path: str | os.PathLike[str]) -> Iterator[OutputContainer]:
    with (
        atomic_path(Path(path)) as scratch,
        av.open(f"file:{scratch.absolute()}", "w", "mp4", options={"movflags": "+faststart"}) as container,
    ):
        yield container


class PictureTrack:
    """A constant-rate H.264 stream. An odd side gains a pixel, since 4:2:0 needs even ones."""

    def __init__(self, container: OutputContainer, size: tuple[int, int], frame_rate: Fraction):
        self._container = container
        self._stream = container.add_stream("libx264", frame_rate, {"preset": "veryfast", "crf": "18"})
        codec = self._stream.codec_context
        codec.height, codec.width = (side + side % 2 for side in size)
        codec.pix_fmt = "yuv420p"
        codec = self._stream.codec_context
        codec.colorspace, codec.color_range = BT709_MATRIX, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        codec.thread_type = "FRAME"
        self._reformatter = VideoReformatter()
        self._frame_s = 1 / frame_rate
        self.frames = 0

    def write(self, picture: Picture) -> None:
        frame = self._reformatter.reformat(
            VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24"),
            self._stream.codec_context.width,
            self._stream.codec_context.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        frame.pts, frame.time_base = self.frames, self._frame_s
        self._container.mux(self._stream.encode(frame))
        self.frames += 1

    def finish(self) -> None:
        self._container.mux(self._stream.encode(None))


def write_video(
    path: str | os.PathLike[str], frames: Iterable[Picture], frame_rate: Fraction | float
) -> None:
    """Write uint8 RGB [H, W, 3] frames. The file appears whole or not at all."""
    pictures = iter(frames)
    first = next(pictures, None)
    if first is None:
        raise ValueError(f"{path}: a video needs at least one frame")
    with new_mp4(path) as container:
        rate = Fraction(frame_rate).limit_denominator(1001)
        track = PictureTrack(container, (first.shape[0], first.shape[1]), rate)
        for picture in chain([first], pictures):
            track.write(picture)
        track.finish()
