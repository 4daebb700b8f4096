"""Movement features, which need no weights: which way things move, their outlines, and picture change."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones.base import Backbone
from fscal.features.backbones.flow import gradients, optical_flow, warp

TICKS_PER_SECOND = 6
GRID = (4, 5)
DIRECTIONS = 8
ORIENTATIONS = DIRECTIONS // 2
FLOW_CHANNELS = DIRECTIONS * math.prod(GRID)
OUTLINE_CHANNELS = ORIENTATIONS * math.prod(GRID)
CHANGE_CHANNELS = 2
TICK_CHANNELS = FLOW_CHANNELS + OUTLINE_CHANNELS + CHANGE_CHANNELS
_PICTURE = (96, 128)
_NOISE_LEVELS = 3  # a pixel changes this much from sensor and codec alone
_BATCH = 32  # the maps of this many frames stay in the CPU's cache


class Motion(Backbone):
    """A step holds its ticks side by side. Tick i describes the change across time i / TICKS_PER_SECOND."""

    name = "motion"
    frame_size = _PICTURE
    lead_frames = 1

    def __init__(self, device: torch.device, step_s: float = 0.5) -> None:
        self.device, self.step_s = device, step_s
        self.frames_per_step = round(step_s * TICKS_PER_SECOND)
        self.channels = self.frames_per_step * TICK_CHANNELS
        self.definition = f"motion 3 {step_s}"

    def encode(self, frames: Tensor) -> Tensor:
        frames = frames.to(self.device)
        batches = [frames[start : start + _BATCH + 1] for start in range(0, len(frames) - 1, _BATCH)]
        maps, change = (torch.cat(parts) for parts in zip(*map(_describe, batches), strict=True))
        # Soft-edged cells, so that a small shift makes a small change.
        cells = functional.interpolate(_follow(maps), GRID, mode="bilinear", antialias=True)
        return torch.cat([cells.flatten(1).sqrt_(), change], 1).view(-1, self.channels)


def _describe(frames: Tensor) -> tuple[Tensor, Tensor]:
    """For each pair of neighbours in uint8 RGB [F + 1, H, W, 3]: maps of flow by direction and of moving
    edges by orientation [F, DIRECTIONS + ORIENTATIONS, h, w], and picture change [F, CHANGE_CHANNELS]."""
    colour = functional.interpolate(frames.permute(0, 3, 1, 2).float(), _PICTURE, mode="bilinear")
    grey = (colour.permute(0, 2, 3, 1) @ colour.new_tensor([0.299, 0.587, 0.114]))[:, None]
    small = functional.avg_pool2d(grey, 2)
    flow = optical_flow(small)

    difference = grey.diff(dim=0).abs_().sub_(_NOISE_LEVELS).relu_()
    changed = difference / (difference + 10)
    subject_flow = functional.avg_pool2d(flow, 2)
    subject_flow = subject_flow - subject_flow.flatten(2).median(2).values[..., None, None]  # the camera's
    directions = _project(_saturate(subject_flow, 0.5), DIRECTIONS).relu_()
    # Estimated flow spreads into blank areas, where nothing can be seen to move.
    directions *= (3 * functional.avg_pool2d(changed, 4)).clamp_(max=1)

    edges = _project(_saturate(gradients(grey[1:]), 10), ORIENTATIONS).square_()
    outlines = functional.avg_pool2d(edges.mul_(changed), 4)

    unexplained = (small[:-1] - warp(small[1:], flow)).abs_().mean((1, 2, 3))
    recoloured = functional.avg_pool2d(colour, 16).diff(dim=0).abs_().mean((1, 2, 3))
    return torch.cat([directions, outlines], 1), torch.stack([unexplained, recoloured], 1).log1p_()


def _follow(maps: Tensor) -> Tensor:
    """Centre each map on what moves in that second, so that an action is the same wherever it happens."""
    activity = maps[:, DIRECTIONS:].sum(1).flatten(1)
    activity = functional.avg_pool1d(activity.T, TICKS_PER_SECOND + 1, 1, TICKS_PER_SECOND // 2).T
    places = functional.affine_grid(torch.eye(2, 3, device=maps.device)[None], [1, *maps.shape[1:]], False)
    centres = functional.normalize(activity, p=1) @ places.view(-1, 2)
    return functional.grid_sample(maps, places + centres[:, None, None], align_corners=False)


def _saturate(vectors: Tensor, knee: float) -> Tensor:
    """Squash lengths into [0, 1), so that direction counts for more than speed or contrast."""
    return vectors / (vectors[:, :1].hypot(vectors[:, 1:]) + knee)


def _project(vectors: Tensor, count: int) -> Tensor:
    """[F, 2, H, W] -> the components [F, count, H, W] along the first `count` directions."""
    angles = torch.arange(count, device=vectors.device) * (2 * math.pi / DIRECTIONS)
    return (torch.stack([angles.cos(), angles.sin()], 1) @ vectors.flatten(2)).unflatten(2, vectors.shape[2:])


def mirror(movement: Tensor) -> Tensor:
    """The flow and outline channels [T, C] that the left-right mirrored video would give."""
    flow, outlines = movement.unflatten(1, (-1, *GRID)).flip(3).split([DIRECTIONS, ORIENTATIONS], 1)
    reflected = ORIENTATIONS - torch.arange(DIRECTIONS, device=movement.device)  # angle a becomes pi - a
    parts = flow[:, reflected % DIRECTIONS], outlines[:, reflected[:ORIENTATIONS] % ORIENTATIONS]
    return torch.cat(parts, 1).flatten(1)
