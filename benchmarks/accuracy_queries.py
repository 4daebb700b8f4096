"""Studies of the queries: another framing, flicker, short files, and footage without the action."""

import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean, median

from benchmarks.accuracy_track import Cells, Track, share_of
from fscal import Clip
from fscal.timeline.spans import lies_mostly_in

_REEL_S, _DRAWS = 70, 5


def _filmed(track: Track, name: str, alter: Callable[[Clip], Clip]) -> Cells:
    episodes = track.few_queries
    return {
        "Episodes": str(len(episodes)),
        "As filmed: AP, F1": track.figures(track.pool(episodes)),
        f"{name}: AP, F1": track.figures(track.pool([replace(e, query=alter(e.query)) for e in episodes])),
    }


def wide(track: Track) -> Cells:
    return _filmed(track, "As a ninth of the picture", track.altered.wide)


def flicker(track: Track) -> Cells:
    return _filmed(track, "Flickering", track.altered.flickering)


def short(track: Track) -> Cells:
    """One instance is the whole query file. The files are those of the study of trimmed examples."""
    clips = {clip for episode in track.few_examples for clip in episode.supports}
    others, own = [], []  # the outcome in the whole video, and in the file
    for mark in (mark for mark in track.marks if mark.clip in clips):
        span, file = (mark.start_s, mark.end_s), track.altered.trimmed(mark.clip)
        for episode in (each for each in track.one_each if each.query == Clip(mark.video)):
            around, alone = track.hits(episode.supports, episode.query), track.hits(episode.supports, file)
            spans = [(hit.start_s, hit.end_s) for hit in around]
            if episode.label == mark.action:
                is_found = any(_iou(span, each) >= track.overlap for each in spans)
                own.append(
                    (is_found, any(track.seconds(h) >= track.overlap * track.seconds(file) for h in alone))
                )
            elif not any(_iou(span, target) for target in episode.targets):
                others.append((any(lies_mostly_in(each, [span]) for each in spans), bool(alone)))
    return {
        "Something else, in its video: gives a hit, %": share_of(whole for whole, _ in others),
        "Something else, as a file: gives a hit, %": share_of(alone for _, alone in others),
        "The action, in its video: found, %": share_of(whole for whole, _ in own),
        "The action, as a file: found, %": share_of(alone for _, alone in own),
    }


def _iou(one: tuple[float, float], other: tuple[float, float]) -> float:
    return max(min(one[1], other[1]) - max(one[0], other[0]), 0) / (max(*one, *other) - min(*one, *other))


def lookalikes(track: Track) -> Cells:
    """False hits in the track's other actions, joined. About a minute is searched, and scaled to an hour."""
    pool, hours = track.pool(track.episodes), sum(track.seconds(e.query) for e in track.episodes) / 3600
    false = ((pool.scores >= track.localizer.threshold) & ~pool.hits[0]).sum()
    cells = {"The track's own queries: false hits an hour": f"{false / hours:.0f}"}
    if trials := list(_reels(track)):
        rates = [len(track.hits(supports, reel)) * 3600 / track.seconds(reel) for supports, reel in trials]
        cells["Joined: searches, mean seconds"] = (
            f"{len(trials)}, {fmean(track.seconds(r) for _, r in trials):.0f}"
        )
        cells["Joined: false hits scaled to an hour, mean, median"] = (
            f"{fmean(rates):.0f}, {median(rates):.0f}"
        )
        cells["Joined: returns nothing, %"] = share_of(rate == 0 for rate in rates)
    return cells


def _reels(track: Track) -> Iterator[tuple[list[Clip], Clip]]:
    """Supports, and a video without their action. Half of the classes share one, made of the others.

    No source gives both, or a support's surroundings would show the method what to reject.
    """
    choose, labels = random.Random(0), sorted({episode.label for episode in track.episodes})
    sources = sorted({mark.source for mark in track.marks})
    lenders = set(choose.sample(sources, min(max(track.shots, len(sources) // 2), len(sources))))
    for asked in (labels[::2], labels[1::2]):
        others = [m.clip for m in track.marks if m.action not in asked and m.source not in lenders]
        choose.shuffle(others)
        while others[1:] and sum(map(track.seconds, others)) > _REEL_S:
            others.pop()
        for label in asked if others else ():
            offered = [mark for mark in track.marks if mark.action == label and mark.source in lenders]
            for _ in range(_DRAWS if len(offered) >= track.shots else 0):
                shuffled = choose.sample(offered, len(offered))
                one_a_source = {mark.source: mark for mark in shuffled}.values()
                supports = list(dict.fromkeys(mark.clip for mark in (*one_a_source, *shuffled)))
                yield supports[: track.shots], track.altered.joined(others)
