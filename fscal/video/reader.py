"""The frames shown at given times, from whichever decoder suits the file and the device."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from fscal.errors import InputError
from fscal.timeline.spans import Span, united
from fscal.video.footage import decode_frames, frame_index
from fscal.video.frames import Frames
from fscal.video.index import FrameIndex
from fscal.video.notices import notice
from fscal.video.records import Crop, VideoInfo
from fscal.video.scaler import Scaler
from fscal.video.timing import Floats, Ints

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

_CHUNK_BYTES = 2**21


def decoder_name(device: "torch.device") -> str:
    """The decoder that `read_frames` tries first."""
    chosen = os.environ.get("FSCAL_DECODER", "").lower()
    if chosen not in ("", "dali", "pyav"):
        raise InputError(f"FSCAL_DECODER={chosen}: expected dali or pyav")
    return chosen or ("dali" if device.type == "cuda" and _has_dali() else "pyav")


@cache
def _has_dali() -> bool:
    found = bool(find_spec("nvidia") and find_spec("nvidia.dali"))
    if not found:
        log.info("decoding on the CPU, since the dali extra is not installed")
    return found


def read_frames(
    info: VideoInfo,
    times_s: "Sequence[float] | Floats | torch.Tensor",
    size: tuple[int, int],
    crop: Crop | None = None,
    device: "torch.device | str" = "cpu",
    on_lost: Callable[[Ints], None] = lambda positions: None,
) -> Iterator["torch.Tensor"]:
    """The picture on screen at each ascending time, as uint8 RGB chunks [F, height, width, 3].

    Before a chunk comes, `on_lost` gets the positions in `times_s` at which damage has left no true picture.
    """
    import torch  # probing and writing do without it

    times = np.asarray(times_s, np.float64)
    if np.isnan(times).any() or (times[1:] < times[:-1]).any():
        raise ValueError("times_s must ascend")
    index = frame_index(info.path, float(info.frame_rate))
    frames, rows = np.unique(index.frames_at(times), return_inverse=True)
    done, length, lost = 0, max(1, _CHUNK_BYTES // (3 * size[0] * size[1])), set[int]()
    for chunk in _distinct(
        info.path, index, frames, index.scaler(size, crop), torch.device(device), length, lost
    ):
        low, high = np.searchsorted(rows, [done, done + len(chunk)])
        if lost:
            notice(info.path, "damage", f"damaged near {index.times_s[min(lost)]:.1f} s; reading on")
            on_lost(low + np.flatnonzero(np.isin(frames[rows[low:high]], list(lost))))
            lost.clear()
        if high - low == len(chunk):
            yield chunk
        else:
            yield from (chunk[part] for part in torch.from_numpy(rows[low:high] - done).split(length))
        done += len(chunk)


def lost_in(info: VideoInfo, start_s: float, end_s: float, every_s: float) -> list[Span]:
    """Where damage has left no true pictures in a range. It costs decoding one `every_s`."""
    edges_s, lost = np.append(np.arange(start_s, end_s, every_s), end_s), list[int]()
    deque(read_frames(info, edges_s[:-1] + np.diff(edges_s) / 2, (16, 16), on_lost=lost.extend), 0)
    return united((float(edges_s[at]), float(edges_s[at + 1])) for at in lost)


def _distinct(
    path: str,
    index: Frames,
    frames: Ints,
    scaler: Scaler,
    device: "torch.device",
    length: int,
    lost: set[int],
) -> Iterator["torch.Tensor"]:
    """Each frame once: from DALI for as long as it is right, then from PyAV."""
    import torch

    if (
        len(frames)
        and isinstance(index, FrameIndex)
        and not index.info.is_still
        and decoder_name(device) == "dali"
    ):
        from fscal.video import dali

        try:
            for chunk in dali.decode_pictures(path, index, frames, scaler, device):
                frames = frames[len(chunk) :]
                yield chunk
        except dali.UnsuitableError as reason:
            notice(path, "decoder", f"decoding with PyAV: {reason}", logging.INFO)
    if len(frames):
        pictures = map(scaler, decode_frames(path, index, frames, lost))
        while batch := list(islice(pictures, length)):
            yield torch.from_numpy(np.ascontiguousarray(np.stack(batch))).to(device)
