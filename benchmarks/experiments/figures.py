"""Scores with their uncertainty, and the tables that show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np

from fscal.evaluation import Pool
from fscal.evaluation.metrics import Floats

_RESAMPLES = 500


@dataclass(frozen=True)
class Figure:
    """AP in percent, averaged over one pool for each seed."""

    pools: Sequence[Pool]

    def ap(self, overlap: float = 0.5) -> float:
        return 100 * fmean(pool.ap(overlap) for pool in self.pools)

    @cached_property
    def resampled(self) -> Floats:
        """AP on draws of the query videos and the seeds. Figures of the same ones get the same draws."""
        first = self.pools[0]
        videos, video_of = np.unique([episode.query.path for episode in first.episodes], return_inverse=True)
        choose = np.random.default_rng(0)
        draws = choose.multinomial(len(videos), [1 / len(videos)] * len(videos), _RESAMPLES)
        aps = [
            [
                pool.ranking.average_precision(pool.hits[0], targets, weights[pool.owners])
                for pool in self.pools
            ]
            for weights in draws[:, video_of].astype(float)
            if (targets := weights @ first.targets)
        ]
        seeds = choose.integers(len(self.pools), size=np.shape(aps))
        return 100 * np.take_along_axis(np.array(aps), seeds, 1).mean(1)

    def interval(self) -> Floats:
        return np.quantile(self.resampled, [0.025, 0.975])

    def __str__(self) -> str:
        return "{:.1f} ({:.0f}–{:.0f})".format(self.ap(), *self.interval())

    def seeds(self) -> str:
        return ", ".join(f"{100 * pool.ap():.1f}" for pool in self.pools) if len(self.pools) > 1 else ""

    def against(self, other: "Figure") -> str:
        """The difference, with its paired interval."""
        if other is self:
            return ""
        low, high = np.quantile(self.resampled - other.resampled, [0.025, 0.975])
        return f"{self.ap() - other.ap():+.1f} ({low:+.1f} to {high:+.1f})"


@dataclass(frozen=True)
class Table:
    heading: Sequence[object]
    rows: Sequence[Sequence[object]]

    def markdown(self) -> str:
        """Columns with nothing in them are left out."""
        shown = [at for at in range(len(self.heading)) if any(str(row[at]) for row in self.rows)]
        lines = self.heading, ["---"] * len(self.heading), *self.rows
        return "".join("| " + " | ".join(str(line[at]) for at in shown) + " |\n" for line in lines)
