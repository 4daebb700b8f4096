"""Drawing episodes from annotated videos, and holding classes out for validation."""

import logging
import random
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from fscal.annotations.marks import Mark
from fscal.datasets.annotated import AnnotatedVideo
from fscal.datasets.records import Episode
from fscal.errors import InputError

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.2
_TRIES = 5  # supports are drawn greedily, so a draw can fall short where another would not


@dataclass(frozen=True)
class Draw:
    """A query that shows `label`. The supports show it too or, in a negative episode, an absent class."""

    query: AnnotatedVideo
    label: str
    supports: tuple[Mark, ...]

    @property
    def negative(self) -> bool:
        return self.supports[0].action != self.label

    def episode(self) -> Episode:
        label = self.supports[0].action
        targets = tuple((i.start_s, i.end_s) for i in self.query.instances if i.action == label)
        return Episode(tuple(i.clip for i in self.supports), self.query.clip, targets, label)


class EpisodeSampler:
    """Episodes of the given classes. The query and its supports all differ in video and in source."""

    def __init__(self, videos: Sequence[AnnotatedVideo], labels: Collection[str]):
        self.instances: dict[str, list[Mark]] = defaultdict(list)
        for instance in (
            i for video in videos for i in video.instances if i.action in labels and not i.ignored
        ):
            self.instances[instance.action].append(instance)
        self.queries: dict[str, list[AnnotatedVideo]] = defaultdict(list)
        for video in videos:
            used = self._used_by(video)
            for label in self.instances.keys() & labels_of([video]):
                if any(used.isdisjoint((i.video, i.source)) for i in self.instances[label]):
                    self.queries[label].append(video)
        self.labels = sorted(self.queries)  # those with which an episode can be made

    def usable_instances(self) -> list[Mark]:
        return [instance for label in self.labels for instance in self.instances[label]]

    @staticmethod
    def _used_by(video: AnnotatedVideo) -> set[str]:
        return {video.path, *(instance.source for instance in video.instances)}

    def _supports(self, label: str, query: AnnotatedVideo, shots: int, choose: random.Random) -> list[Mark]:
        used, pool, supports = self._used_by(query), self.instances[label], list[Mark]()
        for instance in choose.sample(pool, len(pool)):
            if len(supports) < shots and used.isdisjoint((instance.video, instance.source)):
                supports.append(instance)
                used |= {instance.video, instance.source}
        return supports

    def draw(
        self, choose: random.Random, shots: int, negative_share: float, label: str | None = None
    ) -> Draw:
        """Up to `shots` supports: fewer where the class has too few sources."""
        label = label or choose.choice(self.labels)
        query = choose.choice(self.queries[label])
        present, supports = {instance.action for instance in query.instances}, []
        if choose.random() < negative_share and (absent := [o for o in self.labels if o not in present]):
            supports = self._supports(choose.choice(absent), query, shots, choose)
        return Draw(query, label, tuple(supports or self._supports(label, query, shots, choose)))

    def fixed_episodes(self, count: int, shots: int, negative_share: float) -> list[Episode]:
        """Always the same ones, with the classes in turn. Every class's first has a target."""
        choose, classes = random.Random(0), len(self.labels)
        return [
            self.draw(choose, shots, negative_share * (n >= classes), self.labels[n % classes]).episode()
            for n in range(count)
        ]

    def _complete(self, label: str, shots: int, choose: random.Random) -> Iterator[Episode]:
        """Without end, every query once before any comes again; nothing if none can have `shots` supports."""
        waiting = deque(choose.sample(self.queries[label], len(self.queries[label])))
        proven: dict[int, list[Mark]] = {}
        while waiting:
            query = waiting.popleft()
            draws = (self._supports(label, query, shots, choose) for _ in range(_TRIES))
            if supports := next((drawn for drawn in draws if len(drawn) == shots), proven.get(id(query))):
                proven[id(query)] = supports
                waiting.append(query)
                yield Draw(query, label, tuple(supports)).episode()

    def complete_episodes(
        self, count: int, shots: int, choose: random.Random
    ) -> tuple[list[Episode], list[str]]:
        """Episodes with exactly `shots` supports, the classes in turn; and the classes that allow none."""
        streams = {label: self._complete(label, shots, choose) for label in self.labels}
        episodes = [first for stream in streams.values() if (first := next(stream, None))]
        usable = [episode.label for episode in episodes]
        episodes += [next(streams[label]) for label in islice(cycle(usable), max(count - len(usable), 0))]
        return episodes[:count], sorted(self.instances.keys() - set(usable))


def labels_of(videos: Sequence[AnnotatedVideo]) -> set[str]:
    return {instance.action for video in videos for instance in video.instances if not instance.ignored}


def split_classes(videos: Sequence[AnnotatedVideo], origin: str) -> tuple[EpisodeSampler, EpisodeSampler]:
    """Samplers for training and validation that share no class. The testing subset is not used."""
    training = [video for video in videos if video.subset == "training"]
    validation = [video for video in videos if video.subset == "validation"]
    seen = labels_of(training)
    samplers = EpisodeSampler(training, seen), EpisodeSampler(validation, labels_of(validation) - seen)
    pooled = training + validation
    if not (samplers[0].labels and samplers[1].labels):
        labels = EpisodeSampler(pooled, labels_of(pooled)).labels
        if len(labels) < 2:
            raise InputError(
                f"{origin}: training needs two classes that each appear in two videos of different "
                f"sources outside the testing subset, and there are {len(labels)}"
            )
        held_out = set(random.Random(0).sample(labels, max(round(_HELD_OUT_SHARE * len(labels)), 1)))
        log.info("no validation class is new to training, so these are held out: %s", sorted(held_out))
        samplers = EpisodeSampler(pooled, set(labels) - held_out), EpisodeSampler(pooled, held_out)
    if unused := labels_of(pooled) - {*samplers[0].labels, *samplers[1].labels}:
        log.warning("%s: leaving out classes with only one video or source: %s", origin, sorted(unused))
    return samplers
