"""Episode files: fixed supports, queries and true segments."""

import json
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from fscal.annotations.names import Spellings
from fscal.annotations.parsing import Range, Schema, read_json, validate
from fscal.datasets.official import is_official, official_episodes
from fscal.datasets.records import Episode
from fscal.datasets.video_folder import VideoFolder
from fscal.errors import InputError
from fscal.files import write_text
from fscal.video.records import Clip

log = logging.getLogger(__name__)


class _Support(Schema):
    video: str
    segment: Range


class _Episode(Schema):
    label: str
    query: str
    clip: Range | None = None  # the part of the query video that is searched; targets keep the video's time
    supports: list[_Support] = Field(min_length=1)
    targets: list[Range]


class _File(Schema):
    version: Literal[1, "1"]
    videos: str | None = None
    episodes: list[_Episode] = Field(min_length=1)


def read_episodes(path: Path, videos: Path | None = None, ids_only: bool = False) -> list[Episode]:
    """fscal's own file, or the paper's official one. Supports may come from the query's own video.

    Videos are looked up in `videos`, by default the folder that the file names or `videos/` beside it.
    With `ids_only`, ids stand for paths and no video is needed.
    """

    def finder(named: str | None = None) -> Callable[[str], str]:
        return (
            str if ids_only else (VideoFolder(videos) if videos else VideoFolder.beside(path, named)).path_of
        )

    document = read_json(path, object)
    if is_official(document):
        return official_episodes(document, path, finder())
    content = validate(document, _File, path)
    entries, path_of = content.episodes, finder(content.videos)
    spelled = Spellings()
    episodes = []
    for position, entry in enumerate(entries):
        query = Clip(path_of(entry.query), *entry.clip or (0, None))
        supports = tuple(Clip(path_of(support.video), *support.segment) for support in entry.supports)
        if len(set(supports)) < len(supports):
            raise InputError(f"{path}: episodes.{position}: a support is listed twice")
        if entry.clip and not all(entry.clip[0] <= s and e <= entry.clip[1] for s, e in entry.targets):
            raise InputError(f"{path}: episodes.{position}: a target lies outside the clip")
        episodes.append(Episode(supports, query, tuple(entry.targets), spelled(entry.label)))
    if not any(episode.targets for episode in episodes):
        raise InputError(f"{path}: no episode has a target, so there is nothing to score")
    if own := [at for at, e in enumerate(episodes) if any(s.path == e.query.path for s in e.supports)]:
        log.warning(
            "%s: in %d of %d episodes, such as episodes.%d, a support comes from the query's own video;"
            " that is easier than searching a new one",
            *(path, len(own), len(episodes), own[0]),
        )
    return episodes


def write_episodes(
    path: Path,
    episodes: Sequence[Episode],
    videos: Path | None = None,
    id_of: Callable[[str], str] = lambda path: Path(path).stem,
) -> None:
    """`id_of` gives a path's id in the folder `videos`, by default the one where `read_episodes` looks."""
    entries = [
        {
            "label": episode.label,
            "query": id_of(episode.query.path),
            **({"clip": [episode.query.start_s, episode.query.end_s]} if episode.query.end_s else {}),
            "supports": [
                {"video": id_of(clip.path), "segment": [clip.start_s, clip.end_s]}
                for clip in episode.supports
            ],
            "targets": episode.targets,
        }
        for episode in episodes
    ]
    write_text(path, json.dumps({"version": 1, "videos": videos and str(videos), "episodes": entries}))
