"""What `Localizer` asks of a method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from fscal.progress import OnProgress
from fscal.timeline.spans import Span
from fscal.video.records import Clip, VideoInfo


@dataclass(frozen=True, init=False)
class JoinedClip(Clip):
    """One example that runs on from a part of a recording into the next. It has a piece in each."""

    pieces: tuple[Clip, ...]

    def __init__(self, pieces: Sequence[Clip]):
        length_s = sum((piece.end_s or 0) - piece.start_s for piece in pieces)
        super().__init__(pieces[0].path, pieces[0].start_s, pieces[0].start_s + length_s)
        object.__setattr__(self, "pieces", tuple(pieces))


def pieces_of(clip: Clip) -> tuple[Clip, ...]:
    return clip.pieces if isinstance(clip, JoinedClip) else (clip,)


@dataclass(frozen=True)
class Stretch:
    """Unbroken footage of a query. Its video's time zero lies at `offset_s` on the query's clock."""

    clip: Clip
    offset_s: float = 0.0

    def on_clock(self, spans: Sequence[Span]) -> list[Span]:
        return [(start_s + self.offset_s, end_s + self.offset_s) for start_s, end_s in spans]


@dataclass(frozen=True)
class Findings:
    """Segments [N, 2] in float64 seconds on the query's clock, and their scores [N] in [0, 1], best first.

    `lost` is where damage left no true frames to search.
    """

    segments_s: Tensor
    scores: Tensor
    odd_supports: tuple[int, ...] = ()
    lost: tuple[Span, ...] = ()


# Searches a query's stretches, in order, as one. It does not read the examples' files again.
Searcher = Callable[[Sequence[Stretch], OnProgress], Findings]


class Method(Protocol):
    """Every piece of a clip lies inside its video and has an end."""

    threshold: float  # the default min_score
    key: str  # changes with anything that changes the findings

    def describe(self, path: str) -> VideoInfo: ...

    def prepare(self, supports: Sequence[Clip], counter_examples: Sequence[Clip]) -> Searcher: ...
