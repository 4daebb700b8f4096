"""An answer as the data that the page's script reads."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fscal.answer import Answer, Example, Search
from fscal.errors import InputError
from fscal.records import Hit, VideoInfo
from fscal.report import paths
from fscal.report.thumbnails import Moment
from fscal.spans import total_s
from fscal.video.container import open_container

MAX_HITS = 50_000
MAX_NEAR_MISSES = 5_000
_CURVE_POINTS = 400
_MAX_LINES = 200


def lowest_threshold(answer: Answer) -> float:
    """How far down the slider goes: hours of video have more weak candidates than anyone will look at."""
    scores = np.sort([hit.complete_at for search in answer.searches for hit in search.candidates])[::-1]
    count = min(int((scores >= answer.threshold).sum()) + MAX_NEAR_MISSES, MAX_HITS)
    return float(scores[count - 1]) if count < len(scores) else 0.0


def _example_moment(example: Example) -> Moment:
    return example.video, (example.clip.start_s + (example.clip.end_s or example.video.duration_s)) / 2


def _hit_moment(search: Search, hit: Hit) -> Moment:
    return search.video, min(sum(hit.unpadded_s) / 2, search.video.duration_s)


def moments(answer: Answer) -> list[Moment]:
    """What is worth a picture, the most useful first: examples, hits, then candidates below the threshold."""
    examples = [each for action in answer.actions for each in action.supports + action.counter_examples]
    hits = [
        (search, hit)
        for search in answer.searches
        for hit in search.candidates
        if hit.replaced_at < answer.threshold
    ]
    hits.sort(key=lambda pair: (not pair[1].exists_at(answer.threshold), -pair[1].score))
    ranked = [_hit_moment(*pair) for pair in hits[:MAX_HITS]]
    return list(dict.fromkeys([*map(_example_moment, examples), *ranked]))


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


def notices(answer: Answer, folder: Path) -> dict[str, list[str]]:
    """What a reader must know of the footage: lines under their headings."""
    notes = [(video.path, note) for video in answer.by_video() for note in video.notes]
    groups = {
        "Not searched": list(answer.failures.items()),
        "Searched only in part": [
            (path, f"{path}: {each.shortfall}") for path, each in answer.partial.items()
        ],
        "Left out": [(path, f"{path}: {reason}") for path, reason in answer.left_out.items()],
        "Notes": [(path, f"{path}: {note}") for path, note in notes],
    }
    # A reason may name a second file: the original of a link, or another part of the recording.
    others = [video.path for video in answer.by_video()] + list(answer.failures)
    return {
        heading: [
            paths.in_message(text, [path, *filter(text.__contains__, others)], folder)
            for path, text in lines[:_MAX_LINES]
        ]
        + [f"and {len(lines) - _MAX_LINES:,} more, in segments.json"] * (len(lines) > _MAX_LINES)
        for heading, lines in groups.items()
        if lines
    }


def content(answer: Answer, folder: Path, pictures: Mapping[Moment, str]) -> dict[str, Any]:
    files: dict[VideoInfo, int] = {}
    actions = {action.name: at for at, action in enumerate(answer.actions)}
    floor = lowest_threshold(answer)
    searches = [
        {
            "file": files.setdefault(search.video, len(files)),
            "action": actions[search.action],
            "curve": _curve(search),
            "searched": total_s(search.searched),
            "isPartial": bool(search.gaps),
            "hits": [
                [
                    *(hit.start_s, hit.end_s, *hit.unpadded_s),
                    *(hit.score, hit.complete_at, hit.replaced_at),
                    pictures.get(_hit_moment(search, hit)),
                ]
                for hit in search.candidates
                if hit.complete_at >= floor
            ],
        }
        for search in answer.searches
    ]
    examples = [
        {
            "file": files.setdefault(example.video, len(files)),
            "action": actions[action.name],
            "start": example.clip.start_s,
            "end": example.clip.end_s,
            "verdict": verdict,
            "isOdd": example.is_odd,
            "picture": pictures.get(_example_moment(example)),
        }
        for action in answer.actions
        for verdict, group in [("accept", action.supports), ("reject", action.counter_examples)]
        for example in group
    ]
    return {
        "key": answer.key,
        "threshold": answer.threshold,
        "floor": floor,
        "crop": answer.crop and asdict(answer.crop),
        "actions": list(actions),
        "files": [_file(video, folder) for video in files],
        "examples": examples,
        "searches": searches,
    }
