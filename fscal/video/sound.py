"""The sound of cut clips, kept in step with their pictures."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import cast

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.resampler import AudioResampler
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from fscal.errors import InputError
from fscal.video.container import open_container, packets
from fscal.video.frames import Frames
from fscal.video.index import FrameIndex
from fscal.video.state import file_state
from fscal.video.timing import is_clock_jump

Samples = NDArray[np.float32]  # [2, N]

_RATE = 48_000
_LEAD_IN_S = 1  # decoders need a few packets to settle
_MAX_DRIFT = _RATE // 50  # timestamps nearer than this to the running count are rounding, not a gap


def _sound_stream(container: InputContainer) -> AudioStream | None:
    """The one that a player plays."""
    streams = (stream for stream in container.streams.audio if stream.codec_context is not None)
    return max(streams, key=lambda stream: bool(stream.disposition & Disposition.default), default=None)


def has_sound(path: str) -> bool:
    file_state(path)  # raises if it has gone
    with suppress(InputError), open_container(path) as container:  # FFmpeg opens no stack or frame folder
        return _sound_stream(container) is not None
    return False


class SoundReader:
    """Stereo samples from `start_s` on; silence wherever the file has none."""

    def __init__(self, index: Frames, start_s: float):
        self._pieces = _pieces(index, start_s)
        self._piece: tuple[int, Samples] | None = (0, np.zeros((2, 0), np.float32))
        self._position = 0

    def close(self) -> None:
        self._pieces.close()

    def read(self, count: int) -> Samples:
        samples = np.zeros((2, count), np.float32)
        start, end = self._position, self._position + count
        while self._piece and self._piece[0] < end:
            offset, piece = self._piece
            low, high = max(start, offset), min(end, offset + piece.shape[1])
            if low < high:
                samples[:, low - start : high - start] = piece[:, low - offset : high - offset]
            if offset + piece.shape[1] > end:
                break
            self._piece = next(self._pieces, None)
        self._position = end
        return samples


def _pieces(index: Frames, start_s: float) -> Generator[tuple[int, Samples], None, None]:
    if isinstance(index, FrameIndex):
        with open_container(index.info.path) as container:
            yield from _decode(
                container, index.origin_s + start_s, start_s > _LEAD_IN_S and not index.clock_jumps
            )


def _decode(container: InputContainer, clock_s: float, seek: bool) -> Iterator[tuple[int, Samples]]:
    """Pieces of sound, each with the number of its first sample counted from `clock_s`."""
    stream = _sound_stream(container)
    if stream is None:
        return
    if seek:
        with suppress(av.FFmpegError):
            container.seek(int((clock_s - _LEAD_IN_S) * av.time_base))
    layout, offset = None, None
    for packet in packets(container, stream):
        with suppress(av.FFmpegError):
            for frame in stream.codec_context.decode(packet):
                if layout != (layout := (frame.format.name, frame.layout.name, frame.sample_rate)):
                    resampler = AudioResampler("fltp", "stereo", _RATE)
                stamped = None if frame.time is None else round((frame.time - clock_s) * _RATE)
                if offset is not None and stamped is not None and is_clock_jump((stamped - offset) / _RATE):
                    clock_s += (stamped - offset) / _RATE
                elif offset is None or (stamped is not None and abs(stamped - offset) > _MAX_DRIFT):
                    offset = stamped or 0
                for resampled in resampler.resample(frame):
                    yield offset, cast(Samples, resampled.to_ndarray())
                    offset += resampled.samples


class SoundTrack:
    def __init__(self, container: OutputContainer):
        self._container = container
        self._stream = container.add_stream("aac", _RATE, layout="stereo")
        self._written = 0

    def copy_until(self, source: SoundReader, time_s: Fraction) -> None:
        samples = source.read(round(time_s * _RATE) - self._written)
        frame = AudioFrame.from_ndarray(np.nan_to_num(samples).clip(-1, 1), "fltp", "stereo")
        frame.sample_rate, frame.pts, frame.time_base = _RATE, self._written, Fraction(1, _RATE)
        self._container.mux(self._stream.encode(frame))
        self._written += frame.samples

    def finish(self) -> None:
        self._container.mux(self._stream.encode(None))
