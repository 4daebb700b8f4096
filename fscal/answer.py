"""What a search of many videos for several actions found: the input of the exports and the report."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from fscal.features import as_searched
from fscal.records import Clip, Crop, Detection, Gap, Hit, VideoInfo
from fscal.spans import Span, total_s, without

_NAMED_GAPS = 3
_ROUNDING_S = 0.002  # times are written in milliseconds


@dataclass(frozen=True)
class Example:
    """`clip` has an end. `is_odd` marks a support that does not resemble its action's others."""

    clip: Clip
    video: VideoInfo
    is_odd: bool = False


@dataclass(frozen=True)
class Action:
    name: str
    supports: tuple[Example, ...]
    counter_examples: tuple[Example, ...] = ()


@dataclass(frozen=True)
class Search:
    """One action in one video. `candidates` are the hits of every threshold, in time order.

    `gaps` could not be searched. A hit may run on past the video's end, into the parts `following` it.
    """

    video: VideoInfo
    action: str
    detections: tuple[Detection, ...]
    candidates: tuple[Hit, ...]
    threshold: float
    gaps: tuple[Gap, ...] = ()
    following: tuple[VideoInfo, ...] = ()

    @property
    def hits(self) -> list[Hit]:
        return [hit for hit in self.candidates if hit.exists_at(self.threshold)]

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

    def pieces(self, start_s: float, end_s: float) -> list[tuple[VideoInfo, Clip]]:
        return list(across([self.video, *self.following], start_s, end_s))


@dataclass(frozen=True)
class Answer:
    """`key` identifies the question. The mappings are by path.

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


def in_time_order(searches: Iterable[Search]) -> list[tuple[Search, Hit]]:
    pairs = [(search, hit) for search in searches for hit in search.hits]
    return sorted(pairs, key=lambda pair: pair[1].start_s)


def covered(hits: Iterable[Hit]) -> Iterator[Detection]:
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


def covered_s(hits: Iterable[Hit]) -> float:
    return sum(stretch.end_s - stretch.start_s for stretch in covered(hits))
