"""Detections to hits: gap merging, then a minimum length, then padding."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fscal.errors import InputError
from fscal.records import Detection, Hit
from fscal.spans import Span, lies_mostly_in

_SLACK_S = 1e-6  # so that a gap or a length that equals its limit on paper does so in floating point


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


def outside(detections: Iterable[Detection], rejected: Sequence[Span]) -> tuple[Detection, ...]:
    """Leave out what lies mostly in ranges that the user has said are not the action."""
    return tuple(d for d in detections if not (rejected and lies_mostly_in((d.start_s, d.end_s), rejected)))


def _merged(detections: Iterable[Detection], gap_s: float) -> Iterator[tuple[Detection, float, float]]:
    """Lower the threshold one detection at a time; yield each group with the scores that made and end it."""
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
            yield from ((group, made_at, new.score) for group, made_at in near if made_at > new.score)
            groups[first:last] = [(grown, new.score)]
    yield from ((group, made_at, -1.0) for group, made_at in groups)


def shape(detections: Iterable[Detection], shaping: Shaping, duration_s: float) -> tuple[Hit, ...]:
    """The hits of every threshold at once, in time order, with times in whole milliseconds."""
    if shaping.merge_gap_s is None:
        groups: Iterable[tuple[Detection, float, float]] = ((one, one.score, -1.0) for one in detections)
    else:
        groups = _merged(detections, shaping.merge_gap_s)
    last_s = math.floor(duration_s * 1000 + _SLACK_S) / 1000

    def inside(seconds: float) -> float:
        return min(max(0.0, round(seconds, 3)), last_s)

    hits = []
    for group, complete_at, replaced_at in groups:
        start_s, end_s = inside(group.start_s), inside(group.end_s)
        if end_s > start_s and end_s - start_s + _SLACK_S >= shaping.min_length_s:
            padded = inside(start_s - shaping.pad_before_s), inside(end_s + shaping.pad_after_s)
            hits.append(Hit(*padded, group.score, (start_s, end_s), complete_at, replaced_at))
    return tuple(sorted(hits, key=lambda hit: hit.unpadded_s))
