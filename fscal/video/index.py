"""What an encoded stream holds, from one pass over its packets. Headers are only hints."""

from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from fscal.video import clock, gaps, metadata, timing, trial_decoding
from fscal.video.container import (
    is_pictures,
    open_container,
    packets,
    video_stream,
)
from fscal.video.frames import Frames, NoRateError, check_size
from fscal.video.orientation import WHOLE, Orientation
from fscal.video.records import Gap, VideoInfo
from fscal.video.suffixes import STILL_SUFFIXES
from fscal.video.timing import Floats, Ints, PacketTable

MAX_PIXEL_ASPECT = 16


@dataclass(frozen=True)
class StoredPicture:
    """The first frame as it leaves the decoder; colours are in FFmpeg's codes."""

    width: int
    height: int
    pixel_format: str
    matrix: int
    transfer: int
    interlaced: bool

    @classmethod
    def of(cls, frame: VideoFrame) -> "StoredPicture":
        colours = frame.format.name, frame.colorspace, frame.color_trc
        return cls(frame.width, frame.height, *colours, bool(frame.interlaced_frame))


@dataclass(frozen=True, kw_only=True)
class FrameIndex(Frames):
    """Packets are numbered in the order decoded."""

    packets: PacketTable
    packet_times_s: Floats  # when each packet's frame is due, even a hidden one
    frame_packets: Ints  # the packet of each frame
    order_is_known: bool  # if not, only the decoder knows which packet holds which frame
    refreshes_gradually: bool  # a keyframe alone gives no whole picture
    origin_s: float  # time zero on the file's own clock
    clock_jumps: bool  # whether that clock restarts, as in joined recordings
    stored: StoredPicture


def index_stream(path: str, fps: float | None) -> FrameIndex:
    """`fps` is for a stream that states no rate."""
    with open_container(path) as container:
        stream, is_picture = video_stream(container, path), is_pictures(container)
        check_size(path, stream.codec_context.width, stream.codec_context.height, is_picture)
        first = trial_decoding.first_frame(path)
        # Phones append further pictures (depth, a short film) to a photo.
        has_still_suffix = Path(path).suffix.lower() in STILL_SUFFIXES
        stream_packets = packets(container, stream)
        opening = list(islice(stream_packets, 1 if is_picture and has_still_suffix else 2))
        is_still = len(opening) == 1 and (is_picture or has_still_suffix)
        check_size(path, first.width, first.height, is_still)
        # FFmpeg fills in 25 frames a second where neither a container nor the codec has a clock.
        is_raw = is_picture or av.format.Flags.no_timestamps in av.format.Flags(container.format.flags)
        is_untimed = is_raw and not is_still and not _states_rate(stream)
        if is_untimed and fps is None:
            raise NoRateError.of(path)
        table = PacketTable.read(opening if is_still else chain(opening, stream_packets))
        rate = timing.as_rate(fps) if is_untimed and fps else None
        return _build(
            path, container, stream, _with_true_keyframes(path, stream, table), first, is_still, rate
        )


def _states_rate(stream: VideoStream) -> bool:
    """H.263 always names one rate, and MPEG-4 may name only its clock's."""
    codec = stream.codec_context
    return bool(codec.framerate and codec.framerate <= 1000 and codec.name not in ("h261", "h263"))


def _with_true_keyframes(path: str, stream: VideoStream, table: PacketTable) -> PacketTable:
    is_doubtful = len(table) > 1 and table.is_keyframe.all() and not stream.codec_context.codec.intra_only
    if is_doubtful and not trial_decoding.frames_stand_alone(path, len(table)):
        return replace(table, is_keyframe=np.arange(len(table)) == 0)
    return table


def _build(
    path: str,
    container: InputContainer,
    stream: VideoStream,
    table: PacketTable,
    first: VideoFrame,
    is_still: bool,
    given_rate: Fraction | None,
) -> FrameIndex:
    tick = Fraction(stream.time_base.num, stream.time_base.den) if stream.time_base else Fraction(1, 25)
    declared_rates = given_rate, stream.guessed_rate, stream.average_rate, stream.codec_context.framerate
    interlaced = bool(first.interlaced_frame)
    nominal_s = float(1 / (given_rate or timing.frame_rate(None, declared_rates, interlaced)))
    timed = clock.with_indexed_times(stream, table)
    show_s, decode_s, clock_jumps = clock.packet_times(
        container, timed or table, tick, nominal_s, bool(given_rate)
    )
    clock_s, order_is_known = clock.frame_times(path, stream, show_s, decode_s, interlaced)

    first_packet = min(first.pts or 0, len(table) - 1)
    # A recording may begin between keyframes. If its index lists one that gives no picture, that is damage.
    listed = stream.index_entries
    starts_damaged = first_packet > 1 and len(listed) >= len(table) and listed[0].is_keyframe
    starts_damaged |= bool((gaps.after_skipped_bytes(table) <= first_packet).any())
    if starts_damaged or np.isnan(clock_s[first_packet]):
        first_packet = int(np.nanargmin(np.where(table.is_hidden, np.inf, clock_s)))
    is_shown = ~table.is_hidden & (clock_s >= clock_s[first_packet])
    is_shown[first_packet] = True
    shown = np.flatnonzero(is_shown)
    shown = shown[np.argsort(clock_s[shown], kind="stable")]
    origin_s = clock.playback_start_s(container, float(clock_s[shown[0]]))
    if opening_is_lost := gaps.opening_is_lost(container, table, origin_s, float(np.ptp(clock_s[shown]))):
        origin_s = 0.0
    times_s = clock_s[shown] - origin_s

    rate = given_rate or timing.frame_rate(timing.typical_interval_s(times_s), declared_rates, interlaced)
    lasting_s = timing.seconds(table.duration, tick) * (given_rate is None)
    # A last frame may be held (GIFs, screen recordings); otherwise its stored length is often rounded.
    last_s = float(lasting_s[shown[-1]]) if lasting_s[shown[-1]] * rate > 1.5 else float(1 / rate)
    duration_s = 1.0 if is_still else round(float(times_s[-1]) + last_s, 6)
    holes = gaps.holes(times_s, duration_s, float(1 / rate), float(lasting_s.max()))
    missing = list(gaps.with_damage(holes, table, shown, times_s, duration_s))
    if opening_is_lost and not (missing and missing[0].start_s == 0):
        missing.insert(0, Gap(0.0, float(times_s[0]), gaps.DAMAGED))
    if timed is None:
        lost_s = float(clock_s[gaps.after_skipped_bytes(table)[0]] - origin_s)
        missing.append(Gap(lost_s, duration_s, "damaged, with no index to time the rest"))
    if not is_still and (end := gaps.shortfall(path, container, stream, origin_s, duration_s)):
        missing.append(end)

    orientation, aperture = Orientation.of(first), metadata.aperture(container, stream, first)
    aspect = float(stream.sample_aspect_ratio or 1)
    if not 1 / MAX_PIXEL_ASPECT <= aspect <= MAX_PIXEL_ASPECT:
        aspect = 1
    left, top, right, bottom = aperture
    size = max(1, round(first.width * (right - left) * aspect)), round(first.height * (bottom - top))
    codec = stream.codec_context.codec.canonical_name
    reading = {
        f"{given_rate}": given_rate,
        f"aperture {aperture}": aperture != WHOLE,
        "retimed": starts_damaged or opening_is_lost or (timed and timed is not table),
    }
    info = VideoInfo(
        path,
        duration_s,
        rate,
        *orientation.swap(*size),
        codec,
        is_still,
        metadata.tag(container, "timecode"),
        gaps=tuple(missing),
        notes=tuple(metadata.other_streams(container, stream)),
        reading=" ".join(name for name, applies in reading.items() if applies),
        created_s=metadata.created_s(container),
    )
    return FrameIndex(
        info=info,
        first=first,
        times_s=times_s,
        tolerance_s=min(float(tick) / 2, 0.0005, float(1 / rate) / 4) + 1e-9,
        orientation=orientation,
        aperture=aperture,
        packets=table,
        packet_times_s=clock_s - origin_s,
        frame_packets=shown,
        order_is_known=order_is_known,
        refreshes_gradually=codec in ("h264", "hevc") and trial_decoding.refreshes_gradually(path),
        origin_s=origin_s,
        clock_jumps=clock_jumps,
        stored=StoredPicture.of(first),
    )
