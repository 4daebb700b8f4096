"""The operators that the network calls, on torchvision's and torch's. A segment is a box of height one."""

from contextlib import AbstractContextManager
from unittest import mock

import torch
import torchvision.ops
from torch import Tensor
from torch.nn import functional

from fscal import ops


def _boxes(segments: Tensor) -> Tensor:
    start, end = segments.unbind(1)
    return torch.stack((start, torch.zeros_like(start), end, torch.ones_like(start)), dim=1)


def segment_iou(a: Tensor, b: Tensor) -> Tensor:
    return torchvision.ops.box_iou(_boxes(a), _boxes(b))


def nms(
    segments: Tensor, scores: Tensor, threshold: float, max_output: int | None = None, *, padded: bool = False
) -> Tensor:
    kept = torchvision.ops.nms(_boxes(segments), scores, threshold)[:max_output]
    return functional.pad(kept, (0, (max_output or len(scores)) - len(kept)), value=-1) if padded else kept


def roi_pool(features: Tensor, rois: Tensor, bins: int) -> Tensor:
    """For RoIs of whole steps, as the network's are. torchvision includes the end."""
    batch, start, end = rois.unbind(1)
    corners = torch.stack((batch, start, torch.zeros_like(start), end - 1, torch.zeros_like(start)), dim=1)
    return torchvision.ops.roi_pool(features[:, :, None], corners, (1, bins)).squeeze(2)


def matching_similarity(proposals: Tensor, supports: Tensor, distance_scale: float) -> Tensor:
    cosines = functional.normalize(proposals, dim=1) @ functional.normalize(supports, dim=1).T
    return cosines * torch.sigmoid(-distance_scale * torch.cdist(proposals, supports))


def on_torchvision() -> AbstractContextManager[object]:
    """Inside it, every model runs on these."""
    return mock.patch.multiple(
        ops, segment_iou=segment_iou, nms=nms, roi_pool=roi_pool, matching_similarity=matching_similarity
    )
