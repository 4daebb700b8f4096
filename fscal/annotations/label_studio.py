"""Label Studio's JSON export, which is a list of tasks, and its webhook payloads."""

import base64
import logging
import math
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from urllib.parse import parse_qs, unquote
from xml.etree import ElementTree

from pydantic import Field, FiniteFloat

from fscal.annotations.catalog import Catalog
from fscal.annotations.finder import VideoFinder, suffix_of
from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.parsing import Schema, validate
from fscal.errors import InputError
from fscal.video import VIDEO_SUFFIXES

log = logging.getLogger(__name__)
_DEFAULT_RATE = 24  # of a Video tag that states none, or no number, whatever the file's own rate is
_CLOUD = re.compile(r"(?:s3|gs|azure-blob)://(.*)")
_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$")
_LONGEST_PATH = 1024


class _Frames(Schema):
    """Counted from 1, and both included."""

    start: FiniteFloat
    end: FiniteFloat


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


def _stored_path(link: str) -> str:
    """The path of the file behind a link in a task's data."""
    if cloud := _CLOUD.fullmatch(link):
        return cloud[1]  # a key is not escaped, so it may hold ?, # and %
    address, _, query = link.partition("?")
    fields = {name: values[-1] for name, values in parse_qs(query).items()}
    if uri := fields.get("fileuri"):  # /tasks/N/resolve/ and /presign/, which older versions did not encode
        with suppress(ValueError):
            uri = uri if "://" in uri else base64.urlsafe_b64decode(uri).decode()
        return re.sub(r"^[\w-]+://", "", uri)
    # Local storage has its path in `d`, and an upload that is kept in the cloud in `filepath`.
    return fields.get("d") or fields.get("filepath") or unquote(re.sub("^https?://[^/]*", "", address))


def _name(path: str, finder: VideoFinder) -> str:
    """The longest end of the path that names a video here; with none, a path of another computer."""
    parts = path.strip("/").split("/")
    if upload := _UPLOAD.search(path):  # which gets a random prefix
        return parts[-1] if finder.has(parts[-1]) else upload[1]
    ends = ("/".join(parts[skipped:]) for skipped in range(len(parts)))
    return next(filter(finder.has, ends), "/" + "/".join(parts))


def _video(task: _Task, finder: VideoFinder, place: str) -> tuple[str, str]:
    """Its path in Label Studio, and its name."""
    paths = {key: _stored_path(link) for key, link in task.data.items() if isinstance(link, str) and link}
    found = chain(
        (path for path in paths.values() if suffix_of(path) in VIDEO_SUFFIXES),
        (path for key, path in paths.items() if "video" in key.lower() or key == "$undefined$"),
        (path for path in paths.values() if finder.has(_name(path[-_LONGEST_PATH:], finder))),
    )
    if not (path := next(found, "")[-_LONGEST_PATH:]):
        raise InputError(f"{place}: its data names no video file")
    return path, _name(path, finder)


def _configured_rate(path: Path, project: _Project, task: _Task) -> float | None:
    try:
        tag = next(ElementTree.fromstring(project.label_config.strip()).iter("Video"), None)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path}: label_config gives no frame rate ({error}); give --fps") from None
    if tag is None:
        return None
    text = {name.lower(): value for name, value in tag.items()}.get("framerate", "")
    with suppress(ValueError):
        if 0 < (rate := float(str(task.data.get(text[1:])) if text.startswith("$") else text)) < math.inf:
            return rate
    return _DEFAULT_RATE


def _add_marks(annotation: _Annotation, video: str, rate: float | None, place: str, catalog: Catalog) -> None:
    for value in (result.value for result in annotation.result):
        if value.start is not None and value.end is not None:
            for label in value.labels:
                catalog.add(Mark(video, label, value.start, value.end, place))
        elif not value.ranges:
            catalog.exclusions.append(Exclusion("not a temporal segment", video, place=place))
        for frames in value.ranges:
            if rate is None:
                raise InputError(
                    f"{place}: the file gives frames but no rate; give --fps as the frameRate of the"
                    f" project's Video tag, or {_DEFAULT_RATE} if that has none"
                )
            catalog.note(f"{rate:.5g} frames a second")
            for label in value.timelinelabels or [""]:
                catalog.add(Mark(video, label, (frames.start - 1) / rate, frames.end / rate, place))


def read(path: Path, document: object, catalog: Catalog) -> None:
    catalog.note("Label Studio's tasks")
    rate = catalog.choices.fps
    if isinstance(document, dict) and "task" in document:
        hook = validate(document, _Webhook, path)
        tasks = [_Task(data=hook.task.data, annotations=[hook.annotation])]
        if hook.project and not (rate and catalog.fps_outranks):
            rate = _configured_rate(path, hook.project, hook.task) or rate
    else:
        tasks = validate(document if isinstance(document, list) else [document], list[_Task], path)
    rate = rate and max(rate, 1 / rate)  # Label Studio takes a rate below 1 for the length of a frame
    stored_paths: dict[str, str] = {}
    for number, task in enumerate(tasks, 1):
        place = f"{path}, task {number}"
        stored, video = _video(task, catalog.finder, place)
        if (other := stored_paths.setdefault(video, stored)) != stored:
            log.warning("%s: %s and %s are both taken to be %s", place, other, stored, video)
        catalog.video(video)
        # Several people's answers would count each action several times: the ground truth or the last wins.
        answers = sorted((a for a in task.annotations if not a.was_cancelled), key=lambda a: a.ground_truth)
        catalog.exclusions += [
            Exclusion("another answer to the task", video, place=place) for _ in answers[1:]
        ]
        if answers:
            _add_marks(answers[-1], video, rate, place, catalog)
