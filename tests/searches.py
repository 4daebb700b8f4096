"""Small videos, scripted findings and ready-made results for the search, the exports and the report."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import torch

from fscal.annotations.marks import Mark
from fscal.results.batch import Action, Results
from fscal.results.records import Detection, Result
from fscal.results.shaping import Shaping
from fscal.search.collecting import searches_of
from fscal.search.method import Findings
from fscal.video import probe, write_video
from fscal.video.records import VideoInfo

LEVELS_PER_S = 20
BASIC = "--support", "a.mp4", "--query", "videos", "--out", "out"


def clock_video(path, seconds=10, blue=0):
    """Its red level tells the time. `blue` makes its content differ from another's."""
    frames = (
        np.full((36, 64, 3), (at * LEVELS_PER_S // 10, 0, blue), np.uint8) for at in range(10 * seconds)
    )
    write_video(path, frames, 10)
    return str(path)


def info(path, duration_s=100.0, frame_rate=Fraction(25), codec="h264", **others):
    return VideoInfo(str(path), duration_s, frame_rate, 64, 36, codec, **others)


def results_of(found, threshold=0.5, shaping=None, failures=None, supports=None, odd=()):
    """`found` maps (video, action) to (start, end, score) triples; a support is (video, start, end)."""
    searches = []
    for (video, action), triples in found.items():
        result = Result(video, tuple(Detection(*triple) for triple in triples), threshold)
        searches += searches_of(action, [result], shaping or Shaping())
    supports = supports or [(searches[0].video, 0, 1)]
    names, videos = (
        dict.fromkeys(action for _, action in found),
        {video.path: video for video, *_ in supports},
    )
    marks = tuple(Mark(video.path, "", *span) for video, *span in supports)
    pieces, odd = {mark: [mark.clip] for mark in marks}, frozenset(marks[at] for at in odd)
    actions = tuple(Action(name, marks, (), pieces, videos, odd) for name in names)
    return Results(actions, tuple(searches), failures or {}, threshold, "key")


def segments(folder="out"):
    results = json.loads(Path(folder, "segments.json").read_text())["results"]
    return {video: [hit["segment"] for hit in hits] for video, hits in results.items()}


def listed(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir() if not path.name.startswith("."))


def coverage(folder="out"):
    return json.loads(Path(folder, "segments.json").read_text())["fscal"]


class Scripted:
    """A method that finds `found` in every video, or raises what `trouble` holds for the video's name."""

    threshold = 0.5

    def __init__(self):
        self.key = "scripted"
        self.found = [(6.0, 8.0, 0.9), (1.0, 2.5, 0.7), (3.0, 4.0, 0.2)]
        self.odd_supports = ()
        self.trouble = {}
        self.calls = []
        self.fps = None

    def describe(self, path):
        return probe(path, self.fps)

    def prepare(self, supports, counter_examples):
        for clip in supports:
            if error := self.trouble.get(Path(clip.path).name):
                raise error
        return lambda query, on_progress: self.search(supports, counter_examples, query[0].clip, on_progress)

    def search(self, supports, counter_examples, query, on_progress):
        if error := self.trouble.get(Path(query.path).name):
            raise error
        self.calls.append((list(supports), list(counter_examples), query.path))
        on_progress(query.end_s)
        table = torch.tensor(self.found, dtype=torch.float64).reshape(-1, 3)
        return Findings(table[:, :2], table[:, 2], self.odd_supports)
