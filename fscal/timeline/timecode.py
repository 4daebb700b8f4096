"""SMPTE timecodes, at any frame rate."""

import re
from fractions import Fraction

_TIMECODE = re.compile(r"(\d{1,3})[:;](\d\d?)[:;](\d\d?)([:;.])(\d{1,4})")


def timecode_frames(timecode: str, rate: Fraction) -> int | None:
    """The frames from 00:00:00:00 to `timecode`, or None if it is not one at this rate.

    A semicolon or a full stop before the frames means drop-frame counting.
    """
    if not (fields := _TIMECODE.fullmatch(timecode)):
        return None
    hours, minutes, seconds, frames = (int(fields[group]) for group in (1, 2, 3, 5))
    nominal = round(rate)
    if minutes > 59 or seconds > 59 or frames >= nominal:
        return None
    minutes += 60 * hours
    # Drop-frame counting skips 2 numbers in 30 at the start of each minute but every tenth.
    dropped = 0 if fields[4] == ":" or nominal % 30 else nominal // 15 * (minutes - minutes // 10)
    return (60 * minutes + seconds) * nominal + frames - dropped
