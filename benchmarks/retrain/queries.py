"""Queries that the tracks lack and users bring, made from the tracks' features."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fscal.features.backbones.two_view import TICKS_PER_SECOND
from fscal.timeline.spans import Span

_HARD_CUT = 4.0  # the usual picture change between two unrelated clips


class Query(NamedTuple):
    features: Tensor  # [seconds, C], of which the last channels are each tick's picture change
    ticks: range
    targets: Tensor  # [N, 2] in seconds


def _part(query: Query, start_s: float, end_s: float) -> Query:
    first = min(max(round(start_s * TICKS_PER_SECOND), 0), query.ticks.stop - 1)
    ticks = range(first, min(max(round(end_s * TICKS_PER_SECOND), first + 1), query.ticks.stop))
    inside = query.targets.clamp(ticks.start / TICKS_PER_SECOND, ticks.stop / TICKS_PER_SECOND)
    return Query(query.features, ticks, inside[(inside.diff() > query.targets.diff() / 2)[:, 0]])


def excerpt(query: Query, others: Sequence[Span], length_s: float, choose: random.Random) -> Query:
    """A short file: of an instance, of another action, or of any moment. Being short must not be a cue."""
    spans = choose.choices([query.targets.tolist(), others, []], [3, 4, 2])[0]
    if not spans:
        start_s = choose.uniform(0, query.ticks.stop / TICKS_PER_SECOND - length_s)
        return _part(query, start_s, start_s + length_s * choose.uniform(0.8, 3))
    (start_s, end_s), slack_s = choose.choice(spans), choose.choice([0, 0, 0.5, 1]) * length_s
    return _part(query, start_s - slack_s * choose.random(), end_s + slack_s * choose.random())


def after(other: Tensor, query: Query) -> Query:
    """Behind the features of unrelated footage."""
    features = torch.cat([other, query.features])
    features[len(other), -TICKS_PER_SECOND] = _HARD_CUT
    return Query(
        features, range(len(other) * TICKS_PER_SECOND + query.ticks.stop), query.targets + len(other)
    )


def lasting(query: Query, choose: random.Random) -> Query:
    """An instance runs back and forth for up to three minutes. It may fill the query."""
    start_s, end_s = choose.choice(query.targets.tolist())
    first = int(start_s) + 1
    inner = torch.arange(first, max(int(end_s), first + 1)).clamp(max=len(query.features) - 1)
    added = torch.cat([inner, inner.flip(0)]).repeat(90)[: round(15 * 12 ** choose.random())]
    order = torch.cat([torch.arange(first), added, torch.arange(first, len(query.features))])
    ticks = range(query.ticks.stop + len(added) * TICKS_PER_SECOND)
    longer = Query(query.features[order], ticks, query.targets + len(added) * (query.targets > first))
    return _part(longer, start_s, end_s + len(added)) if choose.random() < 0.4 else longer


def in_a_row(query: Query, choose: random.Random) -> Query:
    """Nothing but instances, with no pause between them."""
    bounds = choose.choices(query.targets.round().long().tolist(), k=choose.randint(3, 10))
    parts = [
        query.features[min(start, len(query.features) - 1) : max(end, start + 1)] for start, end in bounds
    ]
    ends = torch.tensor([0.0, *map(len, parts)]).cumsum(0)
    return Query(torch.cat(parts), range(int(ends[-1]) * TICKS_PER_SECOND), ends.unfold(0, 2, 1))
