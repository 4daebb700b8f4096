"""From a catalog to videos whose instances are sound, with a reason for each thing left out."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from fscal.annotations.activitynet import subset_name
from fscal.annotations.catalog import Catalog, Facts
from fscal.annotations.marks import Exclusion, Mark, blaming
from fscal.annotations.names import Spellings
from fscal.datasets.annotated import AnnotatedVideo
from fscal.datasets.video_folder import VideoFolder, video_ids
from fscal.errors import InputError

_ROUNDING_S = 0.01  # an end that is cut by less is not worth listing


def _instances(marks: list[Mark], duration_s: float, left_out: list[Exclusion]) -> Iterator[Mark]:
    seen = set()
    for mark in sorted(marks, key=lambda mark: (mark.start_s, mark.end_s, mark.action)):
        if math.isnan(mark.end_s - mark.start_s):
            raise InputError(f"{mark.place}: times in frames need the frame rate; give --fps or --videos")
        start_s, end_s = max(mark.start_s, 0.0), min(mark.end_s, duration_s)
        faults = {
            "no label": not mark.action,
            "ends before it starts": mark.end_s < mark.start_s,
            "no length": mark.end_s == mark.start_s,
            "a whole video of unknown length": end_s == math.inf,
            "outside the video": end_s <= start_s,
            "repeats another": (mark.action, start_s, end_s) in seen,
        }
        if reason := next((reason for reason, applies in faults.items() if applies), None):
            left_out.append(mark.excluded(reason))
            continue
        if _ROUNDING_S < max(start_s - mark.start_s, mark.end_s - end_s) < math.inf:
            left_out.append(mark.excluded("the part outside the video; the rest is kept"))
        seen.add((mark.action, start_s, end_s))
        yield Mark(mark.video, mark.action, start_s, end_s, source=mark.source or mark.video)


def _subset(facts: Sequence[Facts]) -> str:
    for each in reversed(facts):
        if each.subset:
            with blaming(each.place):
                return subset_name(each.subset)
    return "training"


def _marks_by_video(
    catalog: Catalog, ids: Mapping[str, str], left_out: list[Exclusion]
) -> dict[str, list[Mark]]:
    spelled = Spellings(mark.action for mark in catalog.marks)
    no_actions, marks = set(map(spelled, catalog.choices.background)), defaultdict(list)
    for mark in catalog.marks:
        video_id, label = ids[mark.video], spelled(mark.action)
        if mark.verdict is False or label in no_actions:
            reason = "not accepted" if mark.verdict is False else "background"
            left_out.append(mark._replace(video=video_id).excluded(reason))
        else:
            marks[video_id].append(Mark(video_id, label, *mark[2:]))
    return marks


def clean(
    catalog: Catalog, folder: VideoFolder | None, on_progress: Callable[[float], None] = lambda share: None
) -> tuple[list[AnnotatedVideo], list[Exclusion]]:
    """Paths are video ids."""
    ids, names = video_ids(list(catalog.videos), folder), defaultdict(list)
    for name, video_id in ids.items():
        names[video_id].append(name)
    left_out = [replace(each, video=ids.get(each.video, each.video)) for each in catalog.exclusions]
    marks, videos = _marks_by_video(catalog, ids, left_out), []
    for video_id, spellings in sorted(names.items()):
        on_progress(1 / len(names))
        facts, own = [catalog.videos[name] for name in spellings], marks.get(video_id, [])
        subset, duration_s = (
            _subset(facts),
            next((each.duration_s for each in facts if each.duration_s), None),
        )
        try:
            duration_s = folder.describe(spellings[0]).duration_s if folder and own else duration_s
        except InputError as error:
            reason = "unreadable video" if folder and folder.has(spellings[0]) else "missing video"
            left_out.append(Exclusion(reason, video_id, place=str(error)))
            continue
        if instances := tuple(_instances(own, duration_s or math.inf, left_out)):
            videos.append(AnnotatedVideo(video_id, subset, instances, duration_s=duration_s))
        else:
            left_out.append(Exclusion("video without an action", video_id))
    return videos, left_out
