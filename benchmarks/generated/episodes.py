"""Choosing a world's episodes."""

from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest

import numpy as np

from benchmarks.generated.scripts import SUPPORTS
from benchmarks.generated.takes import Take
from fscal.datasets.records import Episode
from fscal.video.records import Clip

Takes = Mapping[str, Take]  # by video id
_EXCERPT_S = 5


def label_of(video: str, action: int) -> str:
    """An action belongs to its world, whose name is a video's id less the last part."""
    return f"{video.rpartition('-')[0]}-action{action}"


def _clips(video: str, take: Take, action: int) -> list[Clip]:
    return [Clip(video, start_s, end_s) for each, start_s, end_s in take.instances if each == action]


def _episode(supports: list[Clip], query: str, take: Take, action: int) -> Episode:
    targets = tuple((clip.start_s, clip.end_s) for clip in _clips(query, take, action))
    return Episode(tuple(supports), Clip(query), targets, label_of(query, action))


def _offers(takes: Takes, rng: np.random.Generator) -> Iterator[tuple[list[Clip], str, int]]:
    """For each query and action, the instances elsewhere: one from each video before any gives a second."""
    lenders = [video for video, take in takes.items() if take.view != "wide"]
    queries = [video for video in takes if video not in lenders] or lenders
    for action in sorted({each.action for take in takes.values() for each in take.instances}):
        for query in queries:
            lists = [_clips(video, takes[video], action) for video in lenders if video != query]
            for each in (lists, *lists):
                rng.shuffle(each)
            yield [clip for clip in chain(*zip_longest(*lists)) if clip], query, action


def from_other_videos(takes: Takes, rng: np.random.Generator) -> Iterator[Episode]:
    """If the world has wide views, they are the queries and give no supports."""
    for offered, query, action in _offers(takes, rng):
        if len(offered) >= SUPPORTS:
            yield _episode(offered[:SUPPORTS], query, takes[query], action)


def from_bouts(takes: Takes, rng: np.random.Generator) -> Iterator[Episode]:
    """Whole bouts where there are enough, and excerpts from inside them."""
    yield from from_other_videos(takes, rng)
    for bouts, query, action in _offers(takes, rng):
        slots = [rng.permutation(np.arange(b.start_s + 1, b.end_s - _EXCERPT_S, _EXCERPT_S)) for b in bouts]
        lists = [
            [Clip(bout.path, round(at, 3), round(at + _EXCERPT_S, 3)) for at in starts.tolist()]
            for bout, starts in zip(bouts, slots, strict=True)
        ]
        if len(excerpts := [clip for clip in chain(*zip_longest(*lists)) if clip]) >= SUPPORTS:
            yield _episode(excerpts[:SUPPORTS], query, takes[query], action)


def from_the_query(takes: Takes, rng: np.random.Generator) -> Iterator[Episode]:
    """The first three cycles, three in a row from later on, and any three."""
    for video, take in takes.items():
        cycles = _clips(video, take, 0)
        later = rng.integers(1, len(cycles) - 2)
        for chosen in (range(3), range(later, later + 3), rng.permutation(len(cycles))[:3]):
            yield _episode([cycles[at] for at in chosen], video, take, 0)
