"""Recognizing video in which the action repeats without a pause, as in a set of exercises."""

import torch
from torch import Tensor

from fscal.features.backbones import motion
from fscal.matching.question import Question
from fscal.matching.streams import Streams
from fscal.matching.templates import whitening

_PERIODIC = 0.13, 0.28  # the autocorrelation from which movement may repeat, and surely does
_LIKE_THE_ACTION = 0.35, 0.65  # from the mean around the examples, at 0, to their own, at 1


def repetition(video: Streams, question: Question) -> float:
    """From 0 to 1: the movement comes round at about the examples' length, and on average it is theirs."""
    if not question.marked:
        return 0
    seen = video.movement(question.settings)
    centred = seen - seen.mean(0)
    periodic = _ramp(_periodicity(centred, question.length), *_PERIODIC)
    if not periodic:
        return 0
    moves = [example.around.movement(question.settings) for example in question.marked]
    parts = [each.tensor_split([e.start, e.end]) for each, e in zip(moves, question.marked, strict=True)]
    own = torch.stack([own.mean(0) for _, own, _ in parts]).mean(0)
    around = torch.stack([torch.cat([before, after]).mean(0) for before, _, after in parts]).mean(0)
    spread = torch.cat([each - each.mean(0) for each in moves])
    gaps = torch.stack([own, seen.mean(0)]) - around
    action, mean = (gaps + motion.mirror(gaps)) @ whitening(centred, spread, question.settings.shrinkage)
    return periodic * _ramp(float(action @ mean / (action @ action + 1e-8)), *_LIKE_THE_ACTION)


def _periodicity(centred: Tensor, length: float) -> float:
    """How far the autocorrelation rises again after falling, at lags from half to twice `length`."""
    ticks = len(centred)
    power = torch.fft.rfft(centred, 2 * ticks, 0).abs().square().sum(1)
    sums = torch.fft.irfft(power)[: min(round(2 * length), ticks // 2) + 1]
    correlation = sums / (sums[0] + 1e-8)
    rise = correlation - correlation.cummin(0).values.clamp(min=0)
    return float(rise[min(round(length / 2), len(rise) - 1) :].max())


def _ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0), 1)
