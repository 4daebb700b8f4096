"""What the examples say, before any query is seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import geometric_mean

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones.two_view import TICKS_PER_SECOND
from fscal.matching import settings
from fscal.matching.footage import (
    MOVEMENTS,
    STREAMS,
    Footage,
    bin_means,
    cosines,
    less_means,
    unit,
)


@dataclass(frozen=True)
class Example:
    """`footage` shows the example from step `start` to `end`, and its surroundings elsewhere."""

    footage: Footage
    start: float
    end: float
    moves: bool = True

    @property
    def segment(self) -> Tensor:
        return self.footage.cuts.new_tensor([[self.start, self.end]])

    @property
    def spare(self) -> float:
        return max(self.footage.end - (self.end - self.start), 0)


def time_scale(lengths_s: Sequence[float]) -> tuple[int, float]:
    """The ticks in a step, and the steps in a typical example, from the lengths of those that move."""
    ticks = max(geometric_mean(lengths_s or [settings.STILL_S]) * TICKS_PER_SECOND, 1)
    stride = max(1, round(ticks / settings.STEPS))
    return stride, ticks / stride


def trust(spare: float, length: float) -> float:
    """How well a video's mean stands for its scene, given how much it shows besides the action."""
    return spare / (spare + length / 2)


def across(times: Tensor, length: float) -> Tensor:
    """The segments [N, 2] that edge templates cover."""
    return times[:, None] + times.new_tensor([-1, 1]) * settings.EDGE * length


class Prototypes:
    """The templates of a few groups of like examples. Copies count once, and a small set is not grouped.

    A stream's `templates` are [groups, 2, 3, BINS, C]: less the video's mean and less the shot's; of the
    inside, the start and the end. `borrowing` [groups, 3, BINS] is the share of a mean that is yet to go.
    """

    def __init__(self, read: Callable[[int], Example], positions: Sequence[int], length: float):
        """`read` gives the example at a position. Only the groups' first examples stay in memory."""
        read = lru_cache(settings.PROTOTYPES)(read)
        rows = [_describe(read(position), length) for position in positions]
        stacks = {name: torch.stack([row.pop(name) for row in rows]) for name in list(rows[0])}
        courses = [unit(stacks[name][:, 0, 0].diff(dim=1).flatten(1)) for name in MOVEMENTS]
        keys = torch.cat([*courses, unit(stacks["look level"])], 1)
        likeness = cosines(keys, keys).fill_diagonal_(2)  # each is nearest to itself, whatever the rounding
        fullest = ((likeness > settings.COPY) * stacks["footage"]).argmax(1)
        distinct = (fullest == torch.arange(len(fullest), device=fullest.device)).nonzero()[:, 0]
        seeds = distinct[_far_apart(likeness[distinct][:, distinct])]
        groups = likeness[:, seeds].argmax(1)
        members = functional.one_hot(groups[distinct], len(seeds)).T.float()

        self.weights = members.sum(1)
        self.groups = dict(zip(positions, groups.tolist(), strict=True))
        self.examples = [read(positions[seed]) for seed in seeds.tolist()]
        shares = members / self.weights[:, None]
        means = {name: torch.tensordot(shares, stack[distinct], 1) for name, stack in stacks.items()}
        self.templates = {name: means[name] for name in STREAMS}
        self.levels = {name: means[f"{name} level"] for name in STREAMS}
        self.borrowing, self.moves = means["borrowing"], means["moves"]


@dataclass(frozen=True)
class Support:
    examples: Prototypes
    counter_examples: Prototypes | None
    length: float  # of a typical example, in steps

    @property
    def stride(self) -> int:
        return self.examples.examples[0].footage.stride


def _describe(example: Example, length: float) -> dict[str, Tensor]:
    footage, segment, trusted = example.footage, example.segment, trust(example.spare, length)
    margin = int(settings.EDGE * length) + 1
    parts = torch.cat([segment, across(segment[0], length)]) + margin

    def pooled(values: Tensor) -> Tensor:  # nothing is known beyond the footage
        return bin_means(functional.pad(values, (0, 0, margin, margin)), parts, settings.BINS)

    described = {
        "borrowing": pooled(segment.new_full([len(footage), 1], 1 - trusted))[..., 0],
        "moves": segment.new_tensor(example.moves),
        "footage": segment.new_tensor(footage.end),
    }
    shots = footage.shots
    for name, values in footage.streams.items():
        views = values - trusted * values.mean(0), less_means(values, shots)
        described[name] = torch.stack([pooled(view) for view in views])
        described[f"{name} level"] = bin_means(values, segment)[0, 0]
    return described


def _far_apart(likeness: Tensor) -> list[int]:
    """The most typical item, and then each time the one least like all before it."""
    chosen = [int(likeness.sum(1).argmax())]
    while len(chosen) < min(len(likeness), settings.PROTOTYPES):
        chosen.append(int(likeness[chosen].amax(0).argmin()))
    return chosen
