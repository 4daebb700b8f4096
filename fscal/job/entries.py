"""Examples as a user gives them, before they are sorted into actions."""

from dataclasses import dataclass

from fscal.records import Clip

POINT_REACH_S = 1.0  # an event without a length stands for this much video on either side


@dataclass(frozen=True)
class Entry:
    """`accepted` is a table's verdict, if it gives one; `place` is the row, for messages."""

    clip: Clip
    action: str = ""
    accepted: bool | None = None
    place: str = ""
    subject: str = ""
    modifier: str = ""
