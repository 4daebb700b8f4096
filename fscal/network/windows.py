"""Overlapping windows over a long query, and the merging of what each one found. All in steps."""

from collections.abc import Sequence

import torch

from fscal.network.base import Candidates

_SLACK = 0.05  # of a window: two windows may disagree a little on where a detection's centre is


def sliding_windows(steps: int, size: int, stride_share: float) -> list[range]:
    """Windows of `size` steps, the last flush with the end; a shorter query is one short window."""
    last = max(steps - size, 0)
    starts = [*range(0, last, max(round(size * stride_share), 1)), last]
    return [range(start, min(start + size, steps)) for start in starts]


def merge(windows: Sequence[range], found: Sequence[Candidates], trim: bool) -> Candidates:
    """Shift each window's candidates to the query's steps.

    An action that a window's edge cuts lies whole in the next window. With `trim`, only the window whose
    middle is nearest reports it, so the piece cannot outscore the whole.
    """
    middles = [-torch.inf, *((window.start + window.stop) / 2 for window in windows), torch.inf]
    kept = []
    for position, (window, candidates) in enumerate(zip(windows, found, strict=True)):
        shifted = Candidates(candidates.segments.double() + window.start, candidates.scores)
        if trim:
            before, own, after = middles[position : position + 3]
            centres, slack = shifted.segments.mean(1), _SLACK * len(window)
            shifted = shifted[
                (centres >= (before + own) / 2 - slack) & (centres <= (own + after) / 2 + slack)
            ]
        kept.append(shifted)
    return Candidates(torch.cat([c.segments for c in kept]), torch.cat([c.scores for c in kept]))
