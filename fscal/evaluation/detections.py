"""Ground truth and predictions in ActivityNet's layouts, read straight into arrays.

msgspec, unlike pydantic, reads half a million detections in a fraction of a second.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from fscal.annotations.names import keyword
from fscal.annotations.unpacking import read_bytes
from fscal.errors import InputError


class _Id:
    """Equal only to itself, so that a video which is listed twice keeps both of its entries."""

    def __init__(self, name: str):
        self.name = name


class _Annotation(msgspec.Struct, gc=False):
    label: str | int
    segment: tuple[float, float]


class _Detection(_Annotation, gc=False):
    score: float


class _Video(msgspec.Struct):
    subset: str
    annotations: list[_Annotation]


class _GroundTruth(msgspec.Struct):
    database: dict[_Id, _Video]


class _Predictions(msgspec.Struct):
    results: dict[_Id, list[_Detection]]


class Segments(NamedTuple):
    segments: NDArray[np.float64]  # [N, 2]
    videos: NDArray[np.intp]
    classes: NDArray[np.intp]


def _decode[T](path: Path, schema: type[T]) -> T:
    content = read_bytes(path)
    try:
        text = content.decode(json.detect_encoding(content))
        return msgspec.json.decode(text, type=schema, strict=False, dec_hook=lambda _, name: _Id(name))
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path}: not in ActivityNet's layout: {error}") from None


def _finite(path: Path, values: NDArray[np.float64]) -> NDArray[np.float64]:
    if not np.isfinite(values).all():
        raise InputError(f"{path}: a time or a score is not a finite number")
    return values


def _arrays(
    path: Path,
    lists: Mapping[_Id, Sequence[_Annotation]],
    videos: dict[str, int],
    classes: Mapping[str, int],
) -> Segments:
    """New videos are added to `videos`. `classes` are numbered by their keyword."""
    rows = list(chain.from_iterable(lists.values()))
    labels, class_of = list(map(attrgetter("label"), rows)), {}
    for label in dict.fromkeys(labels):
        if keyword(str(label)) not in classes:
            raise InputError(f"{path}: the label {label!r} is not a class of the ground truth")
        class_of[label] = classes[keyword(str(label))]
    times = np.fromiter(chain.from_iterable(map(attrgetter("segment"), rows)), np.float64, 2 * len(rows))
    owners = np.array([videos.setdefault(key.name.strip(), len(videos)) for key in lists], np.intp)
    return Segments(
        _finite(path, times).reshape(-1, 2),
        owners.repeat([len(members) for members in lists.values()]),
        np.fromiter(map(class_of.__getitem__, labels), np.intp, len(rows)),
    )


def read_detections(
    ground_truth: Path, predictions: Path, subset: str
) -> tuple[Segments, Segments, NDArray[np.float64]]:
    """The subset's targets, and all detections with their scores, in the order of their files."""
    database, videos = _decode(ground_truth, _GroundTruth).database, dict[str, int]()
    chosen = {key: v.annotations for key, v in database.items() if keyword(v.subset) == keyword(subset)}
    if not any(chosen.values()):
        others = ", ".join(sorted({video.subset for video in database.values() if video.annotations}))
        raise InputError(
            f"{ground_truth}: no annotation in the subset {subset!r}, only in: {others or 'none'}"
        )
    labels = {str(annotation.label) for video in database.values() for annotation in video.annotations}
    classes = {name: number for number, name in enumerate(sorted(set(map(keyword, labels))))}
    truth, known = _arrays(ground_truth, chosen, videos, classes), len(videos)
    if known < len(chosen):
        twice = Counter(key.name.strip() for key in chosen).most_common(1)[0][0]
        raise InputError(f"{ground_truth}: the video {twice!r} appears twice")
    results = _decode(predictions, _Predictions).results
    found = _arrays(predictions, results, videos, classes)
    if len(found.videos) and found.videos.min() >= known:
        raise InputError(
            f"{predictions}: none of its videos, such as {next(iter(results)).name!r}, is in the subset"
            f" {subset!r}, which has {next(iter(videos))!r}"
        )
    scores = np.fromiter(map(attrgetter("score"), chain.from_iterable(results.values())), np.float64)
    return truth, found, _finite(predictions, scores)
