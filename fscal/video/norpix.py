"""Norpix StreamPix sequences (.seq), in which FFmpeg sees only JPEG pictures with no timing."""

import io
import math
import mmap
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from fscal.errors import InputError
from fscal.video.frames import NoRateError
from fscal.video.pictures import Loader, Pictures, index_pictures, open_image, reading
from fscal.video.timing import as_rate

MAGIC = b"\xed\xfe\0\0"
# Version; width, height, bits; bytes of a picture, its format, the count; bytes of a whole frame, the rate.
_HEADER = struct.Struct("<28xi516x3I4x3I4xId")
_RAW_MODES = {(100, 8): ("L", "L"), (100, 16): ("I;16", "I;16"), (200, 24): ("RGB", "BGR")}
_JPEG = b"\xff\xd8\xff"
_SMALL_HEADER, _LARGE_HEADER = 1024, 8192
_MIN_BETWEEN = 12  # a JPEG's timestamp, and the length of the next


def _jpeg_ranges(content: mmap.mmap) -> Iterator[tuple[int, int]]:
    """Each picture follows its length, which counts itself. Writers pad what lies between differently."""
    start = content.find(_JPEG, _SMALL_HEADER)
    while start >= 0:
        end = start + max(int.from_bytes(content[start - 4 : start], "little") - 4, 0)
        if end > len(content):
            return
        yield start, end + 4
        start = content.find(_JPEG, end + _MIN_BETWEEN)


def index_norpix(path: str, fps: float | None) -> Pictures:
    with reading(path), Path(path).open("rb") as file:
        version, width, height, bits, size, kind, count, stride, stated = _HEADER.unpack(
            file.read(_HEADER.size)
        )
        modes = _RAW_MODES.get((kind, bits))
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if modes and stride >= size > 0:
                first = _LARGE_HEADER if version >= 5 else _SMALL_HEADER
                ranges = [(at, at + size) for at in range(first, len(content) - size + 1, stride)]
            else:
                ranges = list(_jpeg_ranges(content)) if kind in (102, 201) else []
    if not ranges:
        raise InputError(f"{path}: a Norpix sequence with no grey, BGR or JPEG pictures; export it as video")
    rate = stated if 0 < stated < math.inf else fps
    if rate is None:
        raise NoRateError.of(path)

    @contextmanager
    def opener() -> Iterator[Loader]:
        def load(number: int) -> Image.Image:
            start, end = ranges[number]
            file.seek(start)
            picture = file.read(end - start)
            if modes:
                return Image.frombytes(modes[0], (width, height), picture, "raw", modes[1], size // height)
            return open_image(io.BytesIO(picture))

        with Path(path).open("rb") as file:
            yield load

    times_s = np.arange(min(len(ranges), count or len(ranges))) / rate
    return index_pictures(path, "norpix", opener, times_s, as_rate(rate), None, count / rate)
