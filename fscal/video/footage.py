"""Opening any footage by its content, and decoding its frames."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path

import numpy as np
from av.video.frame import VideoFrame

from fscal.errors import InputError
from fscal.timeline.spans import total_s
from fscal.video import norpix, pictures, pyav
from fscal.video.container import open_container
from fscal.video.frames import Frames, NoRateError
from fscal.video.index import FrameIndex, index_stream
from fscal.video.notices import announce
from fscal.video.numbered import numbered_frames
from fscal.video.records import VideoInfo
from fscal.video.state import FileState, file_state
from fscal.video.timing import Ints

MAX_HOURS = 48

_SAMPLED_FRAMES = 16
_NEARLY_BLACK = 0.08  # of white


def probe(path: str, fps: float | None = None) -> VideoInfo:
    """Describe a video or still as a player shows it. `fps` serves footage that states no rate."""
    return replace(frame_index(path, fps).info, path=path)


def frame_index(path: str, fps: float | None = None) -> Frames:
    state = file_state(path)
    try:
        return _remembered_index(path, state, None)
    except NoRateError:
        if fps is None:
            raise
    return _remembered_index(path, state, fps)


def decode_frames(
    path: str, index: Frames, frames: Ints, lost: set[int] | None = None
) -> Iterator[VideoFrame]:
    """Each of the strictly ascending `frames`. Before one comes that is not truly its own, `lost` has it."""
    lost = set() if lost is None else lost
    if isinstance(index, pictures.Pictures):
        return index.decode(frames, lost)
    assert isinstance(index, FrameIndex)
    return pyav.decode_frames(path, index, frames, lost)


@lru_cache(maxsize=4)
def _remembered_index(path: str, _state: FileState, fps: float | None) -> Frames:
    index = _index(path, fps)
    if (hours := total_s(index.info.stretches) / 3600) > MAX_HOURS:
        raise InputError(f"{path}: lasts {hours:.0f} hours; the limit is {MAX_HOURS}")
    index = _levelled(path, index)
    announce(index.info)
    return index


def _index(path: str, fps: float | None) -> Frames:
    if frames := numbered_frames(path):
        return pictures.index_numbered(path, frames, fps)
    try:
        with Path(path).open("rb") as file:
            head = file.read(64)
    except OSError as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from None
    if head.startswith(norpix.MAGIC):
        return norpix.index_norpix(path, fps)
    if head[:4] in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+") and (stack := pictures.index_tiff(path, fps)):
        return stack
    if head[8:16] == b"WEBPVP8X" and head[20:21] and head[20] & 2:  # the flag for an animation
        return pictures.index_image(path, "WEBP", fps)
    if head[4:8] == b"ftyp" and b"mif1" in head and _has_several_streams(path):
        # FFmpeg gives each tile as a stream, and one tile would pass for the whole photo.
        return pictures.index_image(path, "AVIF" if b"avif" in head else pictures.register_heif(), fps)
    return index_stream(path, fps)


def _has_several_streams(path: str) -> bool:
    with open_container(path) as container:
        return len(container.streams.video) > 1


def _levelled(path: str, index: Frames) -> Frames:
    """Lab cameras keep 8 to 14 bits in the low end of 16, which would show as black."""
    numbers = np.unique(np.linspace(0, len(index.times_s) - 1, _SAMPLED_FRAMES).astype(np.int64))
    peak, is_deep = 0, False
    for frame in chain(
        [index.first], decode_frames(path, index, numbers)
    ):  # the first nearly always settles it
        layout = frame.format
        is_deep = layout.components[0].bits == 16 and (layout.is_rgb or layout.name.startswith("gray"))
        peak = max(peak, index.scaler((48, 64)).brightest(frame))
        if peak >= (2**14 if is_deep else _NEARLY_BLACK * 2**16):
            return index
    info = index.info
    if is_deep and peak:
        gain = 2 ** (16 - max(8, peak.bit_length() + peak.bit_length() % 2))
        return replace(index, gain=gain, info=replace(info, reading=f"{info.reading} gain {gain}".strip()))
    return replace(index, info=replace(info, notes=(*info.notes, "its picture is nearly black throughout")))
