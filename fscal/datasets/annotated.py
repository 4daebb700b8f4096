"""Annotations in ActivityNet's layout."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fscal.annotations.activitynet import Annotation, AnnotationFile, Entry
from fscal.annotations.marks import Mark
from fscal.annotations.names import Spellings
from fscal.annotations.parsing import read_json
from fscal.datasets.video_folder import VideoFolder
from fscal.errors import InputError
from fscal.files import write_text
from fscal.video.records import Clip

log = logging.getLogger(__name__)

ANNOTATIONS_FILE = "annotations.json"
SUBSETS = ("training", "validation", "testing")


@dataclass(frozen=True)
class AnnotatedVideo:
    """A query: a whole video or, in the common-instance revision, a range. Times are the video's."""

    path: str
    subset: str  # training, validation or testing
    instances: tuple[Mark, ...]
    start_s: float = 0.0
    end_s: float | None = None
    duration_s: float | None = None  # of the whole video, where it is known

    @property
    def clip(self) -> Clip:
        return Clip(self.path, self.start_s, self.end_s)

    def within(self, duration_s: float) -> "AnnotatedVideo":
        """Cut the range and its instances to the video, and name each one of which nothing is left."""
        if self.start_s >= duration_s:
            raise InputError(f"{self.clip}: the video ends at {duration_s:g} s")
        kept, last_s = [], min(self.end_s or duration_s, duration_s)
        for instance in self.instances:
            start_s, end_s = max(instance.start_s, self.start_s), min(instance.end_s, last_s)
            if start_s < end_s:
                kept.append(instance._replace(start_s=start_s, end_s=end_s))
            else:
                cause = f"the video ends at {duration_s:g} s" if start_s >= duration_s else "it is empty"
                what = f"{instance.action!r} at {instance.start_s:g}-{instance.end_s:g} s"
                log.warning("%s: leaving out %s: %s", self.path, what, cause)
        return replace(self, instances=tuple(kept), end_s=self.end_s and last_s)


def read_annotations(folder: Path, ids_only: bool = False) -> list[AnnotatedVideo]:
    """The videos that `folder/annotations.json` labels, by id. With `ids_only`, ids stand for paths."""
    listing = folder / ANNOTATIONS_FILE
    if folder.is_file():
        raise InputError(f"{folder}: a file, where the folder that holds {ANNOTATIONS_FILE} is needed")
    if not listing.exists() and (below := sorted(folder.glob(f"*/{ANNOTATIONS_FILE}"))):
        raise InputError(f"{listing}: no such file; is it {' or '.join(str(p.parent) for p in below[:2])}?")
    content = read_json(listing, AnnotationFile)
    path_of: Callable[[str], str] = str if ids_only else VideoFolder.beside(listing, content.videos).path_of
    spelled = Spellings()
    videos = []
    for video_id, entry in sorted(content.database.items()):
        if not entry.annotations:
            continue
        if backwards := [a.segment for a in entry.annotations if a.segment[1] < a.segment[0]]:
            raise InputError(f"{listing}: {video_id}: the segment {list(backwards[0])} ends before it starts")
        path = path_of(entry.video or video_id)
        instances = dict.fromkeys(
            Mark(path, spelled(a.label), *a.segment, source=a.source or path, ignored=a.ignore)
            for a in sorted(entry.annotations, key=lambda a: (a.segment, a.label))
        )
        start_s, end_s = entry.clip or (0.0, None)
        video = AnnotatedVideo(path, entry.subset, tuple(instances), start_s, end_s, entry.duration)
        videos.append(video.within(float("inf")))
    if not any(video.instances for video in videos):
        raise InputError(f"{listing}: no video has an annotation")
    return videos


def write_annotations(folder: Path, queries: Sequence[AnnotatedVideo], videos: Path | None) -> None:
    """The queries' paths are ids in the folder `videos`."""

    def annotation(i: Mark) -> Annotation:
        source = None if i.source == i.video else i.source
        return Annotation(label=i.action, segment=(i.start_s, i.end_s), source=source, ignore=i.ignored)

    database = {}
    for query in queries:
        entry = Entry(
            video=query.path,
            duration=query.duration_s,
            clip=(query.start_s, query.end_s) if query.end_s else None,
            annotations=list(map(annotation, query.instances)),
        )
        fields = {"subset": query.subset} | entry.model_dump(exclude_defaults=True)
        database[f"{query.subset}/{query.clip}"] = fields
    content = {"fscal_version": 1, "videos": videos and str(videos), "database": database}
    write_text(folder / ANNOTATIONS_FILE, json.dumps(content))
