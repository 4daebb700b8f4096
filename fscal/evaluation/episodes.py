"""Running a localizer and its controls over fixed episodes."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from fscal.datasets.flipping import with_flips
from fscal.datasets.records import Episode
from fscal.errors import InputError
from fscal.evaluation.metrics import USUAL_OVERLAP
from fscal.evaluation.report import Report
from fscal.evaluation.scores import Pool, check_overlap
from fscal.results.records import Detection, Result
from fscal.video.records import Clip

if TYPE_CHECKING:
    from fscal.search.localizer import Localizer

_OVERSHOOT_S = 1.0  # the official episodes' frames run on for up to 0.8 s after a video's end


def with_shots(episodes: Sequence[Episode], shots: int) -> list[Episode]:
    fewest = min(len(episode.supports) for episode in episodes)
    if not 1 <= shots <= fewest:
        raise InputError(f"{shots} shots were asked for, and these episodes allow 1 to {fewest}")
    return [replace(episode, supports=episode.supports[:shots]) for episode in episodes]


def with_wrong_supports(episodes: Sequence[Episode]) -> list[Episode]:
    """The same queries and targets, with the supports of a random episode of another class.

    Supports never come from the query's video. An episode that finds no such lender is left out.
    """
    return list(_lend_supports(episodes).values())


def _lend_supports(episodes: Sequence[Episode]) -> dict[int, Episode]:
    choose, result = random.Random(0), {}
    others = cache(lambda label: [episode for episode in episodes if episode.label != label])

    def lenders(label: str) -> Iterator[Episode]:
        """Random draws find one at once; the scan after them is for sets that have hardly any."""
        yield from choose.choices(episodes, k=20)
        yield from others(label)

    for position, episode in enumerate(episodes):
        for lender in lenders(episode.label):
            if lender.label != episode.label and all(s.path != episode.query.path for s in lender.supports):
                result[position] = replace(episode, supports=lender.supports)
                break
    return result


def run_episodes(
    localizer: "Localizer", episodes: Sequence[Episode], on_episode: Callable[[], None] = lambda: None
) -> list[Result]:
    results = []
    for episode in episodes:
        with with_flips(episode) as seen:
            results.append(localizer.find(seen.supports, seen.query, min_score=0))
        on_episode()
    return results


def clean_positions(episodes: Sequence[Episode]) -> list[int]:
    """Of the episodes none of whose stored supports comes from the query's video."""
    return [at for at, e in enumerate(episodes) if all(clip.path != e.query.path for clip in e.supports)]


def _fitted(episode: Episode, duration_of: Callable[[str], float]) -> Episode:
    def fit(clip: Clip) -> Clip:
        overshoots = clip.end_s and 0 < clip.end_s - duration_of(clip.path) <= _OVERSHOOT_S
        return type(clip)(clip.path, clip.start_s, duration_of(clip.path)) if overshoots else clip

    return replace(episode, supports=tuple(map(fit, episode.supports)), query=fit(episode.query))


def _whole(query: Clip, duration_s: float) -> list[Detection]:
    return [Detection(query.start_s, query.end_s or duration_s, 1.0)]


def evaluate_whole_clip(
    episodes: Sequence[Episode], duration_of: Callable[[str], float], overlap: float = USUAL_OVERLAP
) -> Report:
    """The guess that each query is all action, as the method. It needs no video where queries are ranges."""
    guesses = [_whole(e.query, e.query.end_s or duration_of(e.query.path)) for e in episodes]
    scores = Pool(episodes, guesses, overlap).summarize(0.5)
    clean = [episodes[at] for at in clean_positions(episodes)]
    part = evaluate_whole_clip(clean, duration_of, overlap) if 0 < len(clean) < len(episodes) else None
    return Report(len(episodes), 0, scores, scores, None, part, len(episodes) - len(clean))


def evaluate(
    localizer: "Localizer",
    episodes: Sequence[Episode],
    shots: int,
    on_progress: Callable[[float], None] = lambda share: None,
    *,
    overlap: float = USUAL_OVERLAP,
) -> Report:
    """Score a localizer and both controls. `on_progress` gets the share of the work just finished."""
    check_overlap(overlap)
    right, clean = with_shots(episodes, shots), clean_positions(episodes)
    lent = _lend_supports(right)
    duration_of = cache(lambda path: localizer.describe(path).duration_s)
    asked = [_fitted(episode, duration_of) for episode in (*right, *lent.values())]
    results = run_episodes(localizer, asked, lambda: on_progress(1 / len(asked)))
    misled, threshold = dict(zip(lent, results[len(right) :], strict=True)), results[0].threshold

    def report(positions: Sequence[int]) -> Report:
        members, wrong = [right[at] for at in positions], [at for at in positions if at in lent]
        guesses = [_whole(right[at].query, results[at].video.duration_s) for at in positions]
        strays = [misled[at].detections for at in wrong]
        control = Pool([lent[at] for at in wrong], strays, overlap) if wrong else None
        return Report(
            episodes=len(members),
            shots=shots,
            method=Pool(members, [results[at].detections for at in positions], overlap).summarize(threshold),
            whole_clip=Pool(members, guesses, overlap).summarize(threshold),
            wrong_supports=control.summarize(threshold) if control else None,
            own_video_episodes=len(set(positions) - set(clean)),
        )

    return replace(report(range(len(right))), clean=report(clean) if 0 < len(clean) < len(right) else None)
