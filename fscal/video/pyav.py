"""Decoding on the CPU, of as few packets as the wanted frames allow."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame

from fscal.video.index import FrameIndex, StoredPicture
from fscal.video.seeking import PacketReader, Run, keyframes, plan_runs
from fscal.video.timing import Ints

_MAX_REPEAT_S = 0.25  # some packets give no picture, and only say that the last one stays
_MAX_THREADS = 8
_PIXELS_IN_FLIGHT = 2**26  # each thread holds frames of its own


def decode_frames(path: str, index: FrameIndex, frames: Ints, lost: set[int]) -> Iterator[VideoFrame]:
    """Each of the strictly ascending `frames`. Like a player, it holds the last picture over damage.

    A frame that is held, patched or built on a missing one is in `lost` by the time that it comes.
    """
    with closing(PacketReader(path, index)) as reader:
        decoder, times_s = _Decoder(index, reader, frames), index.times_s
        held, held_s, done = index.first, -np.inf, -1
        for run in plan_runs(index, frames):
            wanted = iter(run.frames.tolist())
            due = next(wanted, None)
            for number, frame in chain(decoder.covering(run, done), [(len(times_s), None)]):
                while due is not None and due <= number:
                    is_own = due == number and frame is not None
                    if decoder.is_damaged(due) or not (is_own or times_s[due] - held_s <= _MAX_REPEAT_S):
                        lost.add(due)
                    yield frame if frame and (is_own or held_s < 0) else held
                    due = next(wanted, None)
                if frame:
                    held, held_s = frame, times_s[min(number, len(times_s) - 1)]
            done = run.stop


class _Decoder:
    def __init__(self, index: FrameIndex, reader: PacketReader, frames: Ints):
        self._index, self._reader = index, reader
        self._keyframes = keyframes(index)
        self._frame_of = np.full(len(index.packets), -1)
        self._frame_of[index.frame_packets] = np.arange(len(index.frame_packets))
        self._is_wanted = np.zeros(len(index.packets), bool)
        self._is_wanted[index.frame_packets[frames]] = True
        self._is_damaged = np.zeros(len(index.packets), bool)

    def is_damaged(self, frame: int) -> bool:
        return bool(self._is_damaged[self._index.frame_packets[frame]])

    def _note_damage(self, packet: int, start: int, spreads: bool = True) -> None:
        """After a picture that is gone whole, the decoder makes up the others until the next keyframe.

        Frames that are shown before the run's own keyframe are expected to fail.
        """
        times_s, later = self._index.packet_times_s, np.searchsorted(self._keyframes, packet, side="right")
        if self._frame_of[packet] >= 0 and not times_s[packet] < times_s[start]:
            stop = self._keyframes[later] if later < len(self._keyframes) else len(times_s)
            self._is_damaged[packet : stop if spreads else packet + 1] = True

    def covering(self, run: Run, done: int) -> Iterator[tuple[int, VideoFrame]]:
        """The run's numbered frames. Some keyframes give no picture at once; then it starts earlier."""
        key, step = int(np.searchsorted(self._keyframes, run.start)), 1
        while True:
            start = int(self._keyframes[key])
            numbered = self._numbered(start, run.stop)
            first = next(numbered, None)
            if (first and first[0] <= run.frames[0]) or start == 0 or start + 1 < done:
                return chain([first] if first else [], numbered)
            key, step = max(key - step, 0), 2 * step

    def _numbered(self, start: int, stop: int) -> Iterator[tuple[int, VideoFrame]]:
        """Frames with their numbers, in the order shown."""
        frames = self._decoded(start, stop)
        tagged = ((f.pts, f) for f in frames if f.pts is not None and 0 <= f.pts < len(self._frame_of))
        if self._index.order_is_known:
            numbered = ((int(self._frame_of[packet]), frame) for packet, frame in tagged)
        else:
            numbered = self._counted(tagged, from_beginning=start == 0)
        for number, frame in numbered:
            if number >= 0:
                yield number, frame

    def _counted(
        self, tagged: Iterator[tuple[int, VideoFrame]], from_beginning: bool
    ) -> Generator[tuple[int, VideoFrame], None, None]:
        """Count from keyframes, but not from the first after a seek: frames shown before it are lost."""
        number, keys_seen, since_key = -1, 2 if from_beginning else 0, list[int]()
        for packet, frame in tagged:
            number += 1
            if frame.key_frame and self._index.packets.is_keyframe[packet] and self._frame_of[packet] >= 0:
                # Every earlier packet is shown before a keyframe, and so are the later ones already out.
                number = int(self._frame_of[packet]) + sum(other > packet for other in since_key)
                keys_seen, since_key = keys_seen + 1, []
            since_key.append(packet)
            if keys_seen >= 2:
                yield number, frame

    def _decoded(self, start: int, stop: int) -> Iterator[VideoFrame]:
        """Frames whose `pts` is the number of their packet."""
        numbered = self._reader.read(start, stop)
        codec = self._reader.stream.codec_context
        if codec.is_open:
            codec.flush_buffers()
        else:
            codec.thread_type = "AUTO"
            codec.thread_count = _thread_count(self._index.stored)
        skips = self._index.order_is_known and _can_skip(codec, self._index.stored)
        for number, packet in numbered:
            if skips:
                codec.skip_frame = "DEFAULT" if self._is_wanted[number] else "NONREF"
            packet.pts = packet.dts = number
            yield from self._decode(codec, packet, start, number)
        yield from self._decode(codec, None, start, stop)

    def _decode(
        self, codec: VideoCodecContext, packet: "av.Packet[Any] | None", start: int, number: int
    ) -> list[VideoFrame]:
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            # With a thread for each frame, an error comes that many packets late.
            self._note_damage(min(max(number - codec.delay, start), number - (packet is None)), start)
            return []
        for frame in frames:
            if frame.pts is None or not 0 <= frame.pts < len(self._frame_of):
                continue
            if frame.is_corrupt:
                self._note_damage(frame.pts, start, spreads=False)
            elif frame.key_frame and self._is_damaged[frame.pts]:  # one that the container does not list
                self._is_damaged[frame.pts :] = False
        return frames


def _thread_count(stored: StoredPicture) -> int:
    import torch  # importing this package does without it

    pixels = stored.width * stored.height
    return max(1, min(torch.get_num_threads(), _MAX_THREADS, _PIXELS_IN_FLIGHT // pixels, pixels // 100_000))


def _can_skip(codec: VideoCodecContext, stored: StoredPicture) -> bool:
    """Whether no frame depends on those that FFmpeg takes for non-reference frames."""
    if stored.interlaced:
        return False
    if codec.name == "hevc":
        # A higher temporal layer may refer to them. Byte 21 of the hvcC record counts the layers.
        record = codec.extradata or b""
        return len(record) > 21 and record[0] == 1 and (record[21] >> 3) & 7 == 1
    return codec.name in ("h264", "mpeg2video")
