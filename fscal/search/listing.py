"""The footage in a folder, with a reason for whatever is left out; and the videos that queries mean."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fscal.errors import InputError
from fscal.search.folder import results_in
from fscal.video.kinds import Kind, kind_of
from fscal.video.numbered import exists, sequences
from fscal.video.pictures import look_like_frames

log = logging.getLogger(__name__)

# What systems, network drives, cameras and editors make of the user's own footage.
_COPIES = {
    "a recycle bin": r"[$#@.]recycle(\.bin)?|recycle[rd]|\.trash(es|-\d+)?|network trash folder",
    "a folder of snapshots": r"[#~.]snapshots?|@sharesnap|@recently-snapshot"
    r"|\.zfs|\.stversions|backups\.backupdb",
    "a system's folder": r"system volume information|lost\+found|found\.\d{3}|__macosx|@tmp",
    "a folder of previews": r"@eadir|\.?@__thumb|@transcode|plex versions|thmbnl",
    "an editor's working copies": r"adobe premiere pro .*preview.*|render files|cacheclip|prox(y|ies)"
    r"|(proxy|optimized|transcoded) ?media",
}
_PREVIEW_SUFFIXES = {".lrv", ".lrf"}  # the small copy that GoPro, Insta360 and DJI cameras write
_MAX_NAMED = 20


def natural(name: str) -> list[str | int]:
    """Sorts part2 before part10."""
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(re.split(r"(\d+)", name))]


@dataclass
class Listing:
    """Paths start the way that their folder was typed. Both dictionaries give a reason for each path."""

    with_stills: bool = False
    with_frames: bool = True  # whether a run of numbered pictures is a video
    footage: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)

    def add_folder(self, folder: str) -> None:
        """At any depth."""

        def unreadable(error: OSError) -> None:
            self.failures[error.filename] = f"{error.filename}: {error.strerror}"

        visited: dict[Path, str] = {}
        for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
            if (first := visited.setdefault(Path(parent).resolve(), parent)) != parent:
                self.left_out[parent] = f"the same folder as {first}"
                folders.clear()
                continue
            results = results_in(Path(parent))
            kept = [
                name for name in sorted(sorted(folders), key=natural) if self._enters(parent, name, results)
            ]
            folders[:] = kept
            self.footage += self._footage_in(parent, sorted(sorted(files), key=natural), results)

    def _enters(self, parent: str, name: str, results: set[str]) -> bool:
        reason = next((what for what, names in _COPIES.items() if re.fullmatch(names, name, re.I)), None)
        if name in results:
            reason = "fscal's own export" if name in ("clips", "earlier-results") else ""
        elif name[0] == "." and not reason:
            reason = "" if name == ".fscal" else "a hidden folder"
        if reason:
            self.left_out[_joined(parent, name)] = reason
        return reason is None

    def _footage_in(self, parent: str, names: list[str], results: set[str]) -> Iterator[str]:
        runs, with_stills = sequences(names), self.with_stills
        runs = {
            name: run for name, run in runs.items() if look_like_frames([_joined(parent, n) for _, n in run])
        }
        if runs and not self.with_frames:
            log.warning("%s: each picture is taken as a still; --fps reads them as one clip's frames", parent)
            runs = {}
        frames = {name for run in runs.values() for _, name in run}
        kinds = {
            name: kind_of(_joined(parent, name))
            for name in names
            if name not in frames and not name.startswith(("._", ".DS_Store"))  # macOS's notes on other files
        }
        stems = {Path(name).stem for name, kind in kinds.items() if kind is Kind.VIDEO}
        for pattern, run in runs.items():
            if not stems >= {Path(name).stem for _, name in run}:  # or they are the videos' thumbnails
                yield parent if len(sequences(names)) == 1 and not stems else _joined(parent, pattern)
        stills = []
        for name, kind in kinds.items():
            path = _joined(parent, name)
            if kind is Kind.OTHER or (kind is Kind.STILL and not with_stills and Path(name).stem in stems):
                continue
            if name in results or name[0] == ".":
                self.left_out[path] = "fscal's own export" if name in results else "a hidden file"
            elif kind is Kind.UNKNOWN:
                self.left_out[path] = "not in a format that fscal reads"
            elif Path(name).suffix.lower() in _PREVIEW_SUFFIXES:
                self.left_out[path] = "a camera's small copy of another video"
            elif kind is Kind.VIDEO or with_stills:
                yield path
            else:
                stills.append(path)
        if stills:
            others = f", like {len(stills) - 1:,} more in its folder" if len(stills) > 1 else ""
            self.left_out[stills[0]] = f"a still picture{others}"

    def drop_second_names(self) -> None:
        """A file counts once: under its first name that is no link, if it has one."""
        first: dict[object, str] = {}
        for path in sorted(self.footage, key=lambda path: Path(path).absolute() != Path(path).resolve()):
            original = first.setdefault(_identity(path), path)
            if Path(original).absolute() != Path(path).absolute():
                self.left_out[path] = f"the same file as {original}"
        kept = set(first.values())
        self.footage = [path for path in dict.fromkeys(self.footage) if path in kept]

    def announce(self) -> None:
        for path, reason in list(self.left_out.items())[:_MAX_NAMED]:
            log.warning("left out %s: %s", path, reason)
        if len(self.left_out) > _MAX_NAMED:
            log.warning("left out %d more", len(self.left_out) - _MAX_NAMED)


def _joined(parent: str, name: str) -> str:
    return os.path.join(parent, name)  # noqa: PTH118 (as text, so that it starts the way it was typed)


def _identity(path: str) -> object:
    try:
        status = Path(path).stat()
        # Some network drives number no files, or number them alike.
        return (status.st_dev, status.st_ino, status.st_size) if status.st_nlink > 1 else Path(path).resolve()
    except (OSError, ValueError):
        return Path(path).absolute()


def _is_range(query: str) -> bool:
    return not exists(query) and exists(query.rpartition("@")[0])


def list_queries(queries: Sequence[str]) -> Listing:
    listing = Listing()
    for query in queries:
        if _is_range(query):
            listing.failures[query] = f"{query}: only examples can have a range; give the whole video"
        elif query and Path(query).is_dir():
            count = len(listing.footage)
            listing.add_folder(query)
            if len(listing.footage) == count:
                listing.failures.setdefault(query, f"{query}: no videos in this folder")
        else:
            listing.footage.append(query)
    for path in listing.footage:  # what is named is searched, wherever it lies
        listing.left_out.pop(path, None)
    listing.drop_second_names()
    listing.announce()
    return listing


def list_examples(folder: str, with_frames: bool) -> list[str]:
    listing = Listing(with_stills=True, with_frames=with_frames)
    listing.add_folder(folder)
    for reason in listing.failures.values():
        raise InputError(reason)
    listing.announce()
    return listing.footage
