"""When each packet's frame is shown, where containers store that wrongly or not at all."""

from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from fscal.video import gaps, timing, trial_decoding
from fscal.video.timing import Floats, PacketTable

_SOUND_LEAD_S = 0.1  # sound that starts less than this early is the audio encoder's warm-up
_CHUNK_HEADER = 8  # an AVI's index points at a chunk, and a packet starts this far into it
_NO_DISPLAY_TIMES = {"avi", "asf"}  # containers that store only the decoding order


def with_indexed_times(stream: VideoStream, table: PacketTable) -> PacketTable | None:
    """An AVI's frames are only counted, so those after a lost stretch come too early. Its index knows."""
    if stream.container.format.name != "avi" or not len(gaps.after_skipped_bytes(table)):
        return table
    ticks_at = {entry.pos + _CHUNK_HEADER: entry.timestamp for entry in stream.index_entries}
    if len(ticks_at) <= len(table):  # FFmpeg has only made an index of what it read
        return table if len(table) >= stream.frames - 1 or table.dts[-1] >= stream.frames - 2 else None
    ticks = np.array([ticks_at.get(position, timing.MISSING) for position in table.position.tolist()])
    return replace(table, pts=ticks, dts=ticks)


def packet_times(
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


def frame_times(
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


def playback_start_s(container: InputContainer, first_frame_s: float) -> float:
    starts = (
        float(s.start_time * s.time_base)
        for s in container.streams.audio
        if s.start_time is not None and s.time_base
    )
    sound_s = min(starts, default=first_frame_s)
    return sound_s if first_frame_s - sound_s > _SOUND_LEAD_S else first_frame_s
