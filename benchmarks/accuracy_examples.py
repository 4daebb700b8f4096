"""Studies of the examples: how many there are, how they are given, and what a wrong one does."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks.accuracy_track import Cells, Track, percent, share_of
from fscal import Clip, Detection
from fscal.datasets.records import Episode
from fscal.evaluation import Pool
from fscal.evaluation.episodes import with_shots, with_wrong_supports
from fscal.timeline.spans import lies_mostly_in

_REVIEWED_EPISODES, _REVIEWED_VIDEOS, _REJECTED = 40, 3, 5


def shots(track: Track) -> Cells:
    return {
        f"{count}: AP, F1": track.figures(track.pool(with_shots(track.stored, count)))
        for count in range(1, track.most_shots + 1)
    }


def _given_as(track: Track, name: str, alter: Callable[[Clip], Clip]) -> Cells:
    episodes = track.few_examples
    altered = [replace(episode, supports=tuple(map(alter, episode.supports))) for episode in episodes]
    return {
        "Episodes": str(len(episodes)),
        "As time ranges: AP, F1": track.figures(track.pool(episodes)),
        f"As {name}: AP, F1": track.figures(track.pool(altered)),
    }


def trimmed(track: Track) -> Cells:
    return _given_as(track, "trimmed files", track.altered.trimmed)


def stills(track: Track) -> Cells:
    return _given_as(track, "their middle frames", track.altered.still)


def excerpts(track: Track) -> Cells:
    """For tracks in which some episodes' supports are cut from inside longer instances."""
    whole, cells = {mark.clip for mark in track.marks}, {}
    for name, is_whole in {"Whole instances": True, "Excerpts": False}.items():
        if episodes := [e for e in track.episodes if whole.issuperset(e.supports) == is_whole]:
            pieces = [
                sum(
                    lies_mostly_in((hit.start_s, hit.end_s), [target])
                    for hit in track.hits(e.supports, e.query)
                )
                for e in episodes
                for target in e.targets
            ]
            cells[f"{name}: AP, F1"] = track.figures(track.pool(episodes))
            cells[f"{name}: targets that come back in pieces, %"] = share_of(count > 1 for count in pieces)
    return cells


def inside(track: Track) -> Cells:
    """A query's first instance is one more example. Only its other instances are scored."""
    episodes = [
        e for e in track.one_each if e.targets[1:] and e.query.path not in {s.path for s in e.supports}
    ]
    if not episodes:
        return {}
    others, cells = [replace(e, targets=e.targets[1:]) for e in episodes], {"Episodes": str(len(episodes))}
    for name, is_marked in {"Without it": False, "With an example in the query": True}.items():
        pool = Pool(others, [found_elsewhere(track, e, is_marked) for e in episodes], track.overlap)
        cells[f"{name}: AP, F1"] = track.figures(pool)
        cells[f"{name}: others found, %"] = percent(pool.summarize(track.localizer.threshold).recall)
    return cells


def found_elsewhere(track: Track, episode: Episode, is_marked: bool) -> list[Detection]:
    """The detections outside the first target, which `is_marked` adds to the supports."""
    first = episode.targets[0]
    supports = [*episode.supports, *[Clip(episode.query.path, *first)] * is_marked]
    found = track.find(supports, episode.query).detections
    return [each for each in found if not lies_mostly_in((each.start_s, each.end_s), [first])]


def with_one_wrong(episodes: Sequence[Episode]) -> list[tuple[Episode, Episode, int]]:
    """Each episode, the same with one support of another of the track's classes, and that one's position."""
    own, spoiled = {(e.query, e.label): e for e in episodes}, []
    for number, lent in enumerate(with_wrong_supports(list(own.values()))):
        right = own[lent.query, lent.label]
        at = number % len(right.supports)
        supports = (*right.supports[:at], lent.supports[0], *right.supports[at + 1 :])
        spoiled.append((right, replace(right, supports=supports), at))
    return spoiled


def wrong(track: Track) -> Cells:
    if not (trials := with_one_wrong(track.one_each)):
        return {}
    right, spoiled, positions = zip(*trials, strict=True)
    before, after = (
        [track.find(e.supports, e.query).odd_supports for e in each] for each in (right, spoiled)
    )
    return {
        "All right: AP, F1": track.figures(track.pool(right)),
        "All right: one is pointed out, %": share_of(map(bool, before)),
        "One wrong: AP, F1": track.figures(track.pool(spoiled)),
        "One wrong: it is pointed out, %": share_of(
            at in odd for at, odd in zip(positions, after, strict=True)
        ),
        "One wrong: a right one is pointed out, %": share_of(
            bool(set(odd) - {at}) for at, odd in zip(positions, after, strict=True)
        ),
    }


def rejected(track: Track) -> Cells:
    """The user searches some of the supports' own videos first, and rejects the best hits that are wrong."""
    count = min(len(track.one_each), _REVIEWED_EPISODES)
    episodes = [track.one_each[at * len(track.one_each) // count] for at in range(count)]
    found = [track.find(e.supports, e.query, _mistakes(track, e)).detections for e in episodes]
    return {
        "Episodes": str(count),
        "Without counter-examples: AP, F1": track.figures(track.pool(episodes)),
        f"With up to {_REJECTED}: AP, F1": track.figures(Pool(episodes, found, track.overlap)),
    }


def _mistakes(track: Track, episode: Episode) -> list[Clip]:
    mistakes = []
    for path in dict.fromkeys(clip.path for clip in episode.supports[:_REVIEWED_VIDEOS]):
        true = [mark for mark in track.marks if (mark.action, mark.video) == (episode.label, path)]
        for hit in track.find(episode.supports, Clip(path)).detections:
            shared_s = sum(max(min(hit.end_s, m.end_s) - max(hit.start_s, m.start_s), 0) for m in true)
            if shared_s <= (hit.end_s - hit.start_s) / 10:  # a user would not reject a near miss
                mistakes.append((hit.score, Clip(path, hit.start_s, hit.end_s)))
    return [clip for _, clip in sorted(mistakes, key=lambda mistake: -mistake[0])[:_REJECTED]]
