"""Cutting ranges of videos into one playable file."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from fractions import Fraction
from itertools import repeat

import numpy as np

from fscal.errors import InputError
from fscal.video.footage import decode_frames, frame_index, probe
from fscal.video.frames import Frames
from fscal.video.records import Clip
from fscal.video.scaler import Picture
from fscal.video.sound import SoundReader, SoundTrack, has_sound
from fscal.video.writer import PictureTrack, new_mp4

_STILL_RATE = Fraction(25)
_MIN_RATE, _MAX_RATE = Fraction(1), Fraction(240)
_MAX_SIDE = 8192


def cut(clips: Sequence[Clip], path: str | os.PathLike[str], fps: float | None = None) -> None:
    """Write the clips one after another, with their sound, at the first one's size and rate.

    `fps` serves footage that states no rate.
    """
    if not clips:
        raise ValueError(f"{path}: a video needs at least one clip")
    first = probe(clips[0].path, fps)
    rate = _STILL_RATE if first.is_still else min(max(first.frame_rate, _MIN_RATE), _MAX_RATE)
    shrink = min(1, _MAX_SIDE / max(first.height, first.width))
    size = max(1, round(first.height * shrink)), max(1, round(first.width * shrink))
    with_sound = any(has_sound(source) for source in {clip.path for clip in clips})
    with new_mp4(path) as container:
        pictures = PictureTrack(container, size, rate)
        sound = SoundTrack(container) if with_sound else None
        for clip in clips:
            index = frame_index(clip.path, fps)
            start_s, count = _span(clip, index, rate)
            with closing(SoundReader(index, start_s)) as source:
                for picture in _letterboxed(index, start_s, count, rate, size):
                    pictures.write(picture)
                    if sound:
                        sound.copy_until(source, pictures.frames / rate)
        pictures.finish()
        if sound:
            sound.finish()


def _span(clip: Clip, index: Frames, rate: Fraction) -> tuple[float, int]:
    """When the frame on screen at the clip's start appears, and how many frames reach its end."""
    duration_s = index.info.duration_s
    if clip.start_s >= duration_s:
        raise InputError(f"{clip}: the video ends at {duration_s:.10g} s")
    appears_s = float(index.times_s[index.frames_at([clip.start_s])[0]])
    start_s = appears_s if abs(clip.start_s - appears_s) * rate < 1 else clip.start_s
    end_s = min(duration_s, clip.end_s or duration_s)
    return start_s, max(1, int(np.ceil((end_s - start_s - 2 * index.tolerance_s - 1e-6) * float(rate))))


def _letterboxed(
    index: Frames, start_s: float, count: int, rate: Fraction, size: tuple[int, int]
) -> Iterator[Picture]:
    zoom = min(size[0] / index.info.height, size[1] / index.info.width)
    height, width = max(1, round(index.info.height * zoom)), max(1, round(index.info.width * zoom))
    top, left = (size[0] - height) // 2, (size[1] - width) // 2
    scaler = index.scaler((height, width))
    # The middle of each output frame, so that a rounded timestamp cannot pick its neighbour.
    middles_s = start_s + (np.arange(count) + 0.5) / float(rate)
    frames, counts = np.unique(index.frames_at(middles_s), return_counts=True)
    canvas = np.zeros((*size, 3), np.uint8)
    for frame, repeats in zip(decode_frames(index.info.path, index, frames), counts.tolist(), strict=True):
        canvas[top : top + height, left : left + width] = scaler(frame)
        yield from repeat(canvas, repeats)
