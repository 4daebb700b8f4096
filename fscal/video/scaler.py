"""Decoded frames to upright, cropped RGB of one size."""

from fractions import Fraction
from typing import Any

import numpy as np
from av.filter import Graph
from av.video.frame import VideoFrame
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray

from fscal.errors import InputError
from fscal.video.orientation import WHOLE, Box, Orientation
from fscal.video.records import Crop, VideoInfo
from fscal.video.tonemap import HDR_TRANSFERS, tone_map

Picture = NDArray[np.uint8]  # RGB [H, W, 3]
BT709_MATRIX = 1  # in FFmpeg's AVColorSpace

# swscale widens the filter as it shrinks, so this is antialiased.
_FILTER = Interpolation.BILINEAR | Interpolation.FULL_CHR_H_INT
# swscale refuses these matrix tags (FFmpeg's codes); they are read as untagged or as BT.2020.
_NEAREST_MATRIX = dict.fromkeys((3, 8, 11, 12, 13, 16, 17), 2) | dict.fromkeys((10, 14, 15), 9)


def crop_box(info: VideoInfo, crop: Crop | None) -> Box:
    if crop is None:
        return WHOLE
    right, bottom = crop.left + crop.width, crop.top + crop.height
    if not (0 <= crop.left < right <= info.width and 0 <= crop.top < bottom <= info.height):
        raise InputError(
            f"{info.path}: the crop of {crop.width}×{crop.height} at {crop.left},{crop.top} "
            f"does not lie inside its {info.width}×{info.height} picture"
        )
    return crop.left / info.width, crop.top / info.height, right / info.width, bottom / info.height


def pixel_box(box: Box, width: int, height: int) -> Crop:
    """At least one pixel."""
    left, top = min(round(box[0] * width), width - 1), min(round(box[1] * height), height - 1)
    return Crop(left, top, max(1, round(box[2] * width) - left), max(1, round(box[3] * height) - top))


def _inside(outer: Box, inner: Box) -> Box:
    """`inner`, given in shares of `outer`, in shares of the whole."""
    left, top, width, height = outer[0], outer[1], outer[2] - outer[0], outer[3] - outer[1]
    return left + inner[0] * width, top + inner[1] * height, left + inner[2] * width, top + inner[3] * height


class Scaler:
    """Crops and scales in the frame's own pixel format, so that no full-size RGB picture is made."""

    def __init__(
        self, orientation: Orientation, size: tuple[int, int], shown_box: Box, aperture: Box, gain: int
    ):
        self.orientation = orientation
        self.size = size
        self.stored_size = orientation.swap(*size)
        self.stored_box = _inside(aperture, orientation.stored_box(shown_box))
        self._gain = gain
        self._reformatter = VideoReformatter()
        self._trimmer: tuple[tuple[object, ...], Graph] | None = None

    def __call__(self, frame: VideoFrame) -> Picture:
        if (transfer := frame.color_trc) in HDR_TRANSFERS:
            picture = tone_map(self._scaled(frame, "rgb48le"), transfer)
        elif self._gain > 1:
            picture = (self._scaled(frame, "rgb48le") // (256 // self._gain)).clip(max=255).astype(np.uint8)
        else:
            picture = self._scaled(frame, "rgb24")
        return self.orientation.upright(picture)

    def brightest(self, frame: VideoFrame) -> int:
        """The highest level of the scaled picture, of 65,535, before any gain."""
        return int(self._scaled(frame, "rgb48le").max())

    def _scaled(self, frame: VideoFrame, pixel_format: str) -> NDArray[Any]:
        frame.colorspace = _NEAREST_MATRIX.get(frame.colorspace, frame.colorspace)
        if frame.interlaced_frame or self.stored_box != WHOLE:
            frame = self._trim(frame)
        height, width = self.stored_size
        scaled = self._reformatter.reformat(
            frame, width, height, pixel_format, interpolation=_FILTER, threads=1
        )
        return scaled.to_ndarray()

    def _trim(self, frame: VideoFrame) -> VideoFrame:
        """Keep the box, and one field of an interlaced frame. Neither filter copies pixels."""
        interlaced = bool(frame.interlaced_frame) and frame.height > 1
        layout = frame.width, frame.height, frame.format.name, frame.colorspace, frame.color_range, interlaced
        if self._trimmer is None or self._trimmer[0] != layout:
            graph = Graph()
            graph.threads = 1
            source = graph.add(
                "buffer",
                video_size=f"{frame.width}x{frame.height}",
                pix_fmt=frame.format.name,
                time_base=str(Fraction(1, 25)),
                colorspace=str(frame.colorspace),
                range=str(frame.color_range),
            )
            field = [graph.add("field", "top")] if interlaced else []
            box = pixel_box(self.stored_box, frame.width, (frame.height + 1) // 2 if field else frame.height)
            crop = graph.add("crop", f"{box.width}:{box.height}:{box.left}:{box.top}:exact=1")
            graph.link_nodes(source, *field, crop, graph.add("buffersink")).configure()
            self._trimmer = layout, graph
        self._trimmer[1].vpush(frame)
        return self._trimmer[1].vpull()
