"""Examples as a user gives them, before they are sorted into actions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fscal.records import Clip, VideoInfo

POINT_REACH_S = 1.0  # an event without a length stands for this much video on either side
# The parts after a video in its recording, into which a range may run on.
Following = Callable[[str], Sequence[VideoInfo]]


@dataclass(frozen=True)
class Entry:
    """`accepted` is a table's verdict, if it gives one; `place` is the row, for messages."""

    clip: Clip
    action: str = ""
    accepted: bool | None = None
    place: str = ""
    subject: str = ""
    modifier: str = ""
