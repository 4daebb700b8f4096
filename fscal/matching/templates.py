"""Putting a query and its examples on one footing, and describing windows of either."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from fscal.matching.streams import Example, bin_means, unit

_SMOOTHING_TICKS = 5
_ENOUGH_SURROUNDINGS = 48  # ticks, from which a video's own mean is trusted
_EDGE_BINS, _EDGE_BIN_TICKS = 8, 5
_LOOK_DIRECTIONS = 48


def trust_in_mean(spare_ticks: float) -> float:
    """How well a video's mean stands for its scene, given how much it shows besides the action."""
    return min(max(spare_ticks / _ENOUGH_SURROUNDINGS, 0), 1)


def centred(videos: Sequence[Tensor], trusts: Sequence[float]) -> list[Tensor]:
    """Each video less its own mean, which holds what the camera and place add.

    Video that shows little besides the action would lose the action too, so it borrows the others' mean.
    """
    means, trust = torch.stack([values.mean(0) for values in videos]), videos[0].new_tensor(trusts)[:, None]
    borrowed = (means * (trust + 1e-3)).sum(0) / (trust + 1e-3).sum()
    centres = torch.lerp(borrowed, means, trust)
    return [values - centre for values, centre in zip(videos, centres, strict=True)]


def whitening(query: Tensor, examples: Tensor, shrinkage: float) -> Tensor:
    """A map that plays down what varies all the time, in the query and around the examples alike."""
    covariance = query.T @ query / len(query) + examples.T @ examples / len(examples)
    identity = torch.eye(len(covariance), device=covariance.device)
    shrunk = covariance + (shrinkage * covariance.diagonal().mean() + 1e-8) * identity
    return torch.linalg.solve_triangular(torch.linalg.cholesky(shrunk), identity, upper=False).T


def main_directions(query: Tensor, examples: Sequence[Tensor]) -> Tensor:
    """A map onto the few directions in which look varies, with the strongest played down."""
    each = max(_LOOK_DIRECTIONS // len(examples), 2)
    samples = torch.cat([_evenly(query, _LOOK_DIRECTIONS), *(_evenly(values, each) for values in examples)])
    _, spreads, directions = (part[:_LOOK_DIRECTIONS] for part in torch.linalg.svd(samples, False))
    return directions.T * (spreads.square() + 3 * spreads.square().mean() + 1e-4).rsqrt()


def _evenly(values: Tensor, count: int) -> Tensor:
    return values[((torch.arange(count) + 0.5) * len(values) / count).long()]


def around_ticks(values: Tensor, start: int, end: int) -> Tensor:
    """[T + 1, C]: the mean from `start` to `end` ticks after each boundary, with 0 outside the video."""
    reach = max(abs(start), abs(end))
    ticks = torch.arange(len(values) + 1, device=values.device)[:, None] + reach
    return bin_means(functional.pad(values, (0, 0, reach, reach)), ticks + ticks.new_tensor([start, end]))


def smoothed(values: Tensor) -> Tensor:
    return unit(around_ticks(values, -(_SMOOTHING_TICKS // 2), _SMOOTHING_TICKS // 2 + 1)[:-1])


def insides(around: Sequence[Tensor], examples: Sequence[Example], bins: int) -> Tensor:
    spans = around[0].new_tensor([[(example.start, example.end)] for example in examples])
    return torch.cat([bin_means(values, span, bins) for values, span in zip(around, spans, strict=True)])


def edges(values: Tensor, ticks: Tensor) -> Tensor:
    """[N, C * _EDGE_BINS]: what leads up to each tick and what follows. The span is fixed, however long the
    action lasts, because a slow instance mostly differs from a quick one in its middle."""
    reach = _EDGE_BINS * _EDGE_BIN_TICKS // 2
    padded = functional.pad(values, (0, 0, reach, reach))
    return bin_means(padded, torch.stack([ticks, ticks + 2 * reach], 1), _EDGE_BINS)


def edge_templates(values: Tensor, example: Example) -> Tensor:
    """[2, C * _EDGE_BINS] for the example's start and end. Video beyond a cut says nothing about it."""
    position = torch.linspace(-1, 1, _EDGE_BINS, device=values.device)
    outside = torch.stack([position < 0, position > 0])
    weights = (-position.square()).exp() * ~(outside & (example.end_cuts > 0.5)[:, None])
    return edges(values, values.new_tensor([example.start, example.end])) * weights.repeat(1, values.shape[1])
