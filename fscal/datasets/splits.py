"""Giving each class to training, validation or testing."""

import logging
import random
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import AliasChoices, Field

from fscal.annotations.names import keyword
from fscal.annotations.parsing import Schema, read_json
from fscal.datasets.annotated import SUBSETS, AnnotatedVideo
from fscal.datasets.sampling import labels_of
from fscal.errors import InputError

log = logging.getLogger(__name__)
_HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Split:
    subsets: Mapping[str, str]  # by class
    pools_videos: bool  # whether a video serves wherever its classes do, or only in its own subset

    def apply(self, videos: Sequence[AnnotatedVideo]) -> list[AnnotatedVideo]:
        """A video is listed in each subset that it serves, with the other classes marked as ignored."""
        listed = []
        for video in videos:
            for subset in SUBSETS if self.pools_videos else [video.subset]:
                ignored = [self.subsets.get(instance.action) != subset for instance in video.instances]
                if not all(ignored):
                    marked = (i._replace(ignored=x) for i, x in zip(video.instances, ignored, strict=True))
                    listed.append(replace(video, subset=subset, instances=tuple(marked)))
        return listed


class _Classes(Schema):
    training: list[str] = Field(validation_alias=AliasChoices("train", "training"))
    validation: list[str] = Field(validation_alias=AliasChoices("val", "validation"))
    testing: list[str] = Field(validation_alias=AliasChoices("test", "testing"))


def read_split(path: Path, videos: Sequence[AnnotatedVideo]) -> Split:
    listed: dict[str, str] = {}
    for subset, labels in read_json(path, _Classes):
        for label in labels:
            if listed.setdefault(keyword(label), subset) != subset:
                raise InputError(f"{path}: {label!r} is in two subsets")
    subsets = {label: listed[keyword(label)] for label in labels_of(videos) if keyword(label) in listed}
    if not subsets:
        raise InputError(f"{path}: the annotations have none of these classes")
    return Split(subsets, pools_videos=True)


def own_split(videos: Sequence[AnnotatedVideo]) -> Split | None:
    """The annotations' subsets, if those divide most classes. A shared class goes to the earliest."""
    homes = defaultdict(set)
    for video in videos:
        for instance in video.instances:
            homes[instance.action].add(video.subset)
    subsets = {label: min(found, key=SUBSETS.index) for label, found in homes.items()}
    divided = 2 * sum(len(found) == 1 for found in homes.values()) > len(homes)
    if divided and set(subsets.values()) not in ({"training"}, {"validation"}):
        return Split(subsets, pools_videos=False)
    return None


def random_split(videos: Sequence[AnnotatedVideo], shots: int, seed: int, trained: Collection[str]) -> Split:
    """80, 10 and 10%. A held-out class needs a source for the query and one for each support.

    `trained` classes are never held out.
    """
    instances = [instance for video in videos for instance in video.instances]
    paths = Counter(label for label, _ in {(i.action, i.video) for i in instances})
    sources = Counter(label for label, _ in {(i.action, i.source) for i in instances})
    plentiful = sorted(
        label for label, count in (paths & sources).items() if count > shots and label not in trained
    )
    count = min(max(round(_HELD_OUT_SHARE * len(paths)), 1), len(plentiful) // 3)
    if not count:
        log.warning("no class is held out: that needs three that are each in %d videos (--shots)", shots + 1)
    chosen = random.Random(seed).sample(plentiful, 2 * count)
    subsets = dict.fromkeys(paths, "training") | dict.fromkeys(chosen[:count], "validation")
    return Split(subsets | dict.fromkeys(chosen[count:], "testing"), pools_videos=True)
