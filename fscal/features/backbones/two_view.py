"""The default method's features: how the whole picture, and a close view of the actor, look and move."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones import xclip
from fscal.features.backbones.actor import actor_boxes, cut_probability
from fscal.features.backbones.base import Backbone
from fscal.features.backbones.movement import DIRECTIONS, ORIENTATIONS, PICTURE, cells, centred, movement_of
from fscal.features.presets import Preset

TICKS_PER_SECOND = 12
_BOXES_PER_SECOND = 2
_TICKS_PER_BOX = TICKS_PER_SECOND // _BOXES_PER_SECOND
_CLOSE_UP = (96, 96)
# The height and width at which the image encoder sees the whole picture, and the actor.
SIZES: dict[Preset, tuple[tuple[int, int], tuple[int, int]]] = {
    "fast": ((128, 160), (96, 96)),
    "balanced": ((160, 224), (128, 128)),
    "accurate": ((224, 224), (160, 160)),
}


@dataclass(frozen=True)
class Stream:
    """`rate` vectors a second. Each is a stack of maps on `grid`: in a mirror, map i becomes `twins[i]`."""

    rate: int
    grid: tuple[int, int]
    twins: tuple[int, ...]

    @property
    def channels(self) -> int:
        return len(self.twins) * math.prod(self.grid)


# A mirror turns angle a into pi - a.
_EDGES = tuple(-angle % ORIENTATIONS for angle in range(ORIENTATIONS))
_MOVES = (*((ORIENTATIONS - a) % DIRECTIONS for a in range(DIRECTIONS)), *(DIRECTIONS + a for a in _EDGES))
_LOOK = (1, 1), tuple(range(xclip.CHANNELS))
STREAMS = {
    "scene": Stream(1, *_LOOK),
    "look": Stream(_BOXES_PER_SECOND, *_LOOK),
    "motion": Stream(TICKS_PER_SECOND, (4, 5), (*_MOVES, len(_MOVES))),  # the last map is the place
    "gesture": Stream(TICKS_PER_SECOND, (6, 6), _MOVES),
    "pose": Stream(TICKS_PER_SECOND, (6, 6), _EDGES),
    "change": Stream(TICKS_PER_SECOND, (1, 1), (0,)),
}


class TwoView(Backbone):
    """A step is one second of each of `STREAMS`. Tick i describes the change across time i / 12."""

    frame_size = (288, 384)  # an actor who fills a ninth of it still has the pixels of a close view
    step_s, frames_per_step, lead_frames = 1.0, TICKS_PER_SECOND, 1
    channels = sum(stream.rate * stream.channels for stream in STREAMS.values())

    def __init__(self, preset: Preset, device: torch.device) -> None:
        self.name, self.device = f"two-view {preset}", device
        self._scene_size, self._actor_size = SIZES[preset]
        self._encoder = xclip.XClip(device)
        self.definition = f"two-view 1 xclip {xclip.REVISION} {self._scene_size} {self._actor_size}"

    @property
    def key(self) -> str:
        return f"{self.definition} {self._encoder.dtype}"

    def encode(self, frames: Tensor) -> Tensor:
        frames = frames.to(self.device).permute(0, 3, 1, 2)
        whole = movement_of(_steadied(_resized(frames, PICTURE)))
        change = whole.change.mean(1)
        boxes = actor_boxes(whole.flow, cut_probability(change), _TICKS_PER_BOX, self.frame_size)
        # Each box also crops the frame before its own, or the box's movement would pass for the actor's.
        runs = frames.unfold(0, _TICKS_PER_BOX + 1, _TICKS_PER_BOX).movedim(4, 1)
        crops = [run[:, :, rows, columns] for run, (rows, columns) in zip(runs, boxes, strict=True)]
        close = movement_of(_steadied(torch.cat([_resized(crop, _CLOSE_UP) for crop in crops])))
        within_runs = torch.arange(len(close.flow), device=self.device) % runs.shape[1] < _TICKS_PER_BOX

        grids, middle = {name: stream.grid for name, stream in STREAMS.items()}, 1 + _TICKS_PER_BOX // 2
        motion = centred(torch.cat([whole.flow, whole.outlines], 1), whole.outlines, TICKS_PER_SECOND // 2)
        scenes = _resized(frames[1 + TICKS_PER_SECOND // 2 :: TICKS_PER_SECOND], self._scene_size)
        actors = torch.cat([_resized(crop[middle, None], self._actor_size) for crop in crops])
        streams = {
            "scene": self._encoder(scenes.permute(0, 2, 3, 1)),
            "look": self._encoder(actors.permute(0, 2, 3, 1)),
            "motion": cells(torch.cat([motion, whole.outlines.mean(1, keepdim=True)], 1), grids["motion"]),
            "gesture": cells(torch.cat([close.flow, close.outlines], 1), grids["gesture"])[within_runs],
            "pose": cells(close.edges, grids["pose"])[within_runs],
            "change": change,
        }
        return torch.cat([streams[name].reshape(len(scenes), -1) for name in STREAMS], 1)


def unpack(steps: Tensor) -> dict[str, Tensor]:
    """Features [seconds, channels] -> each stream's vectors [seconds * rate, its channels]."""
    parts = steps.split([stream.rate * stream.channels for stream in STREAMS.values()], 1)
    return {name: part.reshape(-1, STREAMS[name].channels) for name, part in zip(STREAMS, parts, strict=True)}


def mirrored(values: Tensor, name: str) -> Tensor:
    """The vectors [..., channels] of a stream that the left-right mirrored video would give."""
    stream = STREAMS[name]
    return values.unflatten(-1, (-1, *stream.grid))[..., stream.twins, :, :].flip(-1).flatten(-3)


def _resized(frames: Tensor, size: tuple[int, int]) -> Tensor:
    """Of uint8 [F, 3, H, W]. Only a CPU resizes bytes, and it does so many times faster than floats."""
    frames = frames.contiguous(memory_format=torch.channels_last) if frames.is_cpu else frames.float()
    return functional.interpolate(frames, size, mode="bilinear", antialias=True)


def _steadied(frames: Tensor) -> Tensor:
    """Less each frame's brightness, or a flickering lamp would pass for movement."""
    levels = frames.float()
    return levels - levels.mean((1, 2, 3), keepdim=True)
