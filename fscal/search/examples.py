"""From `--support` and `--not` as they are typed, `[NAME=]PATH[@START-END]`, to actions."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from fscal.annotations.choices import DEFAULT_CHOICES, Choices
from fscal.annotations.marks import Mark, blaming
from fscal.annotations.names import Spellings, action_name
from fscal.annotations.reader import is_annotation_file
from fscal.annotations.times import parse_time
from fscal.errors import InputError
from fscal.results.batch import Action, across
from fscal.search.listing import list_examples
from fscal.search.localizer import END_SLACK_S, Localizer
from fscal.search.method import JoinedClip, pieces_of
from fscal.search.tables import Following, read_examples
from fscal.video.numbered import exists, numbered_frames
from fscal.video.records import Clip

UNNAMED = "action"


def _readings(text: str) -> Iterator[tuple[str, str, str | None]]:
    """Every way to take `text` as a name, a path and a range, the most literal first."""
    for cut in [-1, *(sign.start() for sign in re.finditer("=", text) if sign.start())]:
        # A shell leaves the ~ alone after NAME=.
        name, rest = text[: max(cut, 0)], os.path.expanduser(text[cut + 1 :])  # noqa: PTH111
        yield name, rest, None
        if "@" in rest:
            path, _, times = rest.rpartition("@")
            yield name, path, times


def parse_example(text: str) -> tuple[str, Clip]:
    """The action's name, or "", and the clip. File names may hold = and @: what exists decides."""
    for name, path, times in _readings(text):
        if not exists(path):
            continue
        if times is None:
            return action_name(name), Clip(path)
        if (Path(path).is_dir() and not numbered_frames(path)) or is_annotation_file(Path(path)):
            raise InputError(f"{text}: only a video can have a range")
        with blaming(text):
            if len(ends := re.split("[-–]", times)) != 2 or not any(ends):
                raise InputError("write a range as VIDEO@START-END, like a.mp4@12.5-17 or a.mp4@1:02-1:07.5")
            start_s, end_s = (parse_time(end) if end.strip() else None for end in ends)
        return action_name(name), Clip(path, start_s or 0.0, end_s)
    raise InputError(f"{text}: no such file or folder")


def _folder_marks(folder: str, name: str, with_frames: bool) -> list[Mark]:
    """Each subfolder is an action, unless the whole folder has been given a name."""
    marks = []
    for path in list_examples(folder, with_frames):
        subfolders = Path(path).relative_to(folder).parts[: None if Path(path).is_dir() else -1]
        marks.append(Mark.of(Clip(path), name or action_name("".join(subfolders[:1]))))
    if not marks:
        raise InputError(f"{folder}: no clips or stills in this folder")
    return marks


def _marks(
    texts: Sequence[str], queries: Sequence[str], localizer: Localizer, choices: Choices, following: Following
) -> Iterator[Mark]:
    for name, clip in map(parse_example, texts):
        path = Path(clip.path)
        if path.is_dir() and clip == Clip(clip.path):  # with a range, it is a video's frames
            yield from _folder_marks(clip.path, name, with_frames=choices.fps is not None)
        elif is_annotation_file(path) and path.is_file():
            yield from read_examples(path, queries, localizer.describe, choices, name, following)
        else:
            yield Mark.of(clip, name)


def _resolved(clip: Clip, localizer: Localizer, following: Following) -> Clip:
    """A range may run on into its recording's next parts."""
    video = localizer.describe(clip.path)
    if clip.end_s and clip.start_s < video.duration_s < clip.end_s:
        parts = [video, *following(clip.path)]
        pieces = across(parts, clip.start_s, clip.end_s)
        seen = [piece for part, piece in pieces if (piece.end_s or 0) - piece.start_s >= 1 / part.frame_rate]
        if len(parts) > 1 and seen and clip.end_s <= sum(part.duration_s for part in parts) + END_SLACK_S:
            return JoinedClip(seen) if seen[1:] else seen[0]
    return localizer.resolve(clip)


def _action(name: str, marks: list[Mark], localizer: Localizer, following: Following) -> Action:
    # A range that is given again has its latest verdict.
    latest: dict[tuple[Path, float, float], tuple[Mark, Sequence[Clip]]] = {}
    for mark in marks:
        with blaming(mark.place):
            clip = _resolved(mark.clip, localizer, following)
        mark = mark.moved_to(clip)
        latest[Path(mark.video).resolve(), mark.start_s, mark.end_s] = mark, pieces_of(clip)
    pieces = dict(latest.values())
    if not (supports := tuple(mark for mark in pieces if mark.verdict)):
        raise InputError(f"{marks[0].place or marks[0].clip}: {name!r} has only counter-examples")
    videos = {piece.path: localizer.describe(piece.path) for each in pieces.values() for piece in each}
    return Action(name, supports, tuple(mark for mark in pieces if not mark.verdict), pieces, videos)


def gather_actions(
    supports: Sequence[str],
    counter_examples: Sequence[str],
    queries: Sequence[str],
    localizer: Localizer,
    choices: Choices = DEFAULT_CHOICES,
    following: Following = lambda path: (),
) -> tuple[Action, ...]:
    given, against = (
        list(_marks(texts, queries, localizer, choices, following)) for texts in (supports, counter_examples)
    )
    named = [mark.action for mark in given if mark.action]
    spelled = Spellings(named)
    names = list(dict.fromkeys(map(spelled, named))) or [UNNAMED]
    grouped: dict[str, list[Mark]] = {name: [] for name in names}

    def owner(mark: Mark) -> str:
        if not mark.action and len(names) > 1:
            raise InputError(
                f"{mark.place or mark.clip}: an example of which action, {names[0]!r} or {names[1]!r}?"
                " Name it as NAME=FILE, or in the table's action column"
            )
        return spelled(mark.action) if mark.action else names[0]

    for mark in given:
        grouped[owner(mark)].append(mark._replace(verdict=mark.verdict is not False))
    for mark in against:
        if (mark.action or mark.verdict) and owner(mark) in grouped:
            grouped[owner(mark)].append(mark._replace(verdict=bool(mark.verdict)))
        else:  # unnamed, or an example of something else: it counts against every action
            for marks in grouped.values():
                marks.append(mark._replace(verdict=False))
    return tuple(_action(name, marks, localizer, following) for name, marks in grouped.items())
