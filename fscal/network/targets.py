"""Which anchors and RoIs an iteration learns from, and what it wants of them.

No shape here depends on a tensor's values, so the host never waits for a GPU.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from fscal import ops
from fscal.network import segments
from fscal.network.base import Targets
from fscal.network.config import LossConfig

ANCHOR_NEGATIVE, ANCHOR_POSITIVE, FOREGROUND = 0.3, 0.7, 0.5


@dataclass(frozen=True)
class Sample:
    index: Tensor  # [N]
    positive: Tensor  # [N] bool
    offsets: Tensor  # [N, 2], to the target that each overlaps most
    counted: Tensor | None = None  # [N] bool, false for rows that only fill the sample up


def _clear_of(ignored: Tensor, candidates: Tensor, mask: Tensor) -> Tensor:
    return mask & (ops.segment_iou(candidates, ignored).amax(1) < ANCHOR_NEGATIVE) if len(ignored) else mask


def label_anchors(anchors: Tensor, targets: Targets, length: float, limit: int) -> tuple[Tensor, ...]:
    """Positive and negative masks, and each anchor's best target. Padding lies in [length, limit)."""
    starts, ends = anchors.unbind(1)
    usable = (starts >= 0) & (ends <= limit) & (starts + ends < 2 * length)
    overlaps = ops.segment_iou(targets.segments, anchors) * usable  # [M, anchors]
    best, nearest = overlaps.max(0)
    # Each target makes its closest anchors positive, however little they overlap it.
    enough = overlaps.amax(1, keepdim=True).clamp_(torch.finfo(overlaps.dtype).tiny, ANCHOR_POSITIVE)
    positive = (overlaps - enough).amax(0) >= 0
    negative = _clear_of(targets.ignored, anchors, usable & ~positive & (best < ANCHOR_NEGATIVE))
    return positive, negative, nearest


def _lowest(keys: Tensor, count: int) -> tuple[Tensor, Tensor]:
    return keys.topk(min(count, len(keys)), largest=False)


def sample_anchors(anchors: Tensor, targets: Targets, length: float, limit: int, count: int) -> Sample:
    """Up to half are positive. Random keys decide, and the chosen positives' go below all others."""
    positive, negative, nearest = label_anchors(anchors, targets, length, limit)
    keys = torch.rand(len(anchors), device=anchors.device)
    chosen_keys, chosen = _lowest(keys.where(positive, torch.inf), count // 2)
    keys = keys.where(negative, torch.inf).scatter_reduce_(0, chosen, chosen_keys - 1, "amin")
    keys, index = _lowest(keys, count)
    offsets = segments.encode(targets.segments[nearest[index]], anchors[index])
    return Sample(index, keys < 0, offsets, keys < 1)


def sample_rois(rois: Tensor, usable: Tensor, targets: Targets, config: LossConfig) -> Sample:
    """Foreground without replacement, filled up with background, or else foreground, with replacement.

    Actions of other classes are background here. So is everything in a negative episode.
    """
    best, nearest = (ops.segment_iou(targets.segments, rois) * targets.sought[:, None]).max(0)
    foreground = usable & (best >= FOREGROUND)
    background = _clear_of(targets.ignored, rois, usable & ~foreground & (best >= config.background_from))
    keys, uniform = (torch.rand(count, device=rois.device) for count in (len(rois), config.rois))
    has_background = background.any()
    totals = background.where(has_background, foreground).cumsum(0)
    index = torch.searchsorted(totals[:-1], (uniform * totals[-1]).long(), right=True)
    quota = round(config.rois * config.foreground_share)
    chosen_keys, chosen = _lowest(keys.where(foreground & has_background, torch.inf), quota)
    index[: len(chosen)] = chosen.where(chosen_keys < 1, index[: len(chosen)])
    positive = foreground[index] & (not targets.negative)
    return Sample(index, positive, segments.encode(targets.segments[nearest[index]], rois[index]))
