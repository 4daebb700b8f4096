"""Reading videos and stills as a player shows them, and writing clips."""

from fscal.video.clips import cut
from fscal.video.footage import probe
from fscal.video.reader import decoder_name, read_frames
from fscal.video.suffixes import STILL_SUFFIXES, VIDEO_SUFFIXES
from fscal.video.writer import write_video

MEDIA_SUFFIXES = VIDEO_SUFFIXES | STILL_SUFFIXES

__all__ = [
    "MEDIA_SUFFIXES",
    "STILL_SUFFIXES",
    "VIDEO_SUFFIXES",
    "cut",
    "decoder_name",
    "probe",
    "read_frames",
    "write_video",
]
