"""A track under measurement: its episodes, fixed subsets of them, and the searches made so far."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, zip_longest
from pathlib import Path

from benchmarks.altered_video import Altered
from fscal import Clip, Localizer, Result
from fscal.annotations.marks import Mark
from fscal.datasets.annotated import read_annotations
from fscal.datasets.records import Episode
from fscal.evaluation import Pool, read_episodes
from fscal.evaluation.episodes import with_shots
from fscal.evaluation.metrics import USUAL_OVERLAP

Cells = dict[str, str]  # one track's column of a table, by row

_OVERLAPS = {"words": 0.3, "falls": 0.3}  # their labels are coarse
_SHOTS = 5
# Altered video needs new features, so each alteration gets only so many seconds of a track.
_QUERIES_S, _EXAMPLES_S = 160, 130


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}"


def share_of(flags: Iterable[bool]) -> str:
    flags = list(flags)
    return f"{percent(sum(flags) / len(flags))} of {len(flags)}" if flags else "-"


class Track:
    def __init__(self, episode_file: Path, localizer: Localizer, altered: Altered):
        self.folder, self.localizer, self.altered = episode_file.parent, localizer, altered
        self.name, self.stored = self.folder.name, read_episodes(episode_file)
        self.overlap = _OVERLAPS.get(self.name, USUAL_OVERLAP)
        self.most_shots = min(len(episode.supports) for episode in self.stored)
        self.shots = min(_SHOTS, self.most_shots)
        self.episodes = with_shots(self.stored, self.shots)
        self.searches: dict[object, Result] = {}

    def find(self, supports: Sequence[Clip], query: Clip, rejected: Sequence[Clip] = ()) -> Result:
        """Every detection, whatever its score. No search is made twice."""
        key = tuple(supports), query, tuple(rejected)
        if key not in self.searches:
            self.searches[key] = self.localizer.find(supports, query, 0, rejected)
        return self.searches[key]

    def hits(self, supports: Sequence[Clip], query: Clip) -> list[Clip]:
        """What a user gets, at the default threshold."""
        result = self.find(supports, query)
        return [
            Clip(query.path, d.start_s, d.end_s) for d in result.detections if d.score >= result.threshold
        ]

    def pool(self, episodes: Sequence[Episode]) -> Pool:
        return Pool(episodes, [self.find(e.supports, e.query).detections for e in episodes], self.overlap)

    def figures(self, pool: Pool) -> str:
        """AP, then F1 at the default threshold."""
        scores = pool.summarize(self.localizer.threshold)
        return f"{percent(scores.ap)}, {scores.f1:.2f}" if pool.targets.any() else "-"

    def seconds(self, clip: Clip) -> float:
        return (clip.end_s or self.localizer.describe(clip.path).duration_s) - clip.start_s

    @cached_property
    def marks(self) -> list[Mark]:
        """Those in the videos that the episodes use."""
        used = {clip.path for episode in self.stored for clip in (episode.query, *episode.supports)}
        return [
            mark for video in read_annotations(self.folder) if video.path in used for mark in video.instances
        ]

    def sources(self, clips: Iterable[Clip]) -> set[str]:
        """Of everything in the clips' videos."""
        paths = {clip.path for clip in clips}
        return paths | {mark.source for mark in self.marks if mark.video in paths}

    @cached_property
    def one_each(self) -> list[Episode]:
        """The first episode of each query and class."""
        return list({(e.query, e.label): e for e in reversed(self.episodes)}.values())[::-1]

    @cached_property
    def few_queries(self) -> list[Episode]:
        """The episodes of the shortest queries that hold a target."""
        queries = sorted(dict.fromkeys(e.query for e in self.episodes if e.targets), key=self.seconds)
        while queries[1:] and sum(map(self.seconds, queries)) > _QUERIES_S:
            queries.pop()
        return [episode for episode in self.episodes if episode.query in queries]

    @cached_property
    def few_examples(self) -> list[Episode]:
        """A few sets of supports, at least one of each class, each with every query of other sources."""
        labels = sorted({episode.label for episode in self.episodes})
        by_label = [[episode for episode in self.episodes if episode.label == label] for label in labels]
        episodes, clips = [], set[Clip]()
        for at, lender in enumerate(filter(None, chain(*zip_longest(*by_label)))):
            clips |= set(lender.supports)
            if at >= len(labels) and sum(map(self.seconds, clips)) > _EXAMPLES_S:
                break
            used = self.sources(lender.supports)
            episodes += [
                replace(episode, supports=lender.supports)
                for episode in self.one_each
                if episode.label == lender.label
                and (episode.query == lender.query or used.isdisjoint(self.sources([episode.query])))
            ]
        return episodes
