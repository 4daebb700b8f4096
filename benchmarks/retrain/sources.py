"""The episodes that the combination is fitted on. None asks for a class or a video of a test."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

from fscal import Clip
from fscal.annotations.marks import Mark
from fscal.datasets.annotated import read_annotations
from fscal.datasets.episodes import read_episodes
from fscal.datasets.records import Episode
from fscal.datasets.sampling import EpisodeSampler, labels_of

_TRAINING_SHARE = 4  # every fourth training video of `everyday` is as good as all
_MOST_SHOTS, _ABSENT_SHARE, _FEWEST_INSTANCES = 10, 0.25, 12


@dataclass(frozen=True)
class Source:
    """`track` is what is left out as a whole in cross-validation."""

    track: str
    is_drawn: bool
    episodes: Iterator[Episode]
    marks: list[Mark]

    @property
    def is_small(self) -> bool:
        return self.is_drawn or self.track == "repeats"


def sources(tracks: Path, drawn: Path, choose: random.Random) -> Iterator[Source]:
    for file in sorted(tracks.glob("*/episodes_validation.json")):
        listed, videos = read_episodes(file), read_annotations(file.parent)
        tested = {episode.label for episode in read_episodes(file.with_name("episodes_testing.json"))}
        training = sorted((video for video in videos if video.subset == "training"), key=lambda v: v.path)
        for own in filter(
            None, [[v for v in videos if v.subset == "validation"], training[::_TRAINING_SHARE]]
        ):
            marks = [mark for video in own for mark in video.instances]
            counts = {label: sum(mark.action == label for mark in marks) for label in labels_of(own) - tested}
            labels = {
                label for label, count in counts.items() if count >= _FEWEST_INSTANCES or own[0] in training
            }
            sampler = EpisodeSampler(own, labels | {episode.label for episode in listed})
            episodes = _repeated(listed, choose) if _is_own(listed[0]) else _sampled(sampler, choose)
            yield Source(file.parent.name, False, episodes, marks)
    for file in sorted(drawn.glob("*/episodes_training.json")):
        marks = [mark for video in read_annotations(file.parent) for mark in video.instances]
        yield Source(f"drawn {file.parent.name}", True, _repeated(read_episodes(file), choose), marks)


def _is_own(episode: Episode) -> bool:
    return episode.supports[0].path == episode.query.path


def _sampled(sampler: EpisodeSampler, choose: random.Random) -> Iterator[Episode]:
    for label in cycle(sampler.labels):
        yield sampler.draw(choose, _MOST_SHOTS, _ABSENT_SHARE, label).episode()


def _repeated(episodes: list[Episode], choose: random.Random) -> Iterator[Episode]:
    """With the supports in a new order, and new ones where they come from the query."""
    for episode in cycle(choose.sample(episodes, len(episodes))):
        cycles = [Clip(episode.query.path, *each) for each in episode.targets]
        offered = cycles if _is_own(episode) else episode.supports
        yield replace(episode, supports=tuple(choose.sample(offered, len(episode.supports))))
