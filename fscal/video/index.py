"""What an encoded stream holds, from one pass over its packets. Headers are only hints."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from fscal.records import Gap, VideoInfo
from fscal.video import gaps, timing, trial_decoding
from fscal.video.container import (
    declared_margins,
    is_pictures,
    open_container,
    packets,
    picture_streams,
    video_stream,
)
from fscal.video.frames import Frames, NoRateError, check_size
from fscal.video.orientation import WHOLE, Box, Orientation
from fscal.video.suffixes import STILL_SUFFIXES
from fscal.video.timing import Floats, Ints, PacketTable

MAX_PIXEL_ASPECT = 16

_SOUND_LEAD_S = 0.1  # sound that starts less than this early is the audio encoder's warm-up
_CHUNK_HEADER = 8  # an AVI's index points at a chunk, and a packet starts this far into it
_NO_DISPLAY_TIMES = {"avi", "asf"}  # containers that store only the decoding order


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
        check_size(path, stream.width, stream.height, is_picture)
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


def _with_indexed_times(stream: VideoStream, table: PacketTable) -> PacketTable | None:
    """An AVI's frames are only counted, so those after a lost stretch come too early. Its index knows."""
    if stream.container.format.name != "avi" or not len(gaps.after_skipped_bytes(table)):
        return table
    ticks_at = {entry.pos + _CHUNK_HEADER: entry.timestamp for entry in stream.index_entries}
    if len(ticks_at) <= len(table):  # FFmpeg has only made an index of what it read
        return table if len(table) >= stream.frames - 1 or table.dts[-1] >= stream.frames - 2 else None
    ticks = np.array([ticks_at.get(position, timing.MISSING) for position in table.position.tolist()])
    return replace(table, pts=ticks, dts=ticks)


def _build(
    path: str,
    container: InputContainer,
    stream: VideoStream,
    table: PacketTable,
    first: VideoFrame,
    is_still: bool,
    given_rate: Fraction | None,
) -> FrameIndex:
    tick = stream.time_base or Fraction(1, 25)
    declared_rates = given_rate, stream.guessed_rate, stream.average_rate, stream.codec_context.framerate
    interlaced = bool(first.interlaced_frame)
    nominal_s = float(1 / (given_rate or timing.frame_rate(None, declared_rates, interlaced)))
    timed = _with_indexed_times(stream, table)
    show_s, decode_s, clock_jumps = _packet_times(
        container, timed or table, tick, nominal_s, bool(given_rate)
    )
    clock_s, order_is_known = _frame_times(path, stream, show_s, decode_s, interlaced)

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
    origin_s = _playback_start_s(container, float(clock_s[shown[0]]))
    if opening_is_lost := gaps.opening_is_lost(container, table, origin_s, float(np.ptp(clock_s[shown]))):
        origin_s = 0.0
    times_s = clock_s[shown] - origin_s

    rate = given_rate or timing.frame_rate(timing.typical_interval_s(times_s), declared_rates, interlaced)
    lasting_s = timing.seconds(table.duration, tick) * (given_rate is None)
    # A last frame may be held (GIFs, screen recordings); otherwise its stored length is often rounded.
    last_s = float(lasting_s[shown[-1]]) if lasting_s[shown[-1]] * rate > 1.5 else float(1 / rate)
    duration_s = 1.0 if is_still else round(float(times_s[-1]) + last_s, 6)
    holes = gaps.holes(times_s, duration_s, float(1 / rate), float(lasting_s.max()))
    missing = list(_with_damage(holes, table, shown, times_s, duration_s))
    if opening_is_lost and not (missing and missing[0].start_s == 0):
        missing.insert(0, Gap(0.0, float(times_s[0]), gaps.DAMAGED))
    if timed is None:
        lost_s = float(clock_s[gaps.after_skipped_bytes(table)[0]] - origin_s)
        missing.append(Gap(lost_s, duration_s, "damaged, with no index to time the rest"))
    if not is_still and (end := gaps.shortfall(path, container, stream, origin_s, duration_s)):
        missing.append(end)

    orientation, aperture = Orientation.of(first), _aperture(container, stream, first)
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
        _tag(container, "timecode"),
        gaps=tuple(missing),
        notes=tuple(_other_streams(container, stream)),
        reading=" ".join(name for name, applies in reading.items() if applies),
        created_s=_created_s(container),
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


def _with_damage(
    holes: Iterator[tuple[int, Gap]], table: PacketTable, shown: Ints, times_s: Floats, duration_s: float
) -> Iterator[Gap]:
    """Where bytes were lost, the frames up to the next keyframe lean on pictures that are gone."""
    resumed = gaps.after_skipped_bytes(table)
    keys = np.append(np.flatnonzero(table.is_keyframe[shown]), len(shown))
    for frame, gap in holes:
        if 0 < frame < len(shown) and (np.abs(resumed - shown[frame]) <= timing.MAX_REORDER).any():
            key = keys[np.searchsorted(keys, frame)]
            gap = Gap(gap.start_s, float(times_s[key]) if key < len(shown) else duration_s, gaps.DAMAGED)
        yield gap


def _packet_times(
    container: InputContainer, table: PacketTable, tick: Fraction, nominal_s: float, is_untimed: bool
) -> tuple[Floats, Floats, bool]:
    """When each packet is shown (NaN if unknown) and decoded, and whether the clock had to be mended."""
    show_s = timing.seconds(table.pts, tick)
    decode_s = timing.fill_gaps(timing.seconds(table.dts, tick), nominal_s)
    clock_jumps, flags = False, av.format.Flags(container.format.flags)
    if av.format.Flags.ts_discont in flags:
        offsets_s = timing.clock_offsets(decode_s, nominal_s)
        show_s, decode_s, clock_jumps = show_s + offsets_s, decode_s + offsets_s, bool(offsets_s.any())
    even_s = np.arange(len(table), dtype=np.float64) * nominal_s
    if is_untimed or av.format.Flags.no_timestamps in flags:
        show_s, decode_s = np.full(len(table), np.nan), even_s
    elif container.format.name == "mpeg" and np.ptp(decode_s - even_s) < 0.5:
        # A program stream stamps only some frames, and FFmpeg's guesses for the rest can be a few frames off.
        show_s, decode_s = np.full(len(table), np.nan), np.fmax(show_s[0], decode_s[0]) + even_s
    return show_s, decode_s, clock_jumps


def _frame_times(
    path: str, stream: VideoStream, show_s: Floats, decode_s: Floats, interlaced: bool
) -> tuple[Floats, bool]:
    """Each packet's time on the file's clock, and whether that is the time of its own frame."""
    missing = np.isnan(show_s)
    if not stream.codec_context.has_b_frames:
        return np.where(missing, decode_s, show_s), True
    second_fields = interlaced and missing.mean() <= 0.5
    if stream.container.format.name in _NO_DISPLAY_TIMES or (missing.any() and not second_fields):
        return decode_s, False
    # Times copied from a container that lost the order only rise, or are guesses if B-frames were packed.
    is_reordered = (np.diff(show_s[~missing]) < 0).any()
    if is_reordered and stream.codec_context.name != "mpeg4":
        return show_s, True
    if (np.diff(show_s[trial_decoding.showing_order(path)]) < 0).any():
        return np.sort(show_s) if is_reordered else show_s, False
    return show_s, True


def _playback_start_s(container: InputContainer, first_frame_s: float) -> float:
    starts = (
        float(s.start_time * s.time_base)
        for s in container.streams.audio
        if s.start_time is not None and s.time_base
    )
    sound_s = min(starts, default=first_frame_s)
    return sound_s if first_frame_s - sound_s > _SOUND_LEAD_S else first_frame_s


def _aperture(container: InputContainer, stream: VideoStream, first: VideoFrame) -> Box:
    left, right, top, bottom = declared_margins(container, stream)
    if left + right >= first.width or top + bottom >= first.height:
        return WHOLE
    return left / first.width, top / first.height, 1 - right / first.width, 1 - bottom / first.height


def _other_streams(container: InputContainer, chosen: VideoStream) -> Iterator[str]:
    for stream in picture_streams(container):
        if stream is not chosen and stream.frames != 1:
            yield (
                f"only its stream {chosen.index} is read, not the video in stream {stream.index};"
                f" `ffmpeg -i FILE -map 0:{stream.index} -c copy NEW.mkv` makes that a file to search"
            )


def _tag(container: InputContainer, wanted: str) -> str | None:
    tags = chain(*(stream.metadata.items() for stream in container.streams), container.metadata.items())
    return next((value for name, value in tags if name.lower() == wanted), None)


def _created_s(container: InputContainer) -> float | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromisoformat(_tag(container, "creation_time") or "").timestamp()
    return None
