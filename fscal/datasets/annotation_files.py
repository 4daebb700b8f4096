"""The annotation files of a data set, and the videos that go with them."""

from collections.abc import Sequence
from pathlib import Path

from fscal.annotations import reader
from fscal.annotations.catalog import Catalog
from fscal.annotations.choices import DEFAULT_CHOICES, Choices
from fscal.annotations.finder import VideoFinder, may_be_video
from fscal.annotations.per_frame import MAPPING_FILE
from fscal.datasets.annotated import ANNOTATIONS_FILE
from fscal.datasets.video_folder import VideoFolder
from fscal.errors import InputError

_CLASS_LISTS = {MAPPING_FILE, "detclasslist.txt"}


def _files_in(folder: Path) -> list[Path]:
    if (folder / ANNOTATIONS_FILE).is_file():
        return [folder / ANNOTATIONS_FILE]
    # THUMOS14's own folders outrank the converted copies that often lie beside them.
    found = sorted(folder.glob("annotation_*/*.txt"))
    found = [*folder.glob("video_info.csv"), *found] if found else sorted(folder.iterdir())
    files = [
        path
        for path in found
        if path.is_file() and reader.is_annotation_file(path) and path.name[0] not in ".~"
    ]
    if not files:
        raise InputError(f"{folder}: no annotation file ({', '.join(reader.SUFFIXES)}) in this folder")
    return files


def read_catalog(
    paths: Sequence[Path], videos: Path | None = None, choices: Choices = DEFAULT_CHOICES
) -> tuple[Catalog, VideoFolder | None]:
    """Read files, and the files of folders, in the order given.

    With no `videos`, they are looked for beside the first; if none is there, the catalog does without.
    """
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    listing = paths[0] / ANNOTATIONS_FILE if paths[0].is_dir() else paths[0]
    files = dict.fromkeys(file for path in paths for file in (_files_in(path) if path.is_dir() else [path]))
    homes = listing.parent, Path()
    folder = VideoFolder(videos, homes) if videos else VideoFolder.beside(listing, other_homes=homes)
    finder = VideoFinder() if folder.is_empty and not videos else folder
    catalog = Catalog(finder, choices, fps_outranks=True)
    reader.read((file for file in files if file.name.lower() not in _CLASS_LISTS), catalog)
    if catalog.marks and not any(mark.action for mark in catalog.marks):
        raise InputError(f"{paths[0]}: no column called action; --label-from names another")
    found = map(folder.find, filter(folder.has, catalog.videos)) if finder is folder else ()
    if not videos and not any(map(may_be_video, found)):
        return catalog, None
    folder.tell_matches(catalog.videos)
    return catalog, folder
