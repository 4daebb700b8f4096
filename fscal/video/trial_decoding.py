"""What only the decoder can tell about a stream, from a few of its frames."""

from collections.abc import Generator
from contextlib import closing, suppress
from itertools import chain, islice

import av
from av.video.frame import PictureType, VideoFrame

from fscal.errors import InputError
from fscal.video.container import open_container, packets, video_stream
from fscal.video.frames import MAX_PIXELS

_OPENING_PACKETS = 3000  # a recording may begin between keyframes
_SAMPLED_FRAMES = 48


def _opening_frames(path: str) -> Generator[VideoFrame, None, None]:
    with open_container(path) as container:
        stream = video_stream(container, path)
        stream.codec_context.thread_count = 1
        head = islice(packets(container, stream), _OPENING_PACKETS)
        for number, packet in enumerate(chain(head, [None])):
            if packet is not None:
                packet.pts = number
            with suppress(av.FFmpegError):
                yield from stream.codec_context.decode(packet)


def first_frame(path: str) -> VideoFrame:
    """Its `pts` is the number of its packet."""
    with closing(_opening_frames(path)) as frames:
        for frame in frames:
            return frame
    raise InputError(f"{path}: no picture can be decoded: damaged, or over {MAX_PIXELS // 10**6} megapixels")


def showing_order(path: str) -> list[int]:
    """The packets of the first frames."""
    with closing(_opening_frames(path)) as frames:
        return [frame.pts for frame in islice(frames, _SAMPLED_FRAMES) if frame.pts is not None]


def frames_stand_alone(path: str, count: int) -> bool:
    """Whether FFmpeg is right to call all `count` packets keyframes. Without an AVI's index it guesses."""
    with open_container(path) as container:
        if container.format.name != "avi" or len(video_stream(container, path).index_entries) >= count:
            return True
    with closing(_opening_frames(path)) as frames:
        return all(f.key_frame or f.pict_type == PictureType.I for f in islice(frames, _SAMPLED_FRAMES))


def refreshes_gradually(path: str) -> bool:
    """Whether "keyframes" only begin a sweep that renews the picture, as in low-delay streams."""
    with open_container(path) as container:
        stream = video_stream(container, path)
        codec = stream.codec_context
        codec.thread_count = 1
        later = islice(packets(container, stream), 1, _OPENING_PACKETS)
        for packet in islice((packet for packet in later if packet.is_keyframe), 2):
            with suppress(av.FFmpegError):
                if not any(f.pict_type == PictureType.I for f in codec.decode(packet) + codec.decode(None)):
                    return True
            codec.flush_buffers()
    return False
