"""Annotation formats, told apart by their suffix and content."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from fscal.annotations.parsing import read_json
from fscal.data.annotations import ANNOTATIONS_FILE
from fscal.data.catalog import Catalog
from fscal.data.folder import VideoFolder
from fscal.data.formats import activitynet, boris, elan, label_studio, per_frame, table, thumos, via
from fscal.data.library import Library
from fscal.data.sheet import read_text
from fscal.errors import InputError


def _read_json(path: Path, catalog: Catalog) -> None:
    document: Any = read_json(path, object)
    match document:
        case {"behaviors_conf": _}:
            boris.add_project(path, catalog)
        case {"metadata": _, "view": _}:
            via.read(path, document, catalog)
        case list() | {"task": _, "annotation": _} | {"data": _, "annotations": _}:
            label_studio.read(path, document, catalog)
        case _:
            activitynet.read(path, document, catalog)


def _read_txt(path: Path, catalog: Catalog) -> None:
    lines = [line.strip() for line in read_text(path).splitlines()]
    if thumos.is_class_file(lines):
        thumos.read(path, lines, catalog)
    elif any(mark in line for line in set(lines) for mark in ",;\t|"):
        table.read(path, catalog)
    else:
        per_frame.read(path, lines, catalog)


READERS: dict[str, Callable[[Path, Catalog], None]] = {
    ".json": _read_json,
    ".json.gz": _read_json,
    ".boris": boris.add_project,
    ".eaf": elan.read,
    ".eaf.gz": elan.read,
    ".txt": _read_txt,
    **dict.fromkeys((".csv", ".tsv", ".xlsx"), table.read),
}
_CLASS_LISTS = {per_frame.MAPPING_FILE, "detclasslist.txt"}


def _reader(path: Path) -> Callable[[Path, Catalog], None] | None:
    return next((read for suffix, read in READERS.items() if path.name.lower().endswith(suffix)), None)


def _files_in(folder: Path) -> list[Path]:
    if (folder / ANNOTATIONS_FILE).is_file():
        return [folder / ANNOTATIONS_FILE]
    # THUMOS14's own folders outrank the converted copies that often lie beside them.
    found = sorted(folder.glob("annotation_*/*.txt"))
    found = [*folder.glob("video_info.csv"), *found] if found else sorted(folder.iterdir())
    files = [path for path in found if path.is_file() and _reader(path) and path.name[0] not in ".~"]
    if not files:
        raise InputError(f"{folder}: no annotation file ({', '.join(READERS)}) in this folder")
    return files


def read_catalog(
    paths: Sequence[Path], videos: Path | None = None, fps: float | None = None, label_from: str | None = None
) -> Catalog:
    """Read files, and the files of folders, in the order given.

    With no `videos`, they are looked for beside the first; if none is there, the catalog does without.
    """
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    listing = paths[0] / ANNOTATIONS_FILE if paths[0].is_dir() else paths[0]
    files = dict.fromkeys(file for path in paths for file in (_files_in(path) if path.is_dir() else [path]))

    def read_all(folder: VideoFolder | None) -> Catalog:
        catalog = Catalog(Library(listing, folder), fps, label_from)
        for file in files:
            if (read := _reader(file)) is None:
                raise InputError(f"{file}: not an annotation file ({', '.join(READERS)})")
            if file.name.lower() not in _CLASS_LISTS:
                read(file, catalog)
        return catalog

    if videos:
        return read_all(VideoFolder(videos))
    if (nearby := VideoFolder.beside(listing)).videos:
        catalog = read_all(nearby)
        if any(map(catalog.library.has_file, catalog.videos)):
            return catalog
    return read_all(None)
