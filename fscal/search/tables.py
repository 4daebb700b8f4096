"""Examples from an annotation file: its marks, as clips of the videos that are at hand."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from fscal.annotations import reader
from fscal.annotations.boris import TOLERANCE_S
from fscal.annotations.catalog import Catalog
from fscal.annotations.choices import DEFAULT_CHOICES, Choices
from fscal.annotations.finder import Describe, VideoFinder
from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.names import Spellings
from fscal.errors import InputError
from fscal.video.records import Clip, VideoInfo

log = logging.getLogger(__name__)
POINT_REACH_S = 1.0  # an event without a length stands for this much video on either side
_RUNS_ON = "; if it runs on into a next part, give the parts as queries, with --join"
# The parts after a video in its recording, into which a range may run on.
Following = Callable[[str], Sequence[VideoInfo]]


def _clip(mark: Mark, catalog: Catalog, following: Following) -> Clip | None:
    """The range itself, or the video around an instant. None if it is too short to show anything."""
    path = catalog.finder.find(mark.video)
    if mark.end_s == math.inf:
        return Clip(path)
    info, start_s, end_s = catalog.finder.describe(mark.video), mark.start_s, mark.end_s
    if end_s < start_s:
        raise InputError(f"{start_s:g}-{end_s:g} s: a range must end after its start")
    last_s = info.duration_s
    if start_s < last_s < end_s:
        last_s += sum(part.duration_s for part in following(path))
    # Data sets overshoot by more than those who read their times off a player, or than a search does.
    is_past = (start_s if catalog.is_collection and mark.score is None else end_s) > last_s + TOLERANCE_S
    if is_past or end_s < 0 or info.duration_s <= start_s < end_s:
        raise InputError(
            f"{path}@{start_s:g}-{end_s:g}: the range lies outside the video,"
            f" which lasts {info.duration_s:.2f} s" + _RUNS_ON * (start_s < info.duration_s < end_s)
        )
    reach_s = POINT_REACH_S if start_s == end_s else 0
    start_s, end_s = max(start_s - reach_s, 0), min(end_s + reach_s, last_s)
    is_seen = end_s - start_s >= 0.5 / info.frame_rate or (info.is_still and end_s > start_s)
    return Clip(path, round(start_s, 9), round(end_s, 9)) if is_seen else None


def _warn(exclusions: Iterable[Exclusion]) -> None:
    """Once for each reason. What the user left out on purpose needs no warning."""
    alike = defaultdict(list)
    for exclusion in exclusions:
        if exclusion.reason not in (reader.NOT_CHOSEN, "background"):
            alike[exclusion.reason].append(exclusion)
    for reason, (first, *others) in alike.items():
        what = f" {first.label!r}" * bool(first.label) + f", and {len(others):,} more" * bool(others)
        log.warning("%s: left out%s: %s", first.place, what, reason)


def read_examples(
    path: Path,
    queries: Sequence[str],
    describe: Describe,
    choices: Choices = DEFAULT_CHOICES,
    only: str = "",
    following: Following = lambda path: (),
) -> list[Mark]:
    """`only` picks one action's marks, and names those that have no action."""
    finder = VideoFinder([path.parent, Path()], map(str, path.parent.iterdir()), queries, describe)
    catalog = reader.read([path], Catalog(finder, choices, only))
    finder.tell_matches(mark.video for mark in catalog.marks)
    spelled, examples, problems = Spellings(mark.action for mark in catalog.marks), [], []
    for mark in catalog.marks:
        try:
            clip = _clip(mark, catalog, following)
        except InputError as error:
            if not catalog.is_collection:
                raise InputError(f"{mark.place}: {error}") from None
            problems.append(f"{mark.place}: {error}")
            continue
        if clip:
            examples.append(mark.moved_to(clip)._replace(action=spelled(mark.action or only)))
        else:
            catalog.exclude(mark, "less than a frame of the video")
    _warn(catalog.exclusions)
    if problems and not examples:
        raise InputError(problems[0])
    if problems:
        log.warning(
            "%s: left out %d marks of missing videos or outside them, such as %s",
            path,
            len(problems),
            problems[0],
        )
    if not examples:
        raise InputError(f"{path}: the file has no examples" + (f" of {only!r}" if only else ""))
    return examples
