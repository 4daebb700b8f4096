"""Scoring detections on fixed episodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean

import numpy as np

from fscal.datasets.records import Episode
from fscal.errors import InputError
from fscal.evaluation.metrics import OVERLAPS, ROUNDING, USUAL_OVERLAP, Floats, Grouped, Ranking, match
from fscal.results.records import Detection


@dataclass(frozen=True)
class Scores:
    """Fractions, at `overlap` unless they say otherwise."""

    ap: float
    ap_interval: tuple[float, float]  # 95%, from resampling the query videos
    ap_by_overlap: dict[float, float]
    mean_ap: float  # over those overlaps, 0.5 to 0.95
    ap_by_class: dict[str, float]
    class_mean_ap: float
    top1: float  # of the episodes with a target
    threshold: float
    precision: float  # these five are of the detections that reach the threshold
    recall: float
    f1: float
    absent_silent: float | None  # of the episodes with no target, those that return nothing
    count_error: float | None  # of the episodes with a target, the mean of |found - true| / true
    overlap: float


def check_overlap(overlap: float) -> None:
    if not 0 < overlap <= 1:
        raise InputError(f"the overlap must be above 0 and at most 1, not {overlap:g}")


class Pool:
    """The detections of all episodes, matched to their targets and ranked as one class.

    A detection is right if its intersection over union with a free target reaches `overlap`.
    """

    def __init__(
        self,
        episodes: Sequence[Episode],
        detections: Sequence[Sequence[Detection]],
        overlap: float = USUAL_OVERLAP,
    ):
        check_overlap(overlap)
        self.episodes, self.overlap = episodes, overlap
        # Position settles ties, so that the order in which a method lists them has no effect.
        ranked = [sorted((-d.score, d.start_s, d.end_s) for d in found) for found in detections]
        rows, numbers = np.array(list(chain(*ranked)), float).reshape(-1, 3), np.arange(len(episodes))
        self.scores: Floats = -rows[:, 0]
        self.owners = numbers.repeat([len(found) for _, found in zip(episodes, ranked, strict=True)])
        self.targets = np.array([len(episode.targets) for episode in episodes])
        truth = np.array([target for episode in episodes for target in episode.targets], float).reshape(-1, 2)
        found, targets = Grouped(rows[:, 1:], self.owners), Grouped(truth, numbers.repeat(self.targets))
        self._overlaps = (overlap, *(each for each in OVERLAPS if each != overlap))
        self.hits = match(found, targets, self._overlaps, ROUNDING)  # [overlaps, N], the pool's own first
        self.ranking = Ranking(self.scores)

    def ap(self, overlap: float | None = None) -> float:
        """At the pool's own overlap, or at one of 0.5, 0.55, ..., 0.95."""
        row = 0 if overlap is None else self._overlaps.index(overlap)
        return self.ranking.average_precision(self.hits[row], self.targets.sum())

    def ap_by_class(self) -> dict[str, float]:
        labels = np.array([episode.label for episode in self.episodes])
        result = {}
        for label in sorted({episode.label for episode in self.episodes if episode.targets}):
            members = labels == label
            own = members[self.owners]
            ranking = Ranking(self.scores[own])
            result[label] = ranking.average_precision(self.hits[0, own], self.targets[members].sum())
        return result

    def ap_interval(self, resamples: int = 500) -> tuple[float, float]:
        """Episodes that share a query video are not independent, so whole videos are resampled."""
        videos, video_of = np.unique([episode.query.path for episode in self.episodes], return_inverse=True)
        random_numbers, aps = np.random.default_rng(0), []
        for _ in range(resamples):
            drawn = np.bincount(random_numbers.integers(len(videos), size=len(videos)), minlength=len(videos))
            weights = drawn[video_of].astype(float)
            if targets := weights @ self.targets:
                aps.append(self.ranking.average_precision(self.hits[0], targets, weights[self.owners]))
        low, high = np.quantile(aps or [0.0], [0.025, 0.975])
        return float(low), float(high)

    def top1(self) -> float:
        firsts = np.diff(self.owners, prepend=-1) > 0
        return float(self.hits[0, firsts].sum() / max(int(np.count_nonzero(self.targets)), 1))

    def best_threshold(self) -> float:
        """The score at which F1 is highest."""
        order, ends = self.ranking.order, self.ranking.block_ends
        f1 = np.cumsum(self.hits[0, order])[ends] / (ends + 1 + self.targets.sum())
        return float(self.scores[order[ends[f1.argmax()]]]) if len(ends) else 0.0

    def summarize(self, threshold: float) -> Scores:
        by_overlap, by_class = {overlap: self.ap(overlap) for overlap in OVERLAPS}, self.ap_by_class()
        kept = self.scores >= threshold
        correct, returned, targets = int(self.hits[0, kept].sum()), int(kept.sum()), int(self.targets.sum())
        counts, present = np.bincount(self.owners[kept], minlength=len(self.episodes)), self.targets > 0
        silent, miscounts = counts[~present] == 0, abs(counts - self.targets)[present] / self.targets[present]
        return Scores(
            ap=self.ap(),
            ap_interval=self.ap_interval(),
            ap_by_overlap=by_overlap,
            mean_ap=fmean(by_overlap.values()),
            ap_by_class=by_class,
            class_mean_ap=fmean(by_class.values() or [0.0]),
            top1=self.top1(),
            threshold=threshold,
            precision=correct / max(returned, 1),
            recall=correct / max(targets, 1),
            f1=2 * correct / max(returned + targets, 1),
            absent_silent=float(silent.mean()) if len(silent) else None,
            count_error=float(miscounts.mean()) if len(miscounts) else None,
            overlap=self.overlap,
        )
