"""The one record of a marked range: an annotation, an example or an instance in a data set."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from fscal.errors import InputError
from fscal.video.records import Clip


class Mark(NamedTuple):
    """An instant has equal ends, and a whole file ends at infinity.

    `video` is the name as written until its file has been found. `place` is the file and row, for
    messages. Times that were counted in frames are NaN where nothing gives the rate.
    """

    video: str
    action: str
    start_s: float
    end_s: float
    place: str = ""
    verdict: bool | None = None
    subject: str = ""
    modifier: str = ""  # several are parted by |
    source: str = ""  # in a data set, marks of one source never meet in an episode
    score: float | None = None
    ignored: bool = False  # of another subset's class: neither an action nor background

    @classmethod
    def of(cls, clip: Clip, action: str = "") -> "Mark":
        return cls(clip.path, action, clip.start_s, clip.end_s or math.inf)

    @property
    def clip(self) -> Clip:
        return Clip(self.video, self.start_s, None if self.end_s == math.inf else self.end_s)

    def moved_to(self, clip: Clip) -> "Mark":
        return self._replace(video=clip.path, start_s=clip.start_s, end_s=clip.end_s or math.inf)

    def excluded(self, reason: str) -> "Exclusion":
        segment = (self.start_s, self.end_s) if math.isfinite(self.end_s) else None
        return Exclusion(reason, self.video, self.action, segment, self.place)


@dataclass(frozen=True)
class Exclusion:
    """An annotation, a video or a class that was left out."""

    reason: str
    video: str = ""
    label: str = ""
    segment: tuple[float, float] | None = None
    place: str = ""


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Say where in a file the bad input came from."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise InputError(f"{place}: {error}") from None
