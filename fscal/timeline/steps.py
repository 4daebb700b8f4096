"""The only place where seconds and feature steps meet."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import torch
from torch import Tensor

from fscal.timeline.spans import Span, without

_ROUNDING_STEPS = 1e-4


@dataclass(frozen=True)
class Timeline:
    """Step i starts at origin_s + i * step_s and lasts step_s; the clip itself is [start_s, end_s).

    Steps lie on the video's own grid, so the first and last may reach outside the clip.
    """

    origin_s: float
    step_s: float
    start_s: float
    end_s: float

    def to_steps(self, seconds: Tensor) -> Tensor:
        return ((seconds.double() - self.origin_s) / self.step_s).float()

    def to_seconds(self, steps: Tensor) -> Tensor:
        return (self.origin_s + steps.double() * self.step_s).clamp(self.start_s, self.end_s)

    def later(self, by_s: float) -> "Timeline":
        return Timeline(self.origin_s + by_s, self.step_s, self.start_s + by_s, self.end_s + by_s)

    def around(self, holes: Iterable[Span], steps: int) -> Iterator[tuple[range, "Timeline"]]:
        """The runs of its steps that the holes leave, each with a timeline of its own."""
        for start_s, end_s in without((self.start_s, self.end_s), holes):
            first = min(math.floor((start_s - self.origin_s) / self.step_s + _ROUNDING_STEPS), steps - 1)
            stop = min(math.ceil((end_s - self.origin_s) / self.step_s - _ROUNDING_STEPS), steps)
            own = replace(self, origin_s=self.origin_s + first * self.step_s, start_s=start_s, end_s=end_s)
            yield range(first, max(stop, first + 1)), own


@dataclass(frozen=True)
class Features:
    values: Tensor  # [T, C]
    timeline: Timeline
    lost: tuple[Span, ...] = ()  # where damage left no true frames


class Splice:
    """Runs of steps laid end to end, to be searched as one: the parts of a recording, or what gaps leave."""

    def __init__(self, runs: Sequence[tuple[Timeline, int]]):
        """Each run's timeline, on one clock, and its number of steps."""
        self.timelines = [timeline for timeline, _ in runs]
        # A last step that is mostly past its run's end would put a pause at the join.
        self.lengths = [
            max(1, min(steps, round((line.end_s - line.origin_s) / line.step_s))) for line, steps in runs[:-1]
        ] + [runs[-1][1]]
        self.firsts = list(accumulate(self.lengths[:-1], initial=0))

    @property
    def bounds(self) -> Span:
        """Where the first run starts and the last ends, in steps."""
        first, last = self.timelines[0], self.timelines[-1]
        end = self.firsts[-1] + (last.end_s - last.origin_s) / last.step_s
        return (first.start_s - first.origin_s) / first.step_s, end

    def to_seconds(self, segments: Tensor) -> Tensor:
        """Segments [N, 2] in steps. A bound at a join stays in the run that its segment lies in."""
        segments = segments.double().cpu()
        firsts, (starts, ends) = segments.new_tensor(self.firsts), segments.T.contiguous()
        runs = torch.stack(
            [torch.searchsorted(firsts, starts, right=True), torch.searchsorted(firsts, ends)], 1
        )
        runs = (runs - 1).clamp(min=0)
        lines = segments.new_tensor([(t.origin_s, t.step_s, t.start_s, t.end_s) for t in self.timelines])
        origin_s, step_s, start_s, end_s = lines[runs].unbind(2)
        return (origin_s + (segments - firsts[runs]) * step_s).clamp(start_s, end_s)
