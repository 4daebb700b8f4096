"""Detections to hits: gap merging, then a minimum length, then padding."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fscal.errors import InputError
from fscal.results.records import Detection

_SLACK_S = 1e-6  # so that a gap or a length that equals its limit on paper does so in floating point


@dataclass(frozen=True, slots=True)
class Thresholds:
    """Those at which a hit exists. A lower one lets in detections that merge with it into a longer hit."""

    above: float
    up_to: float

    def __contains__(self, threshold: float) -> bool:
        return self.above < threshold <= self.up_to


@dataclass(frozen=True)
class Shaping:
    """With `merge_gap_s=None` nothing merges, so repetitions that touch are still counted one by one."""

    merge_gap_s: float | None = None
    min_length_s: float = 0.0
    pad_before_s: float = 0.0
    pad_after_s: float = 0.0

    def __post_init__(self) -> None:
        for option, seconds in [
            ("--merge-gap", self.merge_gap_s or 0.0),
            ("--min-length", self.min_length_s),
            ("--pad", self.pad_before_s),
            ("--pad", self.pad_after_s),
        ]:
            if not 0 <= seconds < math.inf:
                raise InputError(f"{option} {seconds:g}: expected 0 or more seconds")

    def padded(self, hit: Detection, duration_s: float) -> Detection:
        return _inside(hit.start_s - self.pad_before_s, hit.end_s + self.pad_after_s, hit.score, duration_s)


def _inside(start_s: float, end_s: float, score: float, duration_s: float) -> Detection:
    """In whole milliseconds."""
    last_s = math.floor(duration_s * 1000 + _SLACK_S) / 1000
    return Detection(min(max(0.0, round(start_s, 3)), last_s), min(max(0.0, round(end_s, 3)), last_s), score)


def _merged(detections: Iterable[Detection], gap_s: float) -> Iterator[tuple[Detection, Thresholds]]:
    """Lower the threshold one detection at a time, and yield each group once it has changed."""
    groups: list[tuple[Detection, float]] = []  # apart from each other, in time order
    reach_s = gap_s + _SLACK_S
    for new in sorted(detections, key=lambda found: -found.score):
        first = bisect_left(groups, new.start_s - reach_s, key=lambda group: group[0].end_s)
        last = bisect_right(groups, new.end_s + reach_s, key=lambda group: group[0].start_s)
        near = groups[first:last]
        members = [new, *(group for group, _ in near)]
        grown = Detection(
            min(member.start_s for member in members),
            max(member.end_s for member in members),
            max(member.score for member in members),
        )
        if not near or grown != near[0][0]:
            yield from (
                (group, Thresholds(new.score, made_at)) for group, made_at in near if made_at > new.score
            )
            groups[first:last] = [(grown, new.score)]
    yield from ((group, Thresholds(-1.0, made_at)) for group, made_at in groups)


def shape(
    detections: Iterable[Detection], shaping: Shaping, duration_s: float
) -> tuple[tuple[Detection, Thresholds], ...]:
    """The hits of every threshold at once, in time order and before padding."""
    if shaping.merge_gap_s is None:
        groups: Iterable[tuple[Detection, Thresholds]] = ((d, Thresholds(-1.0, d.score)) for d in detections)
    else:
        groups = _merged(detections, shaping.merge_gap_s)
    hits = []
    for group, thresholds in groups:
        hit = _inside(group.start_s, group.end_s, group.score, duration_s)
        if hit.end_s > hit.start_s and hit.end_s - hit.start_s + _SLACK_S >= shaping.min_length_s:
            hits.append((hit, thresholds))
    return tuple(sorted(hits, key=lambda pair: (pair[0].start_s, pair[0].end_s)))
