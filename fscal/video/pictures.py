"""Footage that FFmpeg does not read whole: stacks, animations, tiled photos and numbered pictures."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from functools import partial
from typing import IO

import numpy as np
from av.video.frame import VideoFrame
from PIL import Image, ImageOps

from fscal.errors import InputError
from fscal.video import gaps
from fscal.video.frames import Frames, NoRateError, check_size
from fscal.video.records import Gap, VideoInfo
from fscal.video.timing import Floats, Ints, as_rate

Loader = Callable[[int], Image.Image]
Opener = Callable[[], AbstractContextManager[Loader]]

# Pillow would hand some other formats to outside programs.
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP", "AVIF", "PPM", "JPEG2000")
_MIN_FRAMES = 10  # fewer numbered pictures are photos
_TAKEN, _DESCRIPTION, _ORIENTATION = 0x0132, 0x010E, 0x0112  # EXIF tags
_SECONDS = {"s": 1, "sec": 1, "ms": 1e-3, "msec": 1e-3, "min": 60}


@dataclass(frozen=True, kw_only=True)
class Pictures(Frames):
    opener: Opener

    def decode(self, frames: Ints, lost: set[int]) -> Iterator[VideoFrame]:
        """Each of the ascending `frames`. In place of one that is `lost`, the last is held."""
        held = self.first
        with self.opener() as load:
            for number in frames.tolist():
                try:
                    with reading(self.info.path):
                        held = _to_frame(load(number))
                except InputError:
                    lost.add(number)
                yield held


@contextmanager
def reading(path: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:  # Pillow's readers raise nearly anything on a damaged file
        raise InputError(f"{path}: no picture can be decoded ({' '.join(str(error).split())})") from None


def open_image(file: str | IO[bytes]) -> Image.Image:
    if isinstance(file, str) and file.lower().endswith((".heic", ".heif")):
        return Image.open(file, formats=(*_FORMATS, register_heif()))
    return Image.open(file, formats=_FORMATS)


def register_heif() -> str:
    import pillow_heif  # on demand: it loads a decoder of its own

    pillow_heif.register_heif_opener()
    return "HEIF"


def has_several_pictures(path: str) -> bool:
    """Whether it is a stack or an animation. A photo's further pictures are previews of another size."""
    with suppress(InputError), reading(path), open_image(path) as image:
        size = image.size
        image.seek(1)
        return image.size == size and image.format != "MPO" and image.format != "HEIF"
    return False


def look_like_frames(paths: Sequence[str]) -> bool:
    """Whether numbered pictures are one video, and not photos or a stack each."""
    if len(paths) < _MIN_FRAMES or has_several_pictures(paths[0]):
        return False
    sizes, taken = set(), []
    for path in (*paths[:3], paths[len(paths) // 2], paths[-1]):
        with suppress(InputError), reading(path), open_image(path) as image:
            sizes.add(image.size)
            if text := image.getexif().get(_TAKEN):
                taken.append(datetime.strptime(text, "%Y:%m:%d %H:%M:%S"))
    # A camera on a timer keeps its pace, and a person does not.
    is_uneven = (
        len(taken) == 5
        and abs(((taken[4] - taken[0]) / (len(paths) - 1) - (taken[1] - taken[0])).total_seconds()) > 2
    )
    return len(sizes) == 1 and not is_uneven


def _to_frame(image: Image.Image) -> VideoFrame:
    check_size("", *image.size, is_still=True)
    image.load()
    image = ImageOps.exif_transpose(image) if image.getexif().get(_ORIENTATION, 1) != 1 else image
    if image.mode[0] not in "IF":
        return VideoFrame.from_ndarray(np.asarray(image.convert("RGB")), "rgb24")
    samples = np.asarray(image)
    if image.mode == "F" and np.nanmax(samples) <= 1:
        samples = samples * 65535
    return VideoFrame.from_ndarray(np.nan_to_num(samples).clip(0, 65535).astype(np.uint16), "gray16le")


def index_pictures(
    path: str,
    codec: str,
    opener: Opener,
    times_s: Floats,
    rate: Fraction,
    end_s: float | None = None,
    declared_s: float | None = 0,
) -> Pictures:
    """`end_s` is given where the file states how long each picture lasts. `declared_s=None` is unknown."""
    with reading(path), opener() as load:
        first = _to_frame(load(0))
    is_still = len(times_s) == 1 and not declared_s
    check_size(path, first.width, first.height, is_still)
    duration_s = 1.0 if is_still else round(end_s or float(times_s[-1]) + 1 / rate, 6)
    found = [gap for _, gap in gaps.holes(times_s, duration_s, float(1 / rate), end_s or 0)]
    if declared_s is None or declared_s > duration_s + 0.5 / rate:
        found.append(Gap(duration_s, declared_s, gaps.CUT_SHORT))
    info = VideoInfo(
        path,
        duration_s,
        rate,
        first.width,
        first.height,
        codec,
        is_still,
        gaps=tuple(found),
        reading=f"{rate}",
    )
    return Pictures(info=info, first=first, times_s=times_s, opener=opener)


def index_numbered(path: str, frames: list[tuple[int, str]], fps: float | None) -> Pictures:
    """A missing number is a missing frame. Numbers may rise in steps, as when every fifth frame was kept."""
    if fps is None:
        raise NoRateError.of(path)

    def load(number: int) -> Image.Image:
        with open_image(frames[number][1]) as image:
            check_size(path, *image.size, is_still=False)
            image.load()
            return image

    numbers = np.array([number - frames[0][0] for number, _ in frames], np.float64)
    step = max(1, np.quantile(np.diff(numbers), 0.5, method="lower"))
    return index_pictures(path, "pictures", lambda: nullcontext(load), numbers / step / fps, as_rate(fps))


@contextmanager
def _open_pages(path: str, kind: str) -> Iterator[Loader]:
    def load(number: int) -> Image.Image:
        if kind != "HEIF":  # whose further pictures are a burst or previews, and whose main one is open
            image.seek(number)
        return image

    with reading(path):
        image = Image.open(path, formats=[kind])
    with image:
        yield load


def index_tiff(path: str, fps: float | None) -> Pictures | None:
    """None for a photo, whose further pages are previews."""
    count, is_whole = 1, True
    with suppress(InputError), reading(path), Image.open(path, formats=["TIFF"]) as image:
        size, description, is_whole = image.size, str(image.getexif().get(_DESCRIPTION, "")), False
        with suppress(EOFError):
            while True:
                image.seek(count)
                if image.size != size:
                    break
                count += 1
        is_whole = True
    if count == 1:
        return None
    # ImageJ describes its stacks in lines of key=value, and OME-TIFF in attributes.
    stated = dict(re.findall(r'(\w+)="?([\w.+-]+)', description))
    if any(stated.get(axis, "1") != "1" for axis in ("channels", "SizeZ")) or {"slices", "frames"} <= {
        *stated
    }:
        raise InputError(f"{path}: a stack of several channels or depths; save one of them as its own stack")
    rate = _stated_rate(stated) or fps
    if rate is None:
        raise NoRateError.of(path)
    declared_s = (
        int(stated["images"]) / rate if stated.get("images", "").isdecimal() else 0 if is_whole else None
    )
    opener = partial(_open_pages, path, "TIFF")
    return index_pictures(path, "tiff", opener, np.arange(count) / rate, as_rate(rate), None, declared_s)


def _stated_rate(stated: dict[str, str]) -> float | None:
    with suppress(KeyError, ValueError, ZeroDivisionError):
        if interval := stated.get("finterval") or stated.get("TimeIncrement"):
            rate = 1 / (
                float(interval) * _SECONDS[stated.get("tunit") or stated.get("TimeIncrementUnit", "s")]
            )
        else:
            rate = float(stated["fps"])
        return rate if 0 < rate < np.inf else None
    return None


def index_image(path: str, kind: str, fps: float | None) -> Pictures:
    """A photo or an animation, in the format that Pillow calls `kind`."""
    opener, delays_ms = partial(_open_pages, path, kind), []
    with reading(path), opener() as load:
        check_size(path, *load(0).size, is_still=True)
        for number in range(1 if kind == "HEIF" else getattr(load(0), "n_frames", 1)):
            (image := load(number)).load()
            delays_ms.append(image.info.get("duration") or 0)
    if len(delays_ms) == 1:
        return index_pictures(path, kind.lower(), opener, np.zeros(1), Fraction(25))
    if not any(delays_ms):
        if fps is None:
            raise NoRateError.of(path)
        delays_ms = [1000 / fps] * len(delays_ms)
    edges_s = np.cumsum([0, *delays_ms]) / 1000
    rate = as_rate(1000 / float(np.median([delay for delay in delays_ms if delay])))
    return index_pictures(path, kind.lower(), opener, edges_s[:-1], rate, float(edges_s[-1]))
