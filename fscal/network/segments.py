"""Arithmetic on half-open segments [..., 2]: a length is `end - start`, with no "+ 1" anywhere."""

import math

import torch
from torch import Tensor

_MAX_LOG_SCALE = math.log(1000)


def lengths(segments: Tensor) -> Tensor:
    return segments[..., 1] - segments[..., 0]


def _centres_and_lengths(segments: Tensor) -> tuple[Tensor, Tensor]:
    starts, ends = segments.unbind(-1)
    return starts.lerp(ends, 0.5), ends - starts


def around(centres: Tensor, length: Tensor) -> Tensor:
    return torch.stack((centres.sub(length, alpha=0.5), centres.add(length, alpha=0.5)), dim=-1)


def encode(targets: Tensor, references: Tensor) -> Tensor:
    """The offsets that take each reference to its target: a shift in lengths, and a log scale."""
    (centre, length), (wanted_centre, wanted_length) = map(_centres_and_lengths, (references, targets))
    return torch.stack(((wanted_centre - centre) / length, (wanted_length / length).log()), dim=-1)


def decode(offsets: Tensor, references: Tensor) -> Tensor:
    (centre, length), (shift, log_scale) = _centres_and_lengths(references), offsets.unbind(-1)
    return around(centre.addcmul(shift, length), length * log_scale.clamp(max=_MAX_LOG_SCALE).exp())
