"""A query's parts on one clock, and the way back from findings on it to each part's own time."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from fscal.errors import InputError
from fscal.results.records import Detection, Result
from fscal.search.method import Findings, Stretch
from fscal.timeline.spans import Span, lies_mostly_in_one, total_s, united, without
from fscal.video.gaps import DAMAGED
from fscal.video.records import Clip, Gap, VideoInfo

_BRIDGED_SHARE = 0.25  # of a detection: one that spans a glitch is still one event
_ROUNDING_S = 1e-6


def offsets_s(videos: Sequence[VideoInfo]) -> list[float]:
    """Where each part's time zero lies on the recording's clock."""
    return list(accumulate((video.duration_s for video in videos[:-1]), initial=0.0))


def part_at(offsets_s: Sequence[float], time_s: float) -> int:
    return max(bisect_right(offsets_s, time_s + _ROUNDING_S) - 1, 0)


class Parts:
    def __init__(self, parts: Sequence[tuple[Clip, VideoInfo]]):
        """Every clip has an end."""
        self._parts, self._offsets_s = parts, offsets_s([video for _, video in parts])

    def stretches(self) -> list[Stretch]:
        return [
            Stretch(Clip(clip.path, *span), offset_s)
            for (clip, video), offset_s in zip(self._parts, self._offsets_s, strict=True)
            for span in without((clip.start_s, clip.end_s or 0), (gap.span for gap in video.gaps))
        ]

    def results(
        self,
        findings: Findings,
        rejected_in: Callable[[str], Sequence[Span]],
        min_score: float,
        threshold: float,
    ) -> list[Result]:
        rejected = [
            (offset_s + start_s, offset_s + end_s)
            for (clip, _), offset_s in zip(self._parts, self._offsets_s, strict=True)
            for start_s, end_s in rejected_in(clip.path)
        ]
        gaps = [_in_order(self._gaps(at, findings.lost)) for at in range(len(self._parts))]
        holes = united(
            (offset_s + gap.start_s, offset_s + min(gap.span[1], video.duration_s))
            for (_, video), offset_s, own in zip(self._parts, self._offsets_s, gaps, strict=True)
            for gap in own
            if gap.start_s < video.duration_s
        )
        first, last = self._parts[0][0], self._parts[-1][0]
        if not without((first.start_s, self._offsets_s[-1] + (last.end_s or 0)), holes):
            raise InputError(f"{first.path}: so damaged that nothing of it can be searched")
        found: list[list[Detection]] = [[] for _ in self._parts]
        for (start_s, end_s), score in zip(
            findings.segments_s.tolist(), findings.scores.tolist(), strict=True
        ):
            if score >= min_score and end_s > start_s and (span := _outside(holes, start_s, end_s)):
                if lies_mostly_in_one(span, rejected):
                    continue
                offset_s = self._offsets_s[at := part_at(self._offsets_s, span[0])]
                found[at].append(Detection(max(span[0] - offset_s, 0.0), span[1] - offset_s, score))
        return [
            Result(video, tuple(detections), threshold, findings.odd_supports, own)
            for (_, video), detections, own in zip(self._parts, found, gaps, strict=True)
        ]

    def _gaps(self, at: int, lost: Sequence[Span]) -> Iterator[Gap]:
        (clip, video), offset_s = self._parts[at], self._offsets_s[at]
        end_s = clip.end_s or video.duration_s
        for gap in video.gaps:
            # What is missing from a video's end concerns a query that runs to that end.
            if gap.span[1] > clip.start_s and (gap.start_s < end_s or end_s == video.duration_s):
                yield gap
        for start_s, stop_s in lost:
            start_s, stop_s = max(start_s - offset_s, clip.start_s), min(stop_s - offset_s, end_s)
            if stop_s - start_s > _ROUNDING_S:
                yield Gap(round(start_s, 6), round(stop_s, 6), DAMAGED)


def _in_order(gaps: Iterable[Gap]) -> tuple[Gap, ...]:
    """Damage that only decoding showed often borders a known gap, and is then a part of it."""
    result: list[Gap] = []
    for gap in sorted(gaps, key=lambda gap: gap.start_s):
        last = result[-1] if result else None
        if last and last.span[1] + _ROUNDING_S >= gap.start_s and DAMAGED in (last.reason, gap.reason):
            end_s = max(last, gap, key=lambda each: each.span[1]).end_s
            result[-1] = Gap(last.start_s, end_s, gap.reason if last.reason == DAMAGED else last.reason)
        else:
            result.append(gap)
    return tuple(result)


def _outside(holes: Sequence[Span], start_s: float, end_s: float) -> Span | None:
    """A detection that reaches across missing footage keeps its longest piece. `holes` are in order."""
    if not holes:
        return start_s, end_s
    first = bisect_right(holes, start_s, key=lambda hole: hole[1])
    pieces = without((start_s, end_s), holes[first : bisect_right(holes, (end_s, end_s))])
    if total_s(pieces) >= (1 - _BRIDGED_SHARE) * (end_s - start_s):
        return pieces[0][0], pieces[-1][1]
    return max(pieces, key=lambda piece: piece[1] - piece[0], default=None)
