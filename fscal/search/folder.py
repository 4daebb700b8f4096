"""The folder of results. It remembers what fscal wrote there, and for which search.

Nothing in it is ever deleted: the results of another search, or edited ones, are moved aside.
"""

import hashlib
import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from fscal.errors import InputError
from fscal.files import remove_leftovers, write_text
from fscal.results.records import Detection, Result
from fscal.video.records import Gap, VideoInfo

log = logging.getLogger(__name__)
EARLIER = "earlier-results"
_STATE = ".fscal"
_MANIFEST = Path(_STATE, "manifest.json")


class _Saved(BaseModel):
    """Everything that one search of one video found, before any threshold.

    Format 1 knew no gaps, and kept the detections that lie in rejected ranges.
    """

    format: Literal[1, 2] = 2
    detections: tuple[Detection, ...]
    odd_supports: tuple[int, ...]
    gaps: tuple[Gap, ...] = ()


class _Manifest(BaseModel):
    format: Literal[1] = 1
    question: str = ""  # the key of the results
    stamps: dict[str, str] = {}  # by the name of each file or folder of results


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _stamp(path: Path) -> str:
    files = [file for file in [path, *sorted(path.rglob("*"))] if file.is_file()]
    return fingerprint([(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _read_manifest(folder: Path) -> _Manifest:
    try:
        return _Manifest.model_validate_json((folder / _MANIFEST).read_bytes())
    except (OSError, ValidationError):
        return _Manifest()  # then nothing counts as fscal's own, and nothing is moved or replaced


def results_in(folder: Path) -> set[str]:
    """The names in `folder` that fscal wrote."""
    return {*_read_manifest(folder).stamps, EARLIER} if (folder / _STATE).is_dir() else set()


def last_written(folder: Path) -> dict[str, str]:
    """A stamp for each result in `folder`, which changes when a search writes or moves it."""
    return {
        name: _stamp(folder / name) for name in _read_manifest(folder).stamps if (folder / name).is_file()
    }


class ResultsFolder:
    def __init__(self, path: Path):
        self.path = path
        self._manifest = _read_manifest(path)

    def check(self, names: Iterable[str], inputs: Iterable[str]) -> None:
        """Refuse to write `names` over somebody else's files, or to move an input aside."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path}: --out must be a folder, and this is a file")
        for name in names:
            if name not in self._manifest.stamps and (self.path / name).exists():
                if (self.path / _MANIFEST).exists() and not self._manifest.question:
                    raise InputError(
                        f"{self.path / _MANIFEST}: damaged, so fscal cannot tell its own files from yours;"
                        f" move {name} and the other results out of the folder, and saved searches are kept"
                    )
                raise InputError(f"{self.path / name}: already exists; move it, or choose another --out")
        results = [(self.path / name).resolve() for name in self._manifest.stamps]
        for path in inputs:
            if any(map(Path(path).resolve().is_relative_to, results)):
                raise InputError(f"{path}: this search would replace it; copy it, or choose another --out")

    @contextmanager
    def holding(self, key: str, names: Sequence[str]) -> Iterator[None]:
        """Hold the folder while `names` are written, with no other search's results left in it."""
        try:
            (self.path / _STATE).mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / _STATE / "lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"{self.path}: another search is writing to this folder") from None
        except OSError as error:
            raise InputError(f"{self.path}: cannot write the results there ({error.strerror})") from None
        with lock:
            old = _read_manifest(self.path)
            # By listing the folder, so that a manifest cannot name anything outside it.
            own = [path for path in self.path.iterdir() if path.name in old.stamps]
            for folder in filter(
                Path.is_dir, [self.path, self.path / _STATE, self._finished("").parent, *own]
            ):
                remove_leftovers(folder)
            present = {path.name: _stamp(path) for path in own}
            if present and (old.question != key or not present.items() <= old.stamps.items()):
                self._move_aside(present)
                present = {}
            self._record(key, dict.fromkeys(names, "") | present)
            try:
                yield
            finally:
                written = (name for name in self._manifest.stamps if (self.path / name).exists())
                fresh = {name: _stamp(self.path / name) for name in written if name in names}
                self._record(key, present | fresh)

    def _record(self, key: str, stamps: dict[str, str]) -> None:
        self._manifest = _Manifest(question=key, stamps=stamps)
        write_text(self.path / _MANIFEST, self._manifest.model_dump_json())

    def _move_aside(self, names: Iterable[str]) -> None:
        target = next(path for n in count(1) if not (path := self.path / EARLIER / str(n)).exists())
        target.mkdir(parents=True)
        for name in names:
            (self.path / name).rename(target / name)
        log.info("moved the earlier results to %s", target)

    def load(self, key: str, video: VideoInfo, threshold: float) -> tuple[Result, int] | None:
        """With the format that it was saved in."""
        try:
            saved = _Saved.model_validate_json(self._finished(key).read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None
        return Result(video, saved.detections, threshold, saved.odd_supports, saved.gaps), saved.format

    def save(self, key: str, result: Result) -> None:
        saved = _Saved(detections=result.detections, odd_supports=result.odd_supports, gaps=result.gaps)
        write_text(self._finished(key), saved.model_dump_json())

    def _finished(self, key: str) -> Path:
        return self.path / _STATE / "finished" / f"{key}.json"
