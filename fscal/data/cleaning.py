"""From a catalog to videos whose instances are sound, with a reason for each thing left out."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.names import Spellings
from fscal.data.annotations import AnnotatedVideo, Instance
from fscal.data.catalog import Catalog

_ROUNDING_S = 0.01  # an end that is cut by less is not worth listing


def _instances(marks: list[Mark], duration_s: float, left_out: list[Exclusion]) -> Iterator[Instance]:
    seen = set()
    for mark in sorted(marks, key=lambda mark: (mark.start_s, mark.end_s, mark.label)):
        start_s, end_s = max(mark.start_s, 0.0), min(mark.end_s, duration_s)
        faults = {
            "no label": not mark.label,
            "ends before it starts": mark.end_s < mark.start_s,
            "no length": mark.end_s == mark.start_s,
            "outside the video": end_s <= start_s,
            "repeats another": (mark.label, start_s, end_s) in seen,
        }
        if reason := next((reason for reason, applies in faults.items() if applies), None):
            left_out.append(mark.excluded(reason))
            continue
        if max(start_s - mark.start_s, mark.end_s - end_s) > _ROUNDING_S:
            left_out.append(mark.excluded("the part outside the video; the rest is kept"))
        seen.add((mark.label, start_s, end_s))
        yield Instance(mark.video, start_s, end_s, mark.label, mark.source or mark.video)


def clean(
    catalog: Catalog, background: Collection[str], on_progress: Callable[[float], None] = lambda share: None
) -> tuple[list[AnnotatedVideo], list[Exclusion]]:
    """Paths are video ids."""
    spelled = Spellings(mark.label for mark in catalog.marks)
    no_actions = set(map(spelled, background))
    left_out, marks = list(catalog.exclusions), defaultdict[str, list[Mark]](list)
    for mark in catalog.marks:
        if spelled(mark.label) in no_actions:
            left_out.append(mark.excluded("background"))
        else:
            marks[mark.video].append(replace(mark, label=spelled(mark.label)))

    videos, library = [], catalog.library
    for name, facts in sorted(catalog.videos.items()):
        on_progress(1 / len(catalog.videos))
        duration_s = catalog.duration_s(name) if marks[name] else None
        if marks[name] and name in library.problems:
            reason = "unreadable video" if library.has_file(name) else "missing video"
            left_out.append(Exclusion(reason, name, place=library.problems[name]))
        elif instances := tuple(_instances(marks[name], duration_s or math.inf, left_out)):
            videos.append(AnnotatedVideo(name, facts.subset or "training", instances, duration_s=duration_s))
        else:
            left_out.append(Exclusion("video without an action", name))
    return videos, left_out
