"""Label Studio's JSON export, which is a list of tasks, and its webhook payloads."""

import math
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import parse_qs, unquote, urlsplit
from xml.etree import ElementTree

from pydantic import Field, FiniteFloat

from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.parsing import Schema, validate
from fscal.data.catalog import Catalog
from fscal.errors import InputError
from fscal.video import VIDEO_SUFFIXES

_DEFAULT_RATE = "24"  # of a Video tag that states none, whatever the file's own rate is


class _Frames(Schema):
    """Counted from 1, and both included."""

    start: int
    end: int


class _Value(Schema):
    ranges: list[_Frames] = Field(default=[])
    timelinelabels: list[str] = Field(default=[])
    start: FiniteFloat | None = None  # regions drawn on the sound track are in seconds
    end: FiniteFloat | None = None
    labels: list[str] = Field(default=[])


class _Result(Schema):
    value: _Value = _Value()


class _Annotation(Schema):
    result: list[_Result]
    was_cancelled: bool = False
    ground_truth: bool = False


class _Task(Schema):
    data: dict[str, object]
    annotations: list[_Annotation] = Field(default=[])


class _Project(Schema):
    label_config: str


class _Webhook(Schema):
    task: _Task
    annotation: _Annotation
    project: _Project | None = None


def _video(task: _Task, place: str) -> str:
    for link in (value for value in task.data.values() if isinstance(value, str)):
        parts = urlsplit(link)
        name = parse_qs(parts.query).get("d", [unquote(parts.path)])[0]  # local storage has its path in `d`
        if PurePosixPath(name).suffix.lower() in VIDEO_SUFFIXES:
            # An upload's name gets a random prefix. The slash makes any other a path of another computer.
            return re.sub(r".*/data/upload/\d+/[0-9a-f]{8}-", "", "/" + name.lstrip("/"))
    raise InputError(f"{place}: its data names no video file")


def _configured_rate(path: Path, project: _Project, task: _Task) -> float | None:
    try:
        tag = next(ElementTree.fromstring(project.label_config.strip()).iter("Video"), None)
        if tag is None:
            return None
        text = {name.lower(): value for name, value in tag.items()}.get("framerate", _DEFAULT_RATE)
        rate = float(str(task.data.get(text[1:])) if text.startswith("$") else text)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: label_config gives no frame rate ({error}); give --fps") from None
    return rate if 0 < rate < math.inf else None


def _marks(annotation: _Annotation, video: str, rate: float | None, place: str) -> Iterator[Mark]:
    for value in (result.value for result in annotation.result):
        if value.start is not None and value.end is not None:
            yield from (Mark(video, label, value.start, value.end, place=place) for label in value.labels)
        for frames in value.ranges:
            if rate is None:
                raise InputError(
                    f"{place}: the file gives frames but no rate; give --fps as the frameRate of the"
                    f" project's Video tag, or {_DEFAULT_RATE} if that has none"
                )
            for label in value.timelinelabels or [""]:
                yield Mark(video, label, (frames.start - 1) / rate, frames.end / rate, place=place)


def read(path: Path, document: object, catalog: Catalog) -> None:
    rate = catalog.fps
    if isinstance(document, dict) and "task" in document:
        hook = validate(document, _Webhook, path)
        tasks = [_Task(data=hook.task.data, annotations=[hook.annotation])]
        rate = rate or (_configured_rate(path, hook.project, hook.task) if hook.project else None)
    else:
        tasks = validate(document if isinstance(document, list) else [document], list[_Task], path)
    for number, task in enumerate(tasks, 1):
        place = f"{path}, task {number}"
        catalog.video(video := _video(task, place))
        # Several people's answers would count each action several times: the ground truth or the last wins.
        answers = sorted((a for a in task.annotations if not a.was_cancelled), key=lambda a: a.ground_truth)
        catalog.exclusions += [
            Exclusion("another answer to the task", video, place=place) for _ in answers[1:]
        ]
        for mark in _marks(answers[-1], video, rate, place) if answers else ():
            catalog.add(mark)
