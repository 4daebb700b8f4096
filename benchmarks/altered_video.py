"""Altered copies of footage, kept in a folder so that a later run finds them and their cached features."""

import hashlib
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fscal import Clip
from fscal.files import atomic_path
from fscal.video import cut, probe, read_frames, write_video

Picture = NDArray[np.uint8]
# 4% of the range of luma, in RGB levels. Lamps flicker at 100 Hz, which at 15 or 30 frames a second repeats
# every third frame. Other rates get the same beat, since some would hide it.
_FLICKER = 0.04 * 255 * 255 / 219 * np.sin(2 * np.pi * 100 * np.arange(3) / 15)


class Altered:
    def __init__(self, folder: Path):
        self.folder = folder

    def joined(self, clips: Sequence[Clip]) -> Clip:
        return self._kept("joined.mp4", clips, lambda path: cut(clips, path))

    def trimmed(self, clip: Clip) -> Clip:
        return self._kept("trimmed.mp4", [clip], lambda path: cut([clip], path))

    def still(self, clip: Clip) -> Clip:
        def write(path: Path) -> None:
            middle_s = (clip.start_s + (clip.end_s or probe(clip.path).duration_s)) / 2
            with atomic_path(path) as scratch:
                Image.fromarray(next(_pictures(clip.path, [middle_s]))).save(scratch)

        return self._kept("still.png", [clip], write)

    def flickering(self, clip: Clip) -> Clip:
        return self._refilmed("flickering.mp4", clip, _flickering)

    def wide(self, clip: Clip) -> Clip:
        """The picture, with all its pixels, as a ninth of a still one."""
        return self._refilmed("wide.mp4", clip, _widened)

    def _refilmed(self, name: str, clip: Clip, frames: Callable[[str], Iterator[Picture]]) -> Clip:
        """The whole video is altered, so its times still hold."""
        rate = probe(clip.path).frame_rate
        whole = self._kept(name, [Clip(clip.path)], lambda path: write_video(path, frames(clip.path), rate))
        return Clip(whole.path, clip.start_s, clip.end_s)

    def _kept(self, name: str, clips: Sequence[Clip], write: Callable[[Path], None]) -> Clip:
        origin = repr([(_digest(clip.path), clip.start_s, clip.end_s) for clip in clips])
        tag = hashlib.sha256(origin.encode()).hexdigest()[:12]
        path = self.folder / f"{Path(clips[0].path).stem}-{tag}-{name}"
        if not path.exists():
            write(path)
        return Clip(path)


@cache
def _digest(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _pictures(path: str, times_s: Sequence[float] | None = None) -> Iterator[Picture]:
    """By default, every frame."""
    info = probe(path)
    if times_s is None:
        times_s = (np.arange(round(info.duration_s * info.frame_rate)) + 0.5) / float(info.frame_rate)
    for chunk in read_frames(info, times_s, (info.height, info.width)):
        yield from chunk.numpy()


def _flickering(path: str) -> Iterator[Picture]:
    for frame, picture in enumerate(_pictures(path)):
        yield (picture + np.int16(round(_FLICKER[frame % len(_FLICKER)]))).clip(0, 255).astype(np.uint8)


def _widened(path: str) -> Iterator[Picture]:
    """The surroundings are the video's median picture, enlarged: the scene without what moves in it."""
    info, choose = probe(path), random.Random(Path(path).stem)
    scene = np.median(list(_pictures(path, np.linspace(0, info.duration_s, 25, endpoint=False))), 0)
    canvas = np.array(Image.fromarray(scene.astype(np.uint8)).resize((3 * info.width, 3 * info.height)))
    top, left = 2 * choose.randint(0, info.height), 2 * choose.randint(0, info.width)
    for picture in _pictures(path):
        canvas[top : top + info.height, left : left + info.width] = picture
        yield canvas.copy()
