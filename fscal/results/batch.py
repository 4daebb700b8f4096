"""What a search of many videos for several actions found: the input of the exports and the report."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property

from fscal.annotations.marks import Mark
from fscal.features.digest import as_searched
from fscal.results.records import Detection, Result
from fscal.results.shaping import Shaping, Thresholds
from fscal.timeline.spans import Span, total_s, without
from fscal.video.records import Clip, Crop, VideoInfo

_NAMED_GAPS = 3
_ROUNDING_S = 0.002  # times are written in milliseconds


@dataclass(frozen=True)
class Action:
    """Every example has an end, and `pieces`: one in each of the `videos` that it runs through.

    `odd` supports do not resemble the others.
    """

    name: str
    supports: tuple[Mark, ...]
    counter_examples: tuple[Mark, ...]
    pieces: Mapping[Mark, Sequence[Clip]]
    videos: Mapping[str, VideoInfo]
    odd: frozenset[Mark] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Search(Result):
    """One action's result in one video, with its merged hits at every threshold, in time order.

    A hit may run on past the video's end, into the parts `following` it, until `last_s`.
    """

    action: str
    candidates: tuple[tuple[Detection, Thresholds], ...]
    shaping: Shaping
    last_s: float
    following: tuple[VideoInfo, ...] = ()

    @cached_property
    def unpadded_hits(self) -> list[Detection]:
        return [hit for hit, thresholds in self.candidates if self.threshold in thresholds]

    @cached_property
    def hits(self) -> list[Detection]:
        return list(map(self.padded, self.unpadded_hits))

    def padded(self, hit: Detection) -> Detection:
        return self.shaping.padded(hit, self.last_s)

    @property
    def searched(self) -> list[Span]:
        return without((0.0, self.video.duration_s), (gap.span for gap in self.gaps))

    @property
    def whole_s(self) -> float:
        """The video's length, with any end that is known to be missing."""
        return max([self.video.duration_s, *(gap.end_s or 0 for gap in self.gaps)])

    @property
    def shortfall(self) -> str:
        """One line on what was not searched; empty for a whole video."""
        if not self.gaps:
            return ""
        whole = "" if self.gaps[-1].end_s is None else f" of {self.whole_s:.1f} s"
        more = [f"{len(self.gaps) - _NAMED_GAPS:,} more gaps"] if len(self.gaps) > _NAMED_GAPS else []
        gaps = ", ".join([*map(str, self.gaps[:_NAMED_GAPS]), *more])
        return f"searched only {total_s(self.searched):.1f} s{whole}: {gaps}"

    def pieces(self, hit: Detection) -> list[tuple[VideoInfo, Clip]]:
        return list(across([self.video, *self.following], hit.start_s, hit.end_s))


@dataclass(frozen=True)
class Results:
    """`key` identifies the examples, queries and settings. The mappings are by path.

    `failures` and `left_out` give the reason for each query that could not be searched, and for each file
    in a folder that was not taken for one. `digests` are of the content that was read.
    """

    actions: tuple[Action, ...]
    searches: tuple[Search, ...]
    failures: Mapping[str, str]
    threshold: float
    key: str
    crop: Crop | None = None
    fps: float | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    digests: Mapping[str, str] = field(default_factory=dict)
    joined: tuple[tuple[str, ...], ...] = ()  # the parts of each recording that has several
    took_s: float = 0.0

    @property
    def partial(self) -> dict[str, Search]:
        return {search.video.path: search for search in self.searches if search.gaps}

    def unchanged(self, paths: Iterable[str]) -> AbstractContextManager[None]:
        """Around any reading of footage for an export, so that it comes from what was searched."""
        return as_searched({path: self.digests[path] for path in paths if path in self.digests})

    def by_video(self) -> dict[VideoInfo, list[Search]]:
        videos: dict[VideoInfo, list[Search]] = {}
        for search in self.searches:
            videos.setdefault(search.video, []).append(search)
        return videos


def across(parts: Iterable[VideoInfo], start_s: float, end_s: float) -> Iterator[tuple[VideoInfo, Clip]]:
    """A range in the first part's time, as a clip of each part that it reaches."""
    for number, video in enumerate(parts):
        if start_s < video.duration_s and end_s > (_ROUNDING_S if number else 0):
            yield video, Clip(video.path, max(start_s, 0), min(end_s, video.duration_s))
        start_s, end_s = round(start_s - video.duration_s, 6), round(end_s - video.duration_s, 6)


def in_time_order(searches: Iterable[Search]) -> list[tuple[Search, Detection]]:
    pairs = [(search, hit) for search in searches for hit in search.hits]
    return sorted(pairs, key=lambda pair: pair[1].start_s)


def covered(hits: Iterable[Detection]) -> Iterator[Detection]:
    """The stretches of time that hits cover, each with its best score. Touching hits are one stretch."""
    stretch = None
    for hit in sorted(hits, key=lambda hit: hit.start_s):
        if stretch and hit.start_s <= stretch.end_s:
            stretch = Detection(stretch.start_s, max(stretch.end_s, hit.end_s), max(stretch.score, hit.score))
            continue
        if stretch:
            yield stretch
        stretch = Detection(hit.start_s, hit.end_s, hit.score)
    if stretch:
        yield stretch


def covered_s(hits: Iterable[Detection]) -> float:
    return sum(stretch.end_s - stretch.start_s for stretch in covered(hits))
