"""Telling the user something about a file once, however often it is read."""

import logging

from fscal.video.records import VideoInfo
from fscal.video.state import FileState, file_state

log = logging.getLogger(__name__)
_given: set[tuple[FileState, str]] = set()


def notice(path: str, topic: str, message: str, level: int = logging.WARNING) -> None:
    key = file_state(path), topic
    if key not in _given:
        _given.add(key)
        log.log(level, "%s: %s", path, message)


def announce(info: VideoInfo) -> None:
    """What the file lacks, as far as that shows without decoding it."""
    for note in info.notes:
        notice(info.path, note, note)
    if info.gaps and (last := info.gaps[-1]).start_s >= info.duration_s:
        whole = "" if last.end_s is None else f" of {last.end_s:.1f} s"
        notice(
            info.path, "length", f"the picture ends after {last.start_s:.1f} s{whole}; the file is cut short"
        )
    if holes := [gap for gap in info.gaps if gap.start_s < info.duration_s]:
        more = f", and {len(holes) - 1:,} more such gaps" if len(holes) > 1 else ""
        notice(info.path, "gaps", f"{holes[0]}{more}")
