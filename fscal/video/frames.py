"""What any footage has, whether it is an encoded stream or a run of pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from av.video.frame import VideoFrame

from fscal.errors import InputError
from fscal.video.orientation import WHOLE, Box, Orientation
from fscal.video.records import Crop, VideoInfo
from fscal.video.scaler import Scaler, crop_box
from fscal.video.timing import Floats, Ints

MAX_PIXELS = 2**27  # of one picture
MAX_VIDEO_PIXELS = 8192 * 8192


class NoRateError(InputError):
    @classmethod
    def of(cls, path: str) -> "NoRateError":
        return cls(f"{path}: it does not state its frame rate; give that with --fps")


@dataclass(frozen=True, kw_only=True)
class Frames:
    """Frames are numbered in the order shown."""

    info: VideoInfo
    first: VideoFrame
    times_s: Floats  # when each frame appears
    tolerance_s: float = 1e-9  # the rounding of the file's clock
    orientation: Orientation = Orientation()  # noqa: RUF009 (frozen)
    aperture: Box = WHOLE  # the part of a stored picture that a player shows
    gain: int = 1  # for samples that fill only their low bits

    def frames_at(self, times_s: Sequence[float] | Floats) -> Ints:
        """The frame on screen at each time."""
        due = np.asarray(times_s, np.float64) + self.tolerance_s
        return np.maximum(np.searchsorted(self.times_s, due, side="right") - 1, 0)

    def scaler(self, size: tuple[int, int], crop: Crop | None = None) -> Scaler:
        return Scaler(self.orientation, size, crop_box(self.info, crop), self.aperture, self.gain)


def check_size(path: str, width: int, height: int, is_still: bool) -> None:
    limit = MAX_PIXELS if is_still else MAX_VIDEO_PIXELS
    if width * height > limit:
        raise InputError(f"{path}: {width}×{height} is over the limit of {limit // 10**6} megapixels")
