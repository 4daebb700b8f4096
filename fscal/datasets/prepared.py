"""One revision of a data set: its queries by subset, its fixed episodes and its statistics."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from fscal.annotations.marks import Exclusion
from fscal.datasets.annotated import SUBSETS, AnnotatedVideo, write_annotations
from fscal.datasets.episodes import write_episodes
from fscal.datasets.records import Episode
from fscal.datasets.sampling import EpisodeSampler, labels_of
from fscal.datasets.splits import Split


@dataclass(frozen=True)
class Statistics:
    """Means are over the queries; those of lengths are None if a length is unknown."""

    classes: int
    videos: int
    queries: int
    instances: int
    instances_per_query: float
    query_s: float | None
    query_frames: float | None
    instance_s: float
    episodes: int


@dataclass(frozen=True)
class Revision:
    """Paths are video ids."""

    queries: list[AnnotatedVideo]
    episodes: dict[str, list[Episode]]  # by subset
    exclusions: list[Exclusion]

    def statistics(self, frame_rate: float) -> dict[str, Statistics]:
        result = {}
        for subset in SUBSETS:
            if not (queries := [query for query in self.queries if query.subset == subset]):
                continue
            lengths_s = [end_s - q.start_s for q in queries if (end_s := q.end_s or q.duration_s)]
            query_s = fmean(lengths_s) if len(lengths_s) == len(queries) else None
            instances = [i for query in queries for i in query.instances if not i.ignored]
            result[subset] = Statistics(
                classes=len(labels_of(queries)),
                videos=len({query.path for query in queries}),
                queries=len(queries),
                instances=len(instances),
                instances_per_query=len(instances) / len(queries),
                query_s=query_s,
                query_frames=query_s and query_s * frame_rate,
                instance_s=fmean(i.end_s - i.start_s for i in instances),
                episodes=len(self.episodes.get(subset, ())),
            )
        return result

    def write(self, folder: Path, videos: Path | None) -> None:
        write_annotations(folder, self.queries, videos)
        for subset, episodes in self.episodes.items():
            write_episodes(folder / f"episodes_{subset}.json", episodes, videos, id_of=str)


def make_revision(
    queries: Sequence[AnnotatedVideo],
    split: Split,
    counts: Mapping[str, int],
    shots: int,
    seed: int,
) -> Revision:
    """`counts` gives the number of episodes for each subset that has fixed ones."""
    listed, episodes = split.apply(queries), {}
    used = {(i.video, i.action) for query in listed for i in query.instances if not i.ignored}
    left_out = [
        i.excluded(
            "its class is " + ("not in this video's subset" if i.action in split.subsets else "in no subset")
        )
        for query in queries
        for i in query.instances
        if (i.video, i.action) not in used
    ]
    for subset, count in counts.items():
        members = [query for query in listed if query.subset == subset]
        sampler = EpisodeSampler(members, labels_of(members))
        drawn, lacking = sampler.complete_episodes(count, shots, random.Random(f"{seed} {subset}"))
        reason = f"class without episodes: too few videos or sources for {shots} supports"
        left_out += [Exclusion(reason, label=label) for label in lacking]
        if drawn:
            episodes[subset] = drawn
    return Revision(listed, episodes, left_out)
