"""Decoding and resizing with NVIDIA DALI. Nothing leaves here before PyAV has vouched for a sample of it."""

from collections.abc import Generator
from typing import Any

import av
import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from fscal.video.footage import decode_frames
from fscal.video.index import FrameIndex, StoredPicture
from fscal.video.pieces import Piece, pieces
from fscal.video.scaler import BT709_MATRIX, Scaler, pixel_box
from fscal.video.seeking import packet_ranges
from fscal.video.timing import Ints
from fscal.video.tonemap import HDR_TRANSFERS

MAX_MEAN_ERROR = 5.0  # levels of 255

# On a GPU, DALI gives out every picture that is decoded, and VP9 and AV1 hold some that are never shown.
_CODECS = {"cpu": {"vp9"}, "cuda": {"h264", "hevc"}}
_DECODED_BYTES = 2**29  # DALI holds all of a piece's frames at full size before it resizes them
_FIRST_CHECKED = 8
_CLEARLY_NEARER = 0.8  # the ratio of two errors that noise does not explain
_BT601_MATRICES = (2, 5, 6)  # in FFmpeg's AVColorSpace: untagged, BT.470 BG, SMPTE 170M


class UnsuitableError(Exception):
    """DALI cannot read this file, or the rest of it, correctly."""


def decode_pictures(
    path: str, index: FrameIndex, frames: Ints, scaler: Scaler, device: torch.device
) -> Generator[Tensor, None, None]:
    """What `scaler` makes of each of the strictly ascending `frames`, in chunks [F, H, W, 3] on `device`."""
    if reason := _objection(index, device):
        raise UnsuitableError(reason)
    max_frames = max(1, _DECODED_BYTES // (3 * index.stored.width * index.stored.height))
    try:
        pipeline = _pipeline(index, scaler, device)
        for number, piece in enumerate(pieces(path, index, frames, max_frames)):
            _require_same_layout(path, index, piece)
            (output,) = pipeline.run(
                encoded=[np.frombuffer(piece.content, np.uint8).copy()],
                positions=[piece.positions.astype(np.int32)],
            )
            pictures = _upright(from_dlpack(output[0]), scaler)
            yield _checked(path, index, piece, pictures, scaler, _FIRST_CHECKED if number == 0 else 1)
    except (ImportError, OSError, RuntimeError, ValueError, IndexError, av.FFmpegError) as error:
        raise UnsuitableError(f"DALI failed: {' '.join(str(error).split())[:300]}") from error


def _objection(index: FrameIndex, device: torch.device) -> str | None:
    stored, codec = index.stored, index.info.codec
    intervals = np.diff(index.times_s) * float(index.info.frame_rate)
    hidden_s = index.packet_times_s[index.packets.is_hidden]
    objections = {
        f"DALI is not used for {codec} on {device.type}": codec not in _CODECS.get(device.type, ()),
        f"its pixels are {stored.pixel_format}": stored.pixel_format not in ("yuv420p", "yuvj420p"),
        "it is HDR or has wide colours": stored.transfer in HDR_TRANSFERS
        or stored.matrix not in (BT709_MATRIX, *_BT601_MATRICES),
        "it has an odd width or height": stored.width % 2 or stored.height % 2,
        "it is interlaced": stored.interlaced,
        "its frame rate varies": (np.abs(intervals - 1) > 0.5).any(),
        "its container does not record the order of frames": not index.order_is_known,
        "it is spliced": ((index.times_s[0] <= hidden_s) & (hidden_s <= index.times_s[-1])).any(),
        "it has no true keyframes": index.refreshes_gradually,
        "its codec's settings change": index.packets.settings,
        "it is damaged": index.info.gaps or not index.packets.is_keyframe[0],
    }
    return next((reason for reason, holds in objections.items() if holds), None)


def _require_same_layout(path: str, index: FrameIndex, piece: Piece) -> None:
    """DALI reads every frame at the header's size, without an error. A keyframe may start another."""
    starts, stops = packet_ranges(index, piece.frames)
    keys = starts[0] + np.flatnonzero(index.packets.is_keyframe[starts[0] : stops[-1]])
    times_s = index.packet_times_s[keys]
    ends_a_second = np.diff(np.floor(times_s), append=np.inf) > 0  # or intra-only video is all decoded here
    frames = np.unique(index.frames_at(np.concatenate([times_s[:1], times_s[ends_a_second]])))
    lost: set[int] = set()
    for number, frame in zip(frames, decode_frames(path, index, frames, lost), strict=True):
        if lost:  # DALI does not tell which frames it has made up
            raise UnsuitableError(f"it is damaged near {index.times_s[number]:.2f} s")
        if StoredPicture.of(frame) != index.stored:
            raise UnsuitableError(f"its size or pixel format has changed by {index.times_s[number]:.2f} s")


def _pipeline(index: FrameIndex, scaler: Scaler, device: torch.device) -> Any:
    from nvidia.dali import Pipeline, fn, types

    on_gpu = device.type == "cuda"
    gpu = torch.cuda.current_device() if on_gpu and device.index is None else device.index
    box = pixel_box(scaler.stored_box, index.stored.width, index.stored.height)
    pipeline = Pipeline(1, 2, gpu if on_gpu else None, prefetch_queue_depth=1, exec_dynamic=True)
    with pipeline:
        decoded = fn.decoders.video(
            fn.external_source(name="encoded", dtype=types.UINT8, ndim=1),
            frames=fn.external_source(name="positions", dtype=types.INT32, ndim=1),
            pad_mode="none",  # or a frame past the end comes back black
            device="mixed" if on_gpu else "cpu",
            affine=False,
        )
        resized = fn.resize(
            decoded,
            size=scaler.stored_size,
            roi_start=(box.top, box.left),
            roi_end=(box.top + box.height, box.left + box.width),
            interp_type=types.INTERP_LINEAR,
            antialias=True,
        )
        pipeline.set_outputs(resized)
    return pipeline


def _upright(pictures: Tensor, scaler: Scaler) -> Tensor:
    """A copy, since DALI owns the original."""
    turn = scaler.orientation
    mirrored = [axis for axis, flag in ((1, turn.mirrored_y), (2, turn.mirrored_x)) if flag]
    return (pictures.transpose(1, 2) if turn.transposed else pictures).flip(mirrored).contiguous()


def _checked(
    path: str, index: FrameIndex, piece: Piece, pictures: Tensor, scaler: Scaler, first_count: int
) -> Tensor:
    """Hold the piece's first frames, and the first after its last keyframe, against PyAV's."""
    if pictures.shape != (len(piece.frames), *scaler.size, 3) or pictures.dtype != torch.uint8:
        raise UnsuitableError(f"DALI returned {pictures.dtype} of shape {list(pictures.shape)}")
    starts, _ = packet_ranges(index, piece.frames)
    rows = np.union1d(np.arange(min(first_count, len(starts))), [np.searchsorted(starts, starts[-1])])
    if index.stored.matrix == BT709_MATRIX:
        rows = np.union1d(rows, _most_clipped(pictures)).astype(int)
    # The frames on either side too: in slow movement a wrong frame is still close to the right one.
    nearby = (piece.frames[rows, None] + np.array([0, -1, 1])).clip(0, len(index.times_s) - 1)
    numbers, places = np.unique(nearby, return_inverse=True)
    decoded = np.stack([scaler(frame) for frame in decode_frames(path, index, numbers)])
    references = torch.from_numpy(decoded[places.reshape(nearby.shape)]).float()  # [rows, 3, H, W, 3]

    def errors(candidate: Tensor) -> Tensor:
        return (candidate[rows.tolist()].cpu().float()[:, None] - references).abs().mean((2, 3, 4))

    if index.stored.matrix == BT709_MATRIX:
        # DALI converts with the BT.601 matrix whatever the stream says; later versions may not.
        corrected = _as_bt709(pictures)
        if errors(pictures)[:, 0].sum() >= _CLEARLY_NEARER * errors(corrected)[:, 0].sum():
            pictures = corrected
    for row, (own, before, after) in zip(rows, errors(pictures).tolist(), strict=True):
        if own > MAX_MEAN_ERROR or min(before, after) < _CLEARLY_NEARER * own:
            time_s = index.times_s[piece.frames[row]]
            raise UnsuitableError(f"DALI's picture at {time_s:.2f} s is not PyAV's ({own:.1f} levels apart)")
    return pictures


def _most_clipped(pictures: Tensor) -> list[int]:
    """The frame with the most vivid colours at the end of their range, which no matrix can bring back."""
    low, high = pictures.aminmax(dim=3)
    shares = (((low == 0) | (high == 255)) & (high - low > 64)).flatten(1).float().mean(1)
    return [int(shares.argmax())] if shares.max() > 0.05 else []


def _to_ycbcr(red: float, blue: float) -> Tensor:
    luma, (r, _, b) = torch.tensor([red, 1 - red - blue, blue]), torch.eye(3)
    return torch.stack([luma, (b - luma) / (2 - 2 * blue), (r - luma) / (2 - 2 * red)])


def _as_bt709(pictures: Tensor) -> Tensor:
    matrix = torch.linalg.solve(_to_ycbcr(0.2126, 0.0722), _to_ycbcr(0.299, 0.114)).to(pictures.device)
    return torch.cat([(part.float() @ matrix.T).round().clamp(0, 255).byte() for part in pictures.split(64)])
