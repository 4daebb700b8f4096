"""Marked footage as the default method sees it, and ways to alter it."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from fscal.matching.streams import Example, Streams, unit


@dataclass(frozen=True)
class Mark:
    action: int
    start: int
    end: int
    source: str


@dataclass(frozen=True)
class Footage:
    streams: Streams
    marks: Sequence[Mark]

    def of(self, action: int) -> list[Mark]:
        return [mark for mark in self.marks if mark.action == action]

    def only(self, mark: Mark) -> "Footage":
        return Footage(
            self.streams[mark.start : mark.end], [replace(mark, start=0, end=mark.end - mark.start)]
        )

    def part(self, choose: random.Random) -> "Footage":
        """A random half of footage that is one instance."""
        half = max(len(self.streams) // 2, 1)
        start = choose.randrange(half)
        return self.only(replace(self.marks[0], start=start, end=start + half))

    def shifted(self, shifts: Tensor) -> "Footage":
        """With each action's look moved by its row of `shifts`."""
        look = self.streams.look.clone()
        for mark in self.marks:
            look[mark.start : mark.end] += shifts[mark.action]
        return Footage(replace(self.streams, look=unit(look)), self.marks)

    def faded(self) -> "Footage":
        """As if each scene dissolved into the next."""
        look = functional.avg_pool1d(self.streams.look.T, 9, 1, 4).T
        return Footage(replace(self.streams, look=unit(look), cuts=0 * self.streams.cuts), self.marks)

    def paced(self, slowness: float) -> "Footage":
        ticks = len(self.streams)
        source = (torch.arange(round(ticks * slowness)) / slowness).long().clamp(max=ticks - 1)
        passed = self.streams.cuts.cumsum(0)[source]
        cuts = passed.diff(prepend=passed[:1]).clamp(0, 1)
        bounds = [torch.searchsorted(source, torch.tensor([m.start, m.end])).tolist() for m in self.marks]
        marks = [replace(m, start=start, end=end) for m, (start, end) in zip(self.marks, bounds, strict=True)]
        return Footage(Streams(self.streams.look[source], self.streams.motion[source], cuts), marks)

    def example(self, mark: Mark, moves: bool) -> Example:
        middle = (mark.start + mark.end) // 2
        own = self.streams[mark.start : mark.end] if moves else self.streams[middle : middle + 1]
        return Example(own, 0, len(own), moves)
