"""When each packet's frame is shown, from timestamps that may be missing, reordered or restarted."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from operator import itemgetter
from typing import Any, Literal

import av
import numpy as np
from av.packet import PacketSideData
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]

MISSING = np.iinfo(np.int64).min
MAX_REORDER = 16  # how far H.264 and HEVC may move a frame from its packet
_MAX_RATE = 60_000
_STRAY_S = 10  # one timestamp this far from its neighbours is damaged
# A demuxer attaches these to one packet, and they hold for all that follow it.
_LASTING: tuple[Literal["palette", "new_extradata"], ...] = ("palette", "new_extradata")


@dataclass(frozen=True)
class PacketTable:
    """A row for each packet of a stream, in decoding order. Times are in ticks of the stream's clock."""

    pts: Ints
    dts: Ints
    position: Ints
    size: Ints
    duration: Ints
    is_keyframe: NDArray[np.bool_]
    is_hidden: NDArray[np.bool_]  # by an edit list
    settings: dict[str, list[tuple[int, PacketSideData]]]  # by kind, each change with its packet

    @classmethod
    def read(cls, packets: Iterable["av.Packet[Any]"]) -> "PacketTable":
        cells, flags = array("q"), array("b")
        settings: dict[str, list[tuple[int, PacketSideData]]] = {}
        for number, packet in enumerate(packets):
            cells.extend(identify(packet))
            cells.append(packet.duration or 0)
            flags.extend((packet.is_keyframe, packet.is_discard))
            for kind in _LASTING:
                if packet.has_sidedata(kind):
                    changes, value = settings.setdefault(kind, []), packet.get_sidedata(kind)
                    if not changes or memoryview(changes[-1][1]) != memoryview(value):
                        changes.append((number, value))
        pts, dts, position, size, duration = np.frombuffer(cells, np.int64).reshape(-1, 5).T
        is_keyframe, is_hidden = np.frombuffer(flags, np.bool_).reshape(-1, 2).T
        return cls(pts, dts, position, size, duration, is_keyframe, is_hidden, settings)

    def __len__(self) -> int:
        return len(self.size)

    def settings_at(self, number: int) -> list[PacketSideData]:
        """What a decoder that starts at this packet would have been told before."""
        counts = ((each, bisect_right(each, number, key=itemgetter(0))) for each in self.settings.values())
        return [changes[count - 1][1] for changes, count in counts if count]


def identify(packet: "av.Packet[Any]") -> tuple[int, int, int, int]:
    """A packet's pts, dts, position and size."""
    pts, dts, position = packet.pts, packet.dts, packet.pos
    return (
        MISSING if pts is None else pts,
        MISSING if dts is None else dts,
        MISSING if position is None else position,
        packet.size,
    )


def seconds(ticks: Ints, tick: Fraction) -> Floats:
    """NaN where a timestamp is missing."""
    return np.where(ticks == MISSING, np.nan, ticks * float(tick.numerator) / tick.denominator)


def fill_gaps(times_s: Floats, interval_s: float) -> Floats:
    """Interpolate missing times, and carry on at `interval_s` before the first and after the last."""
    even = np.arange(len(times_s), dtype=np.float64) * interval_s
    known = np.flatnonzero(~np.isnan(times_s))
    if not len(known):
        return even
    guesses = even + np.interp(np.arange(len(times_s)), known, (times_s - even)[known])
    return np.where(np.isnan(times_s), guesses, times_s)


def is_clock_jump(steps_s: Floats | float) -> NDArray[np.bool_]:
    """Whether a broadcast stream changed its clock. Smaller steps are jitter, or a pause in recording."""
    return np.logical_or(steps_s < -0.5, steps_s > 3600)


def clock_offsets(decode_s: Floats, interval_s: float) -> Floats:
    """What to add to each packet's times so that joined recordings play one after the other."""
    around = np.median(sliding_window_view(np.pad(decode_s, 2, mode="edge"), 5), axis=1)
    mended = np.where(np.abs(decode_s - around) > _STRAY_S, around, decode_s)
    steps = np.diff(mended, prepend=mended[0])
    jumps = np.where(is_clock_jump(steps), interval_s - steps, 0)
    return mended - decode_s + np.cumsum(jumps)


def typical_interval_s(times_s: Floats) -> float | None:
    """The usual time between frames, averaged so that a coarse clock's rounding cancels."""
    intervals = np.diff(times_s)
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return None
    middle = np.quantile(intervals, 0.5, method="lower")
    return float(intervals[np.abs(intervals - middle) < 0.4 * middle].mean())


def as_rate(fps: float) -> Fraction:
    """29.97 becomes 2997/100, and a rounded 1/3 is exact again."""
    return max(Fraction(fps).limit_denominator(_MAX_RATE), Fraction(1, _MAX_RATE))


def frame_rate(
    interval_s: float | None, declared: Iterable[Fraction | av.AVRational | None], interlaced: bool
) -> Fraction:
    """The first declared rate that the timestamps bear out, or else theirs."""
    rates = [Fraction(rate.numerator, rate.denominator) for rate in declared if rate]
    if interval_s is None:
        return next((rate for rate in rates if rate <= 1000), Fraction(25))
    # Some interlaced streams hold a packet for each field.
    for frame_s in (2 * interval_s, interval_s) if interlaced and interval_s < 1 / 45 else (interval_s,):
        for rate in rates:
            if abs(rate * frame_s - 1) < 0.005:
                return rate
    return 1 / max(Fraction(interval_s).limit_denominator(_MAX_RATE), Fraction(1, _MAX_RATE))
