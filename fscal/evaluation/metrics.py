"""Matching detections to targets, and average precision."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.intp]

USUAL_OVERLAP = 0.5
OVERLAPS = tuple(percent / 100 for percent in range(50, 100, 5))
ROUNDING = 1e-9  # so that an overlap of exactly 0.5 counts in seconds as it does in frames
ACTIVITYNET_OVERLAPS = tuple(percent / 100 for percent in range(10, 100, 5))
_PAIRS_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Grouped:
    """Segments [N, 2], each of which can only match within its group: an episode, or a class in a video."""

    segments: Floats
    groups: Ints


def _overlap(one: Floats, other: Floats) -> Floats:
    """IoU of half-open segments, row by row, in float64; 0 for an empty union."""
    shared = (np.minimum(one[:, 1], other[:, 1]) - np.maximum(one[:, 0], other[:, 0])).clip(min=0)
    union = (one[:, 1] - one[:, 0]) + (other[:, 1] - other[:, 0]) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def _neighbours(found: Grouped, targets: Grouped) -> Iterator[tuple[Ints, Ints]]:
    """Batches of pairs, in order of detection, among which are all pairs that overlap."""

    def keys(grouped: Grouped, side: int) -> NDArray[np.complex128]:
        # Complex numbers sort by their real part first, so one search finds both the group and the time.
        return grouped.groups + 1j * grouped.segments[:, side]

    order = np.argsort(keys(targets, 0))
    firsts = np.maximum.accumulate(keys(targets, 1)[order]).searchsorted(keys(found, 0), side="right")
    counts = (keys(targets, 0)[order].searchsorted(keys(found, 1)) - firsts).clip(min=0)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    for rows in np.split(np.arange(len(counts)), cuts):
        own = counts[rows]
        yield (
            rows.repeat(own),
            order[np.arange(own.sum()) + (firsts[rows] - np.cumsum(own) + own).repeat(own)],
        )


def _offers(found: Grouped, targets: Grouped, needed: float) -> tuple[Ints, Ints, Floats]:
    """The pairs that overlap enough, by detection and then best target first, earlier target on a tie."""
    batches = []
    for rows, columns in _neighbours(found, targets):
        overlaps = _overlap(found.segments[rows], targets.segments[columns])
        kept = np.flatnonzero(overlaps >= needed)
        kept = kept[np.lexsort((columns[kept], -overlaps[kept], rows[kept]))]
        batches.append((rows[kept], columns[kept], overlaps[kept]))
    rows, columns, overlaps = map(np.concatenate, zip(*batches, strict=True))
    return rows, columns, overlaps


def match(found: Grouped, targets: Grouped, overlaps: Sequence[float], slack: float) -> Flags:
    """Which detections, listed best first within each group, are correct at each overlap: [overlaps, N].

    A detection takes the free target that it overlaps most, if that is at least the overlap less `slack`.
    """
    all_rows, all_columns, offered = _offers(found, targets, min(overlaps) - slack)
    hits = np.zeros((len(overlaps), len(found.groups)), dtype=bool)
    for hit, overlap in zip(hits, overlaps, strict=True):
        enough, taken = offered >= overlap - slack, np.zeros(len(targets.groups), dtype=bool)
        rows, columns = all_rows[enough], all_columns[enough]
        # Going through the pairs in order would take each that is the first of both its detection and its
        # target, so all of those are taken at once.
        while len(rows):
            earliest = np.full(len(taken), len(hit))
            np.minimum.at(earliest, columns, rows)
            settled = (np.diff(rows, prepend=-1) > 0) & (earliest[columns] == rows)
            hit[rows[settled]], taken[columns[settled]] = True, True
            still_open = ~(hit[rows] | taken[columns])
            rows, columns = rows[still_open], columns[still_open]
    return hits


def _area(correct: Floats, returned: Floats, targets: float) -> float:
    """Under the interpolated precision-recall curve whose points have these running counts."""
    envelope = np.maximum.accumulate((correct / returned.clip(min=1))[::-1])[::-1]
    return float(np.diff(correct, prepend=0) @ envelope / targets)


class Ranking:
    """Detections in order of score. Equal scores form one block, so their order cannot matter."""

    def __init__(self, scores: Floats):
        self.order = np.argsort(-scores, kind="stable")
        self.block_ends = np.flatnonzero(np.diff(scores[self.order], append=-np.inf))

    def average_precision(self, hits: Flags, targets: float, weights: Floats | None = None) -> float:
        """Area under the interpolated precision-recall curve; a detection counts `weights` times."""
        if not targets:
            return 0.0
        counts = np.ones(len(hits)) if weights is None else weights[self.order]
        correct = np.cumsum(counts * hits[self.order])[self.block_ends]
        return _area(correct, np.cumsum(counts)[self.block_ends], targets)


@dataclass(frozen=True)
class Labelled:
    """Segments [N, 2] with the numbers of their videos and classes."""

    segments: Floats
    videos: Ints
    classes: Ints


def class_average_precisions(
    found: Labelled, scores: Floats, truth: Labelled, overlaps: Sequence[float] = ACTIVITYNET_OVERLAPS
) -> Floats:
    """ActivityNet's protocol: [overlaps, classes], for the classes that have a target, in order.

    Equal scores keep the order given, and the overlap is compared with no allowance for rounding.
    """
    videos = max(found.videos.max(initial=0), truth.videos.max(initial=0)) + 1
    order = np.argsort(found.classes - 1j * scores, kind="stable")
    classes = found.classes[order]
    ranked = Grouped(found.segments[order], classes * videos + found.videos[order])
    hits = match(ranked, Grouped(truth.segments, truth.classes * videos + truth.videos), overlaps, slack=0)
    present, counts = np.unique(truth.classes, return_counts=True)
    result = np.zeros((len(overlaps), len(present)))
    for column, (first, stop) in enumerate(classes.searchsorted(np.stack([present, present + 1], axis=1))):
        for row, hit in enumerate(hits[:, first:stop]):
            ranks = np.flatnonzero(hit).astype(float) + 1  # recall moves, and precision peaks, only at a hit
            result[row, column] = _area(np.arange(1.0, len(ranks) + 1), ranks, counts[column])
    return result
