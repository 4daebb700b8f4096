"""Marked ranges as a file gives them, before they are checked against their videos."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from fscal.errors import InputError


class Mark(NamedTuple):
    """An instant has equal ends, and a whole file ends at infinity.

    `video` is the name as written, and `place` the file and row, for messages. Times that were
    counted in frames are NaN where nothing gives the rate.
    """

    video: str
    action: str
    start_s: float
    end_s: float
    place: str = ""
    verdict: bool | None = None
    subject: str = ""
    modifier: str = ""  # several are parted by |
    source: str = ""
    score: float | None = None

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
