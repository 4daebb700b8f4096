"""A stretch of video as the matcher sees it, and pooling over segments of it."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fscal import ops
from fscal.features.backbones import two_view
from fscal.features.backbones.actor import cut_probability
from fscal.features.backbones.movement import DIRECTIONS
from fscal.features.backbones.two_view import TICKS_PER_SECOND
from fscal.matching import settings
from fscal.matching.weights import shipped_weights

LOOKS = ("scene", "look")
MOVEMENTS = ("motion", "gesture")
STREAMS = (*LOOKS, *MOVEMENTS, "pose")


@dataclass(frozen=True)
class Footage:
    """A step is the mean of `stride` ticks. The last may be short."""

    streams: dict[str, Tensor]  # [steps, C]
    cuts: Tensor  # [ticks], the probability that a tick begins a shot
    stride: int

    def __len__(self) -> int:
        return -(-len(self.cuts) // self.stride)

    @property
    def end(self) -> float:
        return len(self.cuts) / self.stride

    @property
    def shot_bounds(self) -> Tensor:
        """In steps, with both ends."""
        return functional.pad(self.cuts[1:] > 0.5, (1, 1), value=True).nonzero()[:, 0] / self.stride

    @property
    def shots(self) -> Tensor:
        """The number of each step's shot."""
        middles = torch.arange(len(self), device=self.cuts.device) * self.stride + self.stride // 2
        return (self.cuts > 0.5).cumsum(0)[middles.clamp(max=len(self.cuts) - 1)]


def footage_of(features: Tensor, ticks: range, stride: int) -> Footage:
    """From the backbone's features [seconds, C]."""
    first = ticks.start // TICKS_PER_SECOND
    streams = two_view.unpack(features[first : -(-ticks.stop // TICKS_PER_SECOND)])
    cuts = cut_probability(streams["change"][:, 0].float())
    own = slice(ticks.start - first * TICKS_PER_SECOND, ticks.stop - first * TICKS_PER_SECOND)
    starts, pooled = torch.arange(0, len(ticks), stride, device=cuts.device), {}
    for name in STREAMS:
        rows, values = _rows(cuts, name)[own], streams[name].float()
        if name in LOOKS:
            values = unit(values - shipped_weights("look_centre")["centre"].to(values.device))
        pooled[name] = functional.embedding_bag(rows, values, starts)
        if name in MOVEMENTS:
            pooled[name].unflatten(1, (-1, *two_view.STREAMS[name].grid))[:, DIRECTIONS:] *= settings.OUTLINES
    # The whole picture is not cut to the actor's size, so the exact cell must matter less.
    cells = pooled["motion"].unflatten(1, (-1, *two_view.STREAMS["motion"].grid))
    cells.lerp_(functional.avg_pool2d(cells, 3, 1, 1), settings.BLUR)
    return Footage(pooled, cuts[own], stride)


def _rows(cuts: Tensor, name: str) -> Tensor:
    """For each tick, the stream's nearest vector that lies in the tick's own shot."""
    ticks, is_cut = torch.arange(len(cuts), device=cuts.device), cuts > 0.5
    if name in MOVEMENTS:  # flow across a cut is noise, and a video's first tick has none
        return (ticks + (is_cut | (ticks == 0))).clamp(max=len(cuts) - 1)
    every, shots = TICKS_PER_SECOND // two_view.STREAMS[name].rate, is_cut.cumsum(0)
    choices = (ticks[:, None] // every + ticks.new_tensor([0, -1, 1])).clamp(0, len(cuts) // every - 1)
    taken = choices * every + every // 2
    distance = (taken - ticks[:, None]).abs() + len(cuts) * (shots[taken] != shots[:, None])
    return choices.gather(1, distance.argmin(1, keepdim=True))[:, 0]


def unit(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors, dim=-1)


def cosines(rows: Tensor, others: Tensor) -> Tensor:
    """[N, C], [M, C] -> [N, M]. Without its distance term, the matching similarity is half the cosine."""
    return 2 * ops.matching_similarity(rows, others, 0.0)


def bin_means(values: Tensor, segments: Tensor, bins: int = 1) -> Tensor:
    """The means [N, bins, C] of values [T, C] over equal parts of segments [N, 2]."""
    return ops.roi_align(values.T[None], functional.pad(segments, (1, 0)), bins).mT


def around(values: Tensor, times: Tensor, reach: float, bins: int = 1) -> Tensor:
    """`bin_means` from `reach` before each time to `reach` after it."""
    return bin_means(values, torch.stack([times - reach, times + reach], 1), bins)


def less_means(values: Tensor, groups: Tensor) -> Tensor:
    """Values [T, C] less the mean of each run of equal `groups`."""
    _, runs, lengths = groups.unique_consecutive(return_inverse=True, return_counts=True)
    return values - torch.segment_reduce(values, "mean", lengths=lengths)[runs]
