"""The default method: features, candidate segments, cues, their combination, and NMS."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from fscal import ops
from fscal.matching import settings
from fscal.matching.combination import Combination, shipped_combination
from fscal.matching.cues import Cues, measure
from fscal.matching.footage import footage_of
from fscal.matching.support import Example, Prototypes, Support


def support_of(
    read: Callable[[int], Example], examples: Sequence[int], counter_examples: Sequence[int], length: float
) -> tuple[Support, list[int]]:
    """The support, and the positions of the examples that it leaves out as unlike the rest."""
    support = Support(Prototypes(read, examples, length), None, length)
    groups = _odd_groups(support)
    odd = [position for position, group in support.examples.groups.items() if group in groups]
    if odd:
        support = Support(
            Prototypes(read, [each for each in examples if each not in odd], length), None, length
        )
    if counter_examples:
        support = replace(support, counter_examples=Prototypes(read, counter_examples, length))
    return support, odd


def _odd_groups(support: Support) -> list[int]:
    """Each example is scored as a candidate by the others. It takes three to outvote one."""
    if len(support.examples.examples) < 4:
        return []
    cues = measure(support.examples.examples[0].footage, support)
    held_out = replace(cues, values=cues.held_out, rivalry=torch.zeros_like(cues.held_out[:, 0]))
    odds = log_odds(held_out, shipped_combination(cues.values.device))
    # The less the usual example is found, the less a low one proves.
    return (odds < 2 * odds.median().clamp(max=0) - settings.ODD).nonzero()[:, 0].tolist()


def log_odds(cues: Cues, combination: Combination, kept: Tensor | None = None) -> Tensor:
    return combination(
        cues.values[None].float(), cues.rivalry[None], cues.summary[None], cues.situation[None], kept
    )[0]


class Hits(NamedTuple):
    segments: Tensor  # [N, 2], best first
    facts: Tensor  # [N, 2], the log odds and the probability, from which a score is calibrated
    share: Tensor  # [N], the chance that no better hit in the same place is the right one


def hits_of(cues: Cues, odds: Tensor, most: int) -> Hits:
    kept = ops.nms(cues.segments, odds, settings.NMS_OVERLAP, most)
    votes = (2 * odds).clamp(-60, 60).exp()
    segments = ops.vote_boundaries(cues.segments[kept], cues.segments, votes, settings.VOTE_OVERLAP)
    lengths = segments.diff()
    distances, nearest = (segments[..., None] - cues.shot_bounds).abs().min(2)
    segments = cues.shot_bounds[nearest].where(distances < settings.SNAP * lengths, segments)
    # NMS lets a short hit and a long one around it both through, and only one of them can be right.
    (starts, ends), lengths, chances = segments.unbind(1), segments.diff(), odds[kept].sigmoid()
    shared = (ends.minimum(ends[:, None]) - starts.maximum(starts[:, None])) / lengths.minimum(lengths.T)
    nested = (2 * shared - 1).relu().triu(1)
    return Hits(segments, torch.stack([odds[kept], chances], 1), 1 - (nested * chances[:, None]).amax(0))


def search(features: Tensor, ticks: range, support: Support) -> tuple[Tensor, Tensor]:
    """Search the `ticks` of features [seconds, C]: segments [N, 2] in ticks and probabilities, best first."""
    combination, found = shipped_combination(features.device), []
    margin = math.ceil(settings.STRETCH * max(support.length, settings.STEPS)) * support.stride
    for piece, core in _pieces(ticks, settings.PIECE_STEPS * support.stride, margin):
        query = footage_of(features, piece, support.stride)
        cues = measure(query, support)
        hits = hits_of(cues, log_odds(cues, combination), 4 + int(2 * query.end / support.length))
        segments = (hits.segments.double() * support.stride + piece.start).clamp(max=piece.stop)
        scores = combination.calibration(hits.facts)[:, 0].sigmoid() * hits.share
        # A segment belongs to the core that holds its middle; a cropped one, to any core that it enters.
        starts, ends = segments.unbind(1)
        cropped = torch.stack([starts <= piece.start + margin / 2, ends >= piece.stop - margin / 2], 1)
        owned = cropped.any(1) | (((starts + ends) / 2 >= core.start) & ((starts + ends) / 2 < core.stop))
        owned &= (ends > core.start) & (starts < core.stop)
        found.append((segments[owned], scores[owned], cropped[owned]))
    segments, scores = _join(found)
    kept = ops.nms(segments, scores.double(), settings.NMS_OVERLAP)
    return segments[kept], scores[kept]


def _pieces(ticks: range, size: int, margin: int) -> Iterator[tuple[range, range]]:
    """Equal cores that tile `ticks`, each inside a piece that reaches `margin` further."""
    count = max(1, round(len(ticks) / size))
    for index in range(count):
        start, stop = index * len(ticks) // count, (index + 1) * len(ticks) // count
        yield ticks[max(start - margin, 0) : stop + margin], ticks[start:stop]


def _join(found: list[tuple[Tensor, Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Unite what was cropped at the end of one piece with its continuation in the next."""
    for (segments, scores, cropped), (later, later_scores, later_cropped) in pairwise(found):
        if not (cropped[:, 1].any() and later_cropped[:, 0].any()):
            continue
        left, right = (scores * cropped[:, 1]).argmax(), (later_scores * later_cropped[:, 0]).argmax()
        if segments[left, 1] > later[right, 0] and (scores[left] > 0.5) == (later_scores[right] > 0.5):
            later[right, 0], later_scores[right] = segments[left, 0], (scores[left] + later_scores[right]) / 2
            scores[left] = -1
    segments, scores = torch.cat([part[0] for part in found]), torch.cat([part[1] for part in found])
    return segments[scores >= 0], scores[scores >= 0]
