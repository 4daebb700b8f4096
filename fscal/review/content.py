"""The results as the data that the page's script reads."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fscal.annotations.marks import Mark
from fscal.errors import InputError
from fscal.results.batch import Results, Search
from fscal.results.records import Detection
from fscal.review import paths
from fscal.review.thumbnails import Moment
from fscal.timeline.spans import total_s
from fscal.video.container import open_container
from fscal.video.records import VideoInfo

MAX_HITS = 50_000
MAX_NEAR_MISSES = 5_000
_CURVE_POINTS = 400
_MAX_LINES = 200


def lowest_threshold(results: Results) -> float:
    """How far down the slider goes: hours of video have more weak candidates than anyone will look at."""
    scores = np.sort([each.up_to for search in results.searches for _, each in search.candidates])[::-1]
    count = min(int((scores >= results.threshold).sum()) + MAX_NEAR_MISSES, MAX_HITS)
    return float(scores[count - 1]) if count < len(scores) else 0.0


def _middle(video: VideoInfo, span: Mark | Detection) -> Moment:
    return video, min((span.start_s + span.end_s) / 2, video.duration_s)


def moments(results: Results) -> list[Moment]:
    """What is worth a picture, the most useful first: examples, hits, then candidates below the threshold."""
    examples = [
        _middle(action.videos[mark.video], mark)
        for action in results.actions
        for mark in action.supports + action.counter_examples
    ]
    hits = [
        (results.threshold in thresholds, search.video, hit)
        for search in results.searches
        for hit, thresholds in search.candidates
        if thresholds.above < results.threshold
    ]
    hits.sort(key=lambda each: (not each[0], -each[2].score))
    return list(dict.fromkeys([*examples, *(_middle(video, hit) for _, video, hit in hits[:MAX_HITS])]))


def _curve(search: Search) -> list[int]:
    """The best score, in percent, in each of equal parts of the video."""
    curve = np.zeros(_CURVE_POINTS, int)
    scale = _CURVE_POINTS / search.video.duration_s
    for found in sorted(search.detections, key=lambda found: found.score):
        first = min(int(found.start_s * scale), _CURVE_POINTS - 1)
        curve[first : max(first + 1, round(found.end_s * scale))] = round(100 * found.score)
    return curve.tolist()


def _clock_start_s(video: VideoInfo) -> float:
    """Time zero on the file's own clock, from its header alone."""
    with suppress(InputError), open_container(video.path) as container:
        return max(0, container.start_time or 0) / 1e6
    return 0.0


def _file(video: VideoInfo, folder: Path) -> dict[str, Any]:
    return {
        "name": paths.shown(video.path, folder),
        "urls": paths.urls(video.full_path, folder),
        "duration": video.duration_s,
        "origin": _clock_start_s(video),
        "codec": video.codec,
        "isStill": video.is_still,
    }


def notices(results: Results, folder: Path) -> dict[str, list[str]]:
    """What a reader must know of the footage: lines under their headings."""
    notes = [(video.path, note) for video in results.by_video() for note in video.notes]
    groups = {
        "Not searched": list(results.failures.items()),
        "Searched only in part": [
            (path, f"{path}: {each.shortfall}") for path, each in results.partial.items()
        ],
        "Left out": [(path, f"{path}: {reason}") for path, reason in results.left_out.items()],
        "Notes": [(path, f"{path}: {note}") for path, note in notes],
    }
    # A reason may name a second file: the original of a link, or another part of the recording.
    others = [video.path for video in results.by_video()] + list(results.failures)
    return {
        heading: [
            paths.in_message(text, [path, *filter(text.__contains__, others)], folder)
            for path, text in lines[:_MAX_LINES]
        ]
        + [f"and {len(lines) - _MAX_LINES:,} more, in segments.json"] * (len(lines) > _MAX_LINES)
        for heading, lines in groups.items()
        if lines
    }


def content(results: Results, folder: Path, pictures: Mapping[Moment, str]) -> dict[str, Any]:
    files: dict[VideoInfo, int] = {}
    actions = {action.name: at for at, action in enumerate(results.actions)}
    floor = lowest_threshold(results)
    searches = [
        {
            "file": files.setdefault(search.video, len(files)),
            "action": actions[search.action],
            "curve": _curve(search),
            "searched": total_s(search.searched),
            "isPartial": bool(search.gaps),
            "hits": [
                [
                    *((padded := search.padded(hit)).start_s, padded.end_s, hit.start_s, hit.end_s),
                    *(hit.score, thresholds.up_to, thresholds.above),
                    pictures.get(_middle(search.video, hit)),
                ]
                for hit, thresholds in search.candidates
                if thresholds.up_to >= floor
            ],
        }
        for search in results.searches
    ]
    examples = [
        {
            "file": files.setdefault(action.videos[example.video], len(files)),
            "action": actions[action.name],
            "start": example.start_s,
            "end": example.end_s,
            "verdict": verdict,
            "isOdd": example in action.odd,
            "picture": pictures.get(_middle(action.videos[example.video], example)),
        }
        for action in results.actions
        for verdict, group in [("accept", action.supports), ("reject", action.counter_examples)]
        for example in group
    ]
    return {
        "key": results.key,
        "threshold": results.threshold,
        "floor": floor,
        "crop": results.crop and asdict(results.crop),
        "actions": list(actions),
        "files": [_file(video, folder) for video in files],
        "examples": examples,
        "searches": searches,
    }
