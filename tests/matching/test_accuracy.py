"""Floors under the default method's accuracy, on a few drawn episodes of each kind of footage."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.accuracy_examples import with_one_wrong
from benchmarks.altered_video import Altered
from benchmarks.generated import camera
from benchmarks.generated.episodes import from_bouts
from benchmarks.generated.tracks import script_world
from fscal import Clip, Localizer
from fscal.evaluation import Pool
from fscal.evaluation.episodes import run_episodes
from fscal.timeline.spans import lies_mostly_in
from fscal.video import write_video

# AP, and F1 at the default threshold: a little under what is measured, since CPUs round differently.
FLOORS = {
    "cut": (0.28, 0.22),
    "paused": (0.55, 0.28),
    "flowing": (0.35, 0.30),
    "wide": (0.14, 0.00),
    "repeats": (0.72, 0.45),
    "brief": (0.10, 0.10),
    "states": (0.90, 0.85),
    "states from excerpts": (0.15, 0.25),  # set from a CPU without bfloat16, which scores lower
    "clips": (0.90, 0.80),
    "flicker": (0.38, 0.32),
    "trimmed files": (0.35, 0.09),
    "a wrong example": (0.58, 0.40),
    "an example in the query": (0.80, 0.43),
}
# The method scores 0 on these, and a floor of 0 would guard nothing. Strict, so that a gain is noticed.
NOT_REACHED = {"brief"}
SUBSET, SHOTS = "validation", 5  # no world of this subset is fitted on or reported


@pytest.fixture(scope="module")
def localizer():
    return Localizer(device="cpu")


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")

    @cache
    def drawn(kind, world=0):
        takes, episodes = script_world(kind, SUBSET, world)
        if kind == "states":  # two of its five videos, for time
            takes = dict(list(takes.items())[2:4])
            episodes = list(from_bouts(takes, np.random.default_rng(0)))
        elif kind == "wide":  # and two of its three wide ones
            dropped, _ = takes.popitem()
            episodes = [episode for episode in episodes if episode.query.path != dropped]
        for video, take in takes.items():
            write_video(folder / f"{video}.mp4", camera.frames(take), take.world.frame_rate)

        def filmed(clip):
            return Clip(folder / f"{clip.path}.mp4", clip.start_s, clip.end_s)

        return [
            replace(e, supports=tuple(map(filmed, e.supports[:SHOTS])), query=filmed(e.query))
            for e in episodes
        ]

    return drawn


def episodes_of(case, drawn, altered):
    match case:
        case "repeats":
            return [episode for world in range(2) for episode in drawn("repeats", world)]
        case "states from excerpts":
            return drawn("states")
        case "states":
            bouts = [(e.label, Clip(e.query.path, *bout)) for e in drawn("states") for bout in e.targets]
            return [
                replace(
                    e, supports=tuple(b for label, b in bouts if label == e.label and b.path != e.query.path)
                )
                for e in drawn("states")
            ]
        case "flicker":
            queries = sorted({episode.query.path for episode in drawn("paused")})[:2]
            return [
                replace(e, query=altered.flickering(e.query))
                for e in drawn("paused")
                if e.query.path in queries
            ]
        case "trimmed files":
            return [replace(e, supports=tuple(map(altered.trimmed, e.supports[:3]))) for e in drawn("paused")]
        case "a wrong example":
            return [spoiled for _, spoiled, _ in with_one_wrong(drawn("paused"))]
        case "an example in the query":
            return [
                replace(
                    e, supports=(Clip(e.query.path, *e.targets[0]), *e.supports[:2]), targets=e.targets[1:]
                )
                for e in drawn("paused")
                if e.targets[1:]
            ]
    return drawn(case)


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(
            case,
            marks=pytest.mark.xfail(
                case in NOT_REACHED, reason="not reached", raises=AssertionError, strict=True
            ),
        )
        for case in FLOORS
    ],
)
def test_accuracy_stays_above_its_floor(case, localizer, drawn, tmp_path):
    episodes = episodes_of(case, drawn, Altered(tmp_path))
    found = [result.detections for result in run_episodes(localizer, episodes)]
    if case == "an example in the query":  # finding the example itself is neither right nor wrong
        marked = [(e.supports[0].start_s, e.supports[0].end_s) for e in episodes]
        found = [
            [hit for hit in hits if not lies_mostly_in((hit.start_s, hit.end_s), [span])]
            for hits, span in zip(found, marked, strict=True)
        ]
    scores, (ap, f1) = Pool(episodes, found).summarize(localizer.threshold), FLOORS[case]
    measured = f"{case}: AP {scores.ap:.3f}, F1 {scores.f1:.3f} on {len(episodes)} episodes"
    print(measured)  # for raising the floors, with -s
    assert scores.ap >= ap and scores.f1 >= f1, measured
