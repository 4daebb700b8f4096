"""Clips that are to be flipped left to right, as half of the paper's official ones are."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import av

from fscal.datasets.records import Episode
from fscal.errors import InputError
from fscal.video.container import open_container
from fscal.video.footage import frame_index
from fscal.video.records import Clip

log = logging.getLogger(__name__)

_WRITTEN_AS = {"mov": "mp4", "matroska": "matroska"}  # the containers that can hold a display matrix
_ONE = 1 << 16  # in such a matrix


class FlippedClip(Clip):
    pass


def _write_flipped(source: str, path: Path) -> None:
    """The same packets under another display matrix: lossless, and the same bytes, so features are cached."""
    index = frame_index(source)
    x, y = (
        _ONE * (1 if index.orientation.mirrored_x else -1),
        _ONE * (-1 if index.orientation.mirrored_y else 1),
    )
    a, b, c, d = (0, y, x, 0) if index.orientation.transposed else (x, 0, 0, y)
    with open_container(source) as reader:
        if not (kind := _WRITTEN_AS.get(reader.format.name.split(",")[0])):
            raise InputError(f"{source}: its episode wants it mirrored, which needs MP4, Matroska or WebM")
        kept = [*reader.streams.video, *reader.streams.audio]  # time counts from the sound, if that is first
        with av.open(str(path), "w", kind, {"fflags": "+bitexact"}) as writer:
            copies = {stream.index: writer.add_stream_from_template(stream, opaque=True) for stream in kept}
            for picture in writer.streams.video:
                picture.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
            for packet in reader.demux(tuple(kept)):
                if packet.size:
                    packet.stream = copies[packet.stream_index]
                    writer.mux(packet)


@contextmanager
def with_flips(episode: Episode) -> Iterator[Episode]:
    """The episode, with its flipped clips taken from temporary copies of their videos."""
    if not _count([episode]):
        yield episode
        return
    with TemporaryDirectory(prefix="fscal-") as folder:

        @cache
        def copy(source: str) -> Path:
            path = Path(folder, f"{copy.cache_info().currsize}-flipped-{Path(source).name}")
            try:
                _write_flipped(source, path)
            except av.FFmpegError as error:
                raise InputError(f"{source}: no mirrored copy can be made ({error.strerror})") from None
            return path

        def seen(clip: Clip) -> Clip:
            return Clip(copy(clip.path), clip.start_s, clip.end_s) if isinstance(clip, FlippedClip) else clip

        yield replace(episode, supports=tuple(map(seen, episode.supports)), query=seen(episode.query))


def _count(episodes: Sequence[Episode]) -> int:
    return sum(isinstance(clip, FlippedClip) for e in episodes for clip in (e.query, *e.supports))


def without_flips(episodes: Sequence[Episode]) -> list[Episode]:
    """For precomputed features, which have no pictures to flip."""

    def plain(clip: Clip) -> Clip:
        return Clip(clip.path, clip.start_s, clip.end_s)

    if count := _count(episodes):
        log.warning(
            "%d clips should be mirrored, which precomputed features cannot be; they are used as filmed",
            count,
        )
    return [replace(e, supports=tuple(map(plain, e.supports)), query=plain(e.query)) for e in episodes]
