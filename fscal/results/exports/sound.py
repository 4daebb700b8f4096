"""Which videos have sound, for the exports that point at a video and do not need to read it."""

import logging

from fscal.errors import InputError
from fscal.video.records import VideoInfo
from fscal.video.sound import has_sound

log = logging.getLogger(__name__)


def is_audible(video: VideoInfo) -> bool:
    """A video that has gone since the search keeps its hits."""
    try:
        return not video.is_still and has_sound(video.path)
    except InputError as error:
        log.warning("%s; it is exported as having no sound", error)
        return False
