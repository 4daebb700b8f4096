"""Videos and ranges of them. Times are seconds from the first frame that a player shows."""

import math
import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from fscal.errors import InputError
from fscal.timeline.spans import Span, without


@dataclass(frozen=True, init=False)
class Clip:
    """The half-open range [start_s, end_s) of a video or still; `end_s=None` runs to its end."""

    path: str
    start_s: float
    end_s: float | None

    def __init__(self, path: str | os.PathLike[str], start_s: float = 0.0, end_s: float | None = None):
        object.__setattr__(self, "path", os.fspath(path))
        object.__setattr__(self, "start_s", float(start_s))
        object.__setattr__(self, "end_s", None if end_s is None else float(end_s))
        if not 0 <= self.start_s < (math.inf if self.end_s is None else self.end_s):
            raise InputError(f"{self}: a range must start at 0 or later and end after its start")

    def __str__(self) -> str:
        if self.end_s is None:
            return f"{self.path}@{self.start_s:.10g}-" if self.start_s else self.path
        return f"{self.path}@{self.start_s:.10g}-{self.end_s:.10g}"


ClipLike = Clip | str | os.PathLike[str]
MIN_FPS, MAX_FPS = 1e-4, 60_000


def check_fps(fps: float | None) -> None:
    if fps is not None and not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"--fps {fps:g}: expected from {MIN_FPS:g} to {MAX_FPS:,} frames a second")


@dataclass(frozen=True)
class Crop:
    """A rectangle of the picture as a player shows it, in pixels from the top left."""

    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Gap:
    """A stretch of a video that has no true frames. `end_s=None` is an end that the file does not state."""

    start_s: float
    end_s: float | None
    reason: str

    @property
    def span(self) -> Span:
        return self.start_s, math.inf if self.end_s is None else self.end_s

    def __str__(self) -> str:
        until = "on" if self.end_s is None else f"to {self.end_s:.1f} s"
        return f"{self.reason} from {self.start_s:.1f} s {until}"


@dataclass(frozen=True)
class VideoInfo:
    """A file as a player shows it: upright, with square pixels. A still lasts one second."""

    path: str
    duration_s: float
    frame_rate: Fraction
    width: int
    height: int
    codec: str
    is_still: bool = False
    start_timecode: str | None = None
    gaps: tuple[Gap, ...] = ()  # those that show without decoding
    notes: tuple[str, ...] = ()  # what else a user must know of it
    reading: str = ""  # what decides its frames beside its bytes and FFmpeg, such as a given rate
    created_s: float | None = None  # the date that the camera wrote, as a Unix time

    @property
    def stretches(self) -> list[Span]:
        """Where it has frames."""
        return without((0.0, self.duration_s), (gap.span for gap in self.gaps))

    @property
    def full_path(self) -> Path:
        """Absolute, but still under its own name if the file is a link."""
        return Path(self.path).parent.resolve() / Path(self.path).name
