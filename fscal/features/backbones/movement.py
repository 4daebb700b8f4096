"""Maps of how a picture moves from one frame to the next. They need no weights."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones.flow import gradients, optical_flow, warp

DIRECTIONS = 8
ORIENTATIONS = DIRECTIONS // 2
PICTURE = (96, 128)
_NOISE_LEVELS = 3  # a pixel changes this much from sensor and codec alone
_BATCH = 32  # the maps of this many frames stay in the CPU's cache


class Movement(NamedTuple):
    """For each of F pairs of frames. The maps have a quarter of the frames' height and width."""

    flow: Tensor  # [F, DIRECTIONS, h, w], less the camera's
    outlines: Tensor  # [F, ORIENTATIONS, h, w], the edges that move
    edges: Tensor  # [F, ORIENTATIONS, h, w], moving or not
    change: Tensor  # [F, 2], logarithms of what the flow does not explain, and of the change in colour


def movement_of(colour: Tensor) -> Movement:
    """From float RGB levels [F + 1, 3, H, W]."""
    batches = [colour[start : start + _BATCH + 1] for start in range(0, len(colour) - 1, _BATCH)]
    return Movement(*map(torch.cat, zip(*map(_movement_of, batches), strict=True)))


def _movement_of(colour: Tensor) -> Movement:
    grey = (colour.permute(0, 2, 3, 1) @ colour.new_tensor([0.299, 0.587, 0.114]))[:, None]
    small = _shrunk(grey, 2)
    flow = optical_flow(small)

    difference = grey.diff(dim=0).abs_().sub_(_NOISE_LEVELS).relu_()
    changed = difference / (difference + 10)
    subject_flow = _shrunk(flow, 2)
    subject_flow = subject_flow - subject_flow.flatten(2).median(2).values[..., None, None]  # the camera's
    directions = _project(_saturate(subject_flow, 0.5), DIRECTIONS).relu_()
    # Estimated flow spreads into blank areas, where nothing can be seen to move.
    directions *= (3 * _shrunk(changed, 4)).clamp_(max=1)

    edges = _project(_saturate(gradients(grey[1:]), 10), ORIENTATIONS).square_()
    unexplained = (small[:-1] - warp(small[1:], flow)).abs_().mean((1, 2, 3))
    recoloured = functional.avg_pool2d(colour, 16).diff(dim=0).abs_().mean((1, 2, 3))
    change = torch.stack([unexplained, recoloured], 1).log1p_()
    return Movement(directions, _shrunk(edges * changed, 4), _shrunk(edges, 4), change)


def _shrunk(maps: Tensor, factor: int) -> Tensor:
    """`avg_pool2d`, which is several times slower on a CPU."""
    rows = maps.unflatten(2, (-1, factor)).sum(3)
    return rows.unflatten(3, (-1, factor)) @ rows.new_full([factor], factor**-2)


def centred(maps: Tensor, outlines: Tensor, frames: int) -> Tensor:
    """Centre each map on what moves in the `frames` around it, so that an action is the same anywhere."""
    activity = functional.avg_pool1d(outlines.sum(1).flatten(1).T, frames + 1, 1, frames // 2).T
    places = functional.affine_grid(torch.eye(2, 3, device=maps.device)[None], [1, *maps.shape[1:]], False)
    centres = functional.normalize(activity, p=1) @ places.view(-1, 2)
    return functional.grid_sample(maps, places + centres[:, None, None], align_corners=False)


def cells(maps: Tensor, grid: tuple[int, int]) -> Tensor:
    """[F, C, h, w] -> [F, C * cells]. They have soft edges, so that a small shift makes a small change."""
    return functional.interpolate(maps, grid, mode="bilinear", antialias=True).flatten(1).sqrt_()


def _saturate(vectors: Tensor, knee: float) -> Tensor:
    """Squash lengths into [0, 1), so that direction counts for more than speed or contrast."""
    return vectors / (vectors[:, :1].hypot(vectors[:, 1:]) + knee)


def _project(vectors: Tensor, count: int) -> Tensor:
    """[F, 2, H, W] -> the components [F, count, H, W] along the first `count` directions."""
    angles = torch.arange(count, device=vectors.device) * (2 * math.pi / DIRECTIONS)
    return (torch.stack([angles.cos(), angles.sin()], 1) @ vectors.flatten(2)).unflatten(2, vectors.shape[2:])
