"""Which packets a set of frames needs, and getting exactly those out of the file."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import Any

import av
import numpy as np

from fscal.video.container import open_container, packets, video_stream
from fscal.video.index import FrameIndex
from fscal.video.timing import MAX_REORDER, MISSING, Ints, identify

_REFRESH_SWEEPS = 3  # one renews the picture; the others wash out what leaked across its edge
SEEK_PACKETS = 256  # a shorter gap is quicker to read through


@dataclass(frozen=True)
class Run:
    """Packets [start, stop), from a keyframe on, that hold `frames`."""

    start: int
    stop: int
    frames: Ints


def keyframes(index: FrameIndex) -> Ints:
    """The packets at which decoding can begin."""
    return np.union1d(np.flatnonzero(index.packets.is_keyframe), [0])


def packet_ranges(index: FrameIndex, frames: Ints) -> tuple[Ints, Ints]:
    """For each of the ascending frames, the first packet that it needs and the end of those so far."""
    keys, own = keyframes(index), index.frame_packets[frames]
    if index.order_is_known:
        key = np.searchsorted(keys, own, side="right") - 1
        # In an open GOP, a frame shown before its keyframe leans on the GOP before.
        key -= index.packet_times_s[keys[key]] > index.packet_times_s[own]
        stops = own + 1 + index.stored.interlaced  # a second field may have its own packet
    else:
        # Counting frames is right from the second keyframe on.
        key = np.searchsorted(keys, own - MAX_REORDER, side="right") - 2
        stops = own + 1 + MAX_REORDER
    key -= _REFRESH_SWEEPS * index.refreshes_gradually
    starts = np.minimum.accumulate(keys[np.maximum(key, 0)][::-1])[::-1]
    return starts, np.minimum(np.maximum.accumulate(stops), len(index.packets))


def plan_runs(index: FrameIndex, frames: Ints) -> Iterator[Run]:
    starts, stops = packet_ranges(index, frames)
    edges = [0, *(np.flatnonzero(starts[1:] > stops[:-1]) + 1).tolist(), len(frames)]
    for first, end in pairwise(edges):
        yield Run(int(starts[first]), int(stops[end - 1]), frames[first:end])


class PacketReader:
    """Reads packets by number. FFmpeg's seeks are approximate, so each is checked against the index."""

    def __init__(self, path: str, index: FrameIndex):
        self._path, self._table = path, index.packets
        self._open()

    def _open(self) -> None:
        self._container = open_container(self._path)
        self.stream = video_stream(self._container, self._path)
        self._packets: Iterator[av.Packet[Any]] = packets(self._container, self.stream)
        self._next = 0

    def close(self) -> None:
        self._container.close()

    def read(self, start: int, stop: int) -> Iterator[tuple[int, "av.Packet[Any]"]]:
        """A step back may reopen the file, and so replace `stream`; that is done when this returns."""
        if not 0 <= start - self._next < SEEK_PACKETS and not self._seek(start):
            self.close()
            self._open()
        return self._numbered(start, stop)

    def _numbered(self, start: int, stop: int) -> Iterator[tuple[int, "av.Packet[Any]"]]:
        for packet in islice(self._packets, stop - self._next):
            self._next += 1
            if self._next == start + 1:
                for setting in self._table.settings_at(start):
                    packet.set_sidedata(setting)
            if self._next > start:
                yield self._next - 1, packet

    def _seek(self, target: int) -> bool:
        table = self._table
        if target == 0:
            return False
        pts, dts, position, size = (
            int(c[target]) for c in (table.pts, table.dts, table.position, table.size)
        )
        for margin in (0, SEEK_PACKETS, 8 * SEEK_PACKETS):
            aim = max(target - margin, 0)
            ticks = int(max(table.pts[aim], table.dts[aim]))
            if ticks == MISSING:
                continue
            with suppress(av.FFmpegError):
                self._container.seek(ticks, stream=self.stream)
                following = packets(self._container, self.stream)
                for packet in islice(following, margin + 8 * SEEK_PACKETS):
                    its_pts, its_dts, its_position, its_size = identify(packet)
                    same_time = its_pts == pts != MISSING or its_dts == dts != MISSING
                    if same_time and (its_position, its_size) == (position, size):
                        self._packets, self._next = chain([packet], following), target
                        return True
                    if its_position > position != MISSING:
                        break
        return False
