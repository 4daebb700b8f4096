"""Opening a local file with FFmpeg, and nothing else."""

import errno
import re
import threading
from collections.abc import Iterator

import av
from av.container import InputContainer
from av.stream import Discard, Disposition
from av.video.stream import VideoStream

from fscal.errors import InputError
from fscal.video.frames import MAX_PIXELS
from fscal.video.state import file_state

# These name other files or hosts, or draw any text file as a picture.
_PLAYLISTS = {"concat", "dash", "hls", "imf", "rtp", "rtsp", "sap", "sdp", "vobsub", "webm_dash_manifest"}
_TEXT_ART = {"adf", "bin", "idf", "tty", "xbin"}
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": ",".join(sorted(av.formats_available - _PLAYLISTS - _TEXT_ART)),
    "pattern_type": "none",  # or "%d" in a picture's name would mean a sequence of files
    "max_pixels": str(MAX_PIXELS),
}
_MAX_ERRORS_IN_A_ROW = 100
_LOG_LEVEL = threading.Lock()


def open_container(path: str) -> InputContainer:
    try:
        return av.open(f"file:{file_state(path).absolute_path}", options=_OPTIONS)
    except (av.FFmpegError, EOFError) as error:
        is_forbidden = getattr(error, "errno", None) == errno.EACCES
        cause = "permission denied" if is_forbidden else "not a video or picture, or its header is damaged"
        raise InputError(f"{path}: {cause}") from None


def picture_streams(container: InputContainer) -> list[VideoStream]:
    """Without cover art."""
    return [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]


def is_pictures(container: InputContainer) -> bool:
    """Whether FFmpeg sees only picture files, one or several in a row."""
    return container.format.name == "image2" or container.format.name.endswith("_pipe")


def video_stream(container: InputContainer, path: str) -> VideoStream:
    """The stream that a player shows. The demuxer is told to pass over the others."""
    streams = picture_streams(container)
    if not streams:
        raise InputError(f"{path}: no video stream")
    streams = [s for s in streams if s.codec_context is not None]
    if not streams:
        raise InputError(f"{path}: its video codec is unknown, or its header is damaged")
    chosen = max(streams, key=lambda s: (bool(s.disposition & Disposition.default), s.width * s.height))
    for stream in container.streams:
        if stream is not chosen:
            stream.discard = Discard.all
    chosen.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    return chosen


def declared_margins(container: InputContainer, stream: VideoStream) -> tuple[int, ...]:
    """The pixels that the container tells a player to hide: left, right, top and bottom."""
    # PyAV shows a stream's side data nowhere but in FFmpeg's description, which comes through the log.
    with _LOG_LEVEL:
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            description = container.dumps_format()  # type: ignore[attr-defined]
        finally:
            av.logging.set_level(level)
    own = rf"^  Stream #0:{stream.index}\b.*\n(?:    .*\n)*?      Frame Cropping: (\d+)/(\d+)/(\d+)/(\d+)$"
    found = re.search(own, description, re.MULTILINE | re.IGNORECASE)
    return tuple(map(int, found.groups())) if found else (0, 0, 0, 0)


def packets(container: InputContainer, stream: av.stream.Stream) -> Iterator["av.Packet[av.stream.Stream]"]:
    """The stream's packets from the current position on, reading past damage."""
    errors = 0
    while errors < _MAX_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(stream):
                if packet.size:
                    errors = 0
                    yield packet
            return
        except IndexError:
            return  # how PyAV can end a file in which a new stream turned up
        except av.FFmpegError:
            errors += 1
