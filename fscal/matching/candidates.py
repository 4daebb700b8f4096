"""The segments that might be an instance."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from fscal.matching import settings
from fscal.matching.footage import Footage


def candidates(query: Footage, length: float, curves: Iterable[Tensor]) -> Tensor:
    """[N, 2] in steps: windows near the examples' length, whole shots, and long runs of high curves [T]."""
    segments = [*_windows(query, length), *_shots(query), *(_runs(curve, length) for curve in curves)]
    return torch.cat(segments).clamp(max=query.end)


def _windows(query: Footage, length: float) -> Iterable[Tensor]:
    grid = 0.5 if length < settings.STEPS / 2 else 1.0  # a brief action is placed more finely than a tick
    count = max(round(query.end / grid), 1)
    sizes = length / grid * torch.logspace(-1, 1, settings.SIZES, settings.STRETCH)
    for size in sizes.round().clamp(min=2).clamp(max=count).long().unique().tolist():
        starts = torch.arange(0, count - size + 1, max(1, size // 6), device=query.cuts.device)
        yield torch.stack([starts, starts + size], 1) * grid


def _shots(query: Footage) -> Iterable[Tensor]:
    bounds = query.shot_bounds
    for count in range(1, min(settings.SHOTS + 1, len(bounds))):
        yield torch.stack([bounds[:-count], bounds[count:]], 1)


def _runs(curve: Tensor, length: float) -> Tensor:
    """Above each of several levels. A state may last any time, however short its examples are."""
    reach = int(length / 2)
    curve = functional.avg_pool1d(curve[None], 2 * reach + 1, 1, reach, count_include_pad=False)[0]
    levels = curve.min().lerp(curve.max(), torch.arange(1, 6, device=curve.device) / 6)
    runs = functional.pad(curve > levels[:, None], (1, 1)).diff().nonzero()[:, 1].view(-1, 2).float()
    return runs[runs.diff()[:, 0] > 2 * length]
