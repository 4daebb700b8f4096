"""The paper's official test episodes, which count frames and hold some leaks."""

from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from fscal.annotations.marks import blaming
from fscal.annotations.names import Spellings
from fscal.annotations.parsing import Range, Schema, validate
from fscal.datasets.flipping import FlippedClip
from fscal.datasets.records import Episode
from fscal.errors import InputError
from fscal.video.records import Clip


class _Query(Schema):
    video: str
    clip: Range
    target: Range  # from the clip's start
    flipped: bool = False


class _Episode(Schema):
    label: str
    query: _Query
    supports: list[tuple[str, int, int, bool]] = Field(min_length=1)  # video, start, end, mirrored


class _File(Schema):
    fps: float = Field(gt=0, allow_inf_nan=False)
    episodes: list[_Episode] = Field(min_length=1)


def is_official(document: object) -> bool:
    return isinstance(document, dict) and "support_fields" in document


def official_episodes(document: object, path: Path, path_of: Callable[[str], str]) -> list[Episode]:
    """In seconds of each video."""
    content, spelled, episodes = validate(document, _File, path), Spellings(), []

    def clip(video: str, start: float, end: float, mirrored: bool) -> Clip:
        return (FlippedClip if mirrored else Clip)(path_of(video), start / content.fps, end / content.fps)

    for position, entry in enumerate(content.episodes):
        with blaming(f"{path}: episodes.{position}"):
            (first, last), (start, end) = entry.query.clip, entry.query.target
            if first + end > last:
                raise InputError("the target lies outside the clip")
            target = (first + start) / content.fps, (first + end) / content.fps
            supports = tuple(clip(*support) for support in entry.supports)
            query = clip(entry.query.video, first, last, entry.query.flipped)
            episodes.append(Episode(supports, query, (target,), spelled(entry.label)))
    return episodes
