"""What a container says about its picture, apart from times."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain

from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from fscal.video.container import (
    declared_margins,
    picture_streams,
)
from fscal.video.orientation import WHOLE, Box


def aperture(container: InputContainer, stream: VideoStream, first: VideoFrame) -> Box:
    left, right, top, bottom = declared_margins(container, stream)
    if left + right >= first.width or top + bottom >= first.height:
        return WHOLE
    return left / first.width, top / first.height, 1 - right / first.width, 1 - bottom / first.height


def other_streams(container: InputContainer, chosen: VideoStream) -> Iterator[str]:
    for stream in picture_streams(container):
        if stream is not chosen and stream.frames != 1:
            yield (
                f"only its stream {chosen.index} is read, not the video in stream {stream.index};"
                f" `ffmpeg -i FILE -map 0:{stream.index} -c copy NEW.mkv` makes that a file to search"
            )


def tag(container: InputContainer, wanted: str) -> str | None:
    tags = chain(*(stream.metadata.items() for stream in container.streams), container.metadata.items())
    values = (value.encode(errors="replace").decode() for name, value in tags if name.lower() == wanted)
    return next(values, None)  # PyAV hands on bytes that are not UTF-8 as surrogates


def created_s(container: InputContainer) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(tag(container, "creation_time") or "").timestamp()
    return None
