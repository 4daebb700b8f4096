"""The default method: go through a query piece by piece, with the detector that suits what it shows."""

import math
from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import Tensor

from fscal import ops
from fscal.features.backbones.motion import TICKS_PER_SECOND
from fscal.matching.question import Question
from fscal.matching.routing import search_piece
from fscal.matching.streams import ticks_per_step, to_streams
from fscal.matching.windows import STRETCH

_PIECE_TICKS = 180 * TICKS_PER_SECOND  # statistics stay local, and memory bounded


def search(steps: Tensor, ticks: range, question: Question) -> tuple[Tensor, Tensor]:
    """Search the `ticks` of features [steps, C]: segments [N, 2] in ticks and scores, best first."""
    per_step, found = ticks_per_step(steps), []
    for piece, core in _pieces(ticks, math.ceil(STRETCH * question.length / 2) + TICKS_PER_SECOND * 10):
        first = piece.start // per_step
        video = to_streams(steps[first : math.ceil(piece.stop / per_step)])
        offset = first * per_step
        segments, scores = search_piece(video[piece.start - offset : piece.stop - offset], question)
        segments = segments.double() + piece.start
        # A segment belongs to the core that holds its middle; a cropped one, to any core that it enters.
        starts, ends = segments.unbind(1)
        cropped = torch.stack([starts <= piece.start, ends >= piece.stop], 1)
        owned = cropped.any(1) | (((starts + ends) / 2 >= core.start) & ((starts + ends) / 2 < core.stop))
        owned &= (ends > core.start) & (starts < core.stop)
        found.append((segments[owned], scores[owned], cropped[owned]))
    segments, scores = _join(found)
    kept = ops.nms(segments, scores.double(), question.settings.nms_overlap)
    return segments[kept], scores[kept]


def _pieces(ticks: range, margin: int) -> Iterator[tuple[range, range]]:
    """Equal cores that tile `ticks`, each inside a piece that reaches `margin` further."""
    count = max(1, round(len(ticks) / max(_PIECE_TICKS, 4 * margin)))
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
