"""The stretches of a file that have no frames, as far as its clock and its header tell."""

import struct
from collections.abc import Iterator
from pathlib import Path
from uuid import UUID

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from fscal.video.container import open_container
from fscal.video.records import Gap
from fscal.video.timing import MAX_REORDER, Floats, Ints, PacketTable

NO_FRAMES, CUT_SHORT, DAMAGED = "no frames", "cut short", "damaged"

_MIN_HOLE_S, _MIN_HOLE_FRAMES = 1.0, 5  # less is jitter, or a few dropped frames
_MAX_HOLD_S = 10.0  # a frame that the file itself holds for longer is a pause in recording
_MIN_SHORTFALL_S = 0.5  # headers round
_BLANK_TAIL_BYTES = 2**16
_BROADCAST_PACKET_BYTES = 188, 192, 204
_GIF_END = b"\0;"
_ASF_HEADER_BYTES = 2**20
_ASF_FILE_PROPERTIES = UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_ASF_FIELDS = struct.Struct("<24xQ16xQ8xQI")


def holes(times_s: Floats, end_s: float, interval_s: float, stated_s: float = 0) -> Iterator[tuple[int, Gap]]:
    """Each with the frame that follows it. `stated_s` is the longest that the file says a frame lasts."""
    longest_s = max(_MIN_HOLE_S, _MIN_HOLE_FRAMES * interval_s, min(stated_s + interval_s, _MAX_HOLD_S))
    if times_s[0] > max(longest_s, _MAX_HOLD_S):
        yield 0, Gap(0.0, float(times_s[0]), NO_FRAMES)
    edges_s = np.append(times_s, end_s)
    for frame in np.flatnonzero(np.diff(edges_s) > longest_s).tolist():
        yield frame + 1, Gap(float(edges_s[frame] + interval_s), float(edges_s[frame + 1]), NO_FRAMES)


def after_skipped_bytes(table: PacketTable) -> Ints:
    """The packets before which the demuxer passed over far more than sound and headers take."""
    skipped = np.diff(table.position) - table.size[:-1]
    if not len(skipped) or table.position.min() < 0:
        return np.empty(0, np.int64)
    usual = np.quantile(skipped, 0.98, method="lower")
    return np.flatnonzero(skipped > 8 * max(usual, 64) + 4 * np.median(table.size)) + 1


def opening_is_lost(container: InputContainer, table: PacketTable, origin_s: float, length_s: float) -> bool:
    """Whether a late start has the bytes before it that footage from time zero would have taken."""
    if container.format.name not in ("matroska,webm", "flv") or origin_s < _MIN_HOLE_S or not length_s:
        return False
    return bool(table.position[0] > 0.5 * origin_s * np.ptp(table.position) / length_s)


def shortfall(
    path: str, container: InputContainer, stream: VideoStream, origin_s: float, duration_s: float
) -> Gap | None:
    """The end that a copy or a recording did not reach."""
    if container.format.name == "asf" and (whole_s := _cut_asf_s(path)):
        return Gap(duration_s, whole_s, CUT_SHORT) if whole_s - duration_s >= _MIN_SHORTFALL_S else None
    if container.format.name == "gif" and _GIF_END not in _tail(path, 256):  # FFmpeg counts what is there
        return Gap(duration_s, None, CUT_SHORT)
    declared_s = _declared_s(container, stream, origin_s)
    if declared_s is None:
        return Gap(duration_s, None, CUT_SHORT) if _ends_abruptly(path, container) else None
    least_s = max(_MIN_SHORTFALL_S, 1.5 / float(stream.guessed_rate or 25))
    if declared_s - duration_s < least_s:
        return None
    is_shared = not stream.duration and len(container.streams) > 1  # then another stream may be that long
    if is_shared and declared_s - (_last_packet_end_s(path) - origin_s) < least_s:
        return None
    return Gap(duration_s, declared_s, CUT_SHORT)


def _declared_s(container: InputContainer, stream: VideoStream, origin_s: float) -> float | None:
    flags = av.format.Flags(container.format.flags)
    if av.format.Flags.ts_discont in flags or av.format.Flags.no_timestamps in flags or not stream.time_base:
        return None  # such a stream declares no length; FFmpeg only estimates one
    if container.format.name == "avi" and stream.frames:
        return float(stream.frames * stream.time_base)  # FFmpeg shrinks an AVI's duration to what is there
    if stream.duration and container.format.name != "asf":  # whose streams all get the file's length
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base - origin_s if container.duration else None


def _cut_asf_s(path: str) -> float | None:
    """The length in the header of a file that is smaller than that says. FFmpeg then ignores it."""
    with Path(path).open("rb") as file:
        _, _, properties = file.read(_ASF_HEADER_BYTES).partition(_ASF_FILE_PROPERTIES)
    if len(properties) < _ASF_FIELDS.size:
        return None
    size, play_100ns, preroll_ms, flags = _ASF_FIELDS.unpack_from(properties)
    is_cut = not flags & 1 and Path(path).stat().st_size < size  # a broadcast's fields mean nothing
    return play_100ns / 1e7 - preroll_ms / 1e3 if is_cut else None


def _tail(path: str, count: int) -> bytes:
    with Path(path).open("rb") as file:
        file.seek(max(0, Path(path).stat().st_size - count))
        return file.read()


def _last_packet_end_s(path: str) -> float:
    end_s = 0.0
    with open_container(path) as container:
        try:
            for packet in container.demux():
                if packet.pts is not None and packet.time_base:
                    end_s = max(end_s, float((packet.pts + (packet.duration or 0)) * packet.time_base))
        except (av.FFmpegError, IndexError):
            pass
    return end_s


def _ends_abruptly(path: str, container: InputContainer) -> bool:
    """Inside a broadcast packet, or in the zeros of a copy that reserved its room and was then stopped."""
    size = Path(path).stat().st_size
    if container.format.name == "mpegts" and all(size % each for each in _BROADCAST_PACKET_BYTES):
        return True
    return not any(_tail(path, _BLANK_TAIL_BYTES))


def with_damage(
    holes: Iterator[tuple[int, Gap]], table: PacketTable, shown: Ints, times_s: Floats, duration_s: float
) -> Iterator[Gap]:
    """Where bytes were lost, the frames up to the next keyframe lean on pictures that are gone."""
    resumed = after_skipped_bytes(table)
    keys = np.append(np.flatnonzero(table.is_keyframe[shown]), len(shown))
    for frame, gap in holes:
        if 0 < frame < len(shown) and (np.abs(resumed - shown[frame]) <= MAX_REORDER).any():
            key = keys[np.searchsorted(keys, frame)]
            gap = Gap(gap.start_s, float(times_s[key]) if key < len(shown) else duration_s, DAMAGED)
        yield gap
