"""The cache folder: one checksummed entry a file, the least recently used dropped first.

Files appear by renaming and never change, so processes share the folder without a lock.
"""

import hashlib
import logging
import math
import os
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from platformdirs import user_cache_path
from safetensors import SafetensorError

from fscal.errors import FatalError, InputError
from fscal.files import PARTIAL_PREFIX, atomic_path

log = logging.getLogger(__name__)

FORMAT_VERSION = 2  # of an entry; one of version 1 holds only `values`
_KEY_VERSION = 1  # raise it with any change to the choice of frames or their pixels, and all is computed anew
DEFAULT_LIMIT_GB = 10

_SUBFOLDER = "fscal-entries"
_OWN_FILE = re.compile(rf"({re.escape(PARTIAL_PREFIX)}[0-9a-f]{{32}}|[0-9a-f]{{40}})\.safetensors")
_ABANDONED_S = 3600  # a part-written file this old belongs to a killed process
_TRIM_TO = 0.9  # of the limit, so that the folder is not listed again at the next write


@dataclass(frozen=True, order=True)
class Entry:
    used_s: float
    size: int
    path: Path


def cache_folder() -> Path:
    return Path(os.environ.get("FSCAL_CACHE") or user_cache_path("fscal")).expanduser()


def limit_bytes() -> int:
    text = os.environ.get("FSCAL_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return int(float(text) * 1e9)
    raise InputError(f"FSCAL_CACHE_GB={text}: expected a number of gigabytes, such as 2.5")


class Store:
    """A failure to read or write costs time, never a result."""

    def __init__(self, folder: Path):
        self._folder = folder / _SUBFOLDER
        self._room = 0  # bytes that may be written before the folder is measured again
        self._warned = False
        self._is_required = False

    @contextmanager
    def required(self) -> Iterator[None]:
        """Where storing is the whole purpose, a failure to store is an error."""
        self._is_required = True
        try:
            yield
        finally:
            self._is_required = False

    def _path(self, key: str) -> Path:
        name = hashlib.sha256(f"{_KEY_VERSION} {key}".encode(errors="backslashreplace")).hexdigest()
        return self._folder / f"{name[:40]}.safetensors"

    def load(self, key: str) -> NDArray[Any] | None:
        return self.load_entry(key).get("values")

    def load_entry(self, key: str) -> dict[str, NDArray[Any]]:
        """Its `values`, and whatever was saved beside them. Empty if there is no sound entry."""
        path = self._path(key)
        try:
            entry = safetensors.numpy.load(path.read_bytes())
            if entry.pop("checksum").tolist() != _checksum(path, **entry):
                return {}
        except (OSError, SafetensorError, KeyError, TypeError, ValueError):
            return {}
        with suppress(OSError):
            os.utime(path)
        return entry

    def save(self, key: str, values: NDArray[Any], **others: NDArray[Any]) -> None:
        path, limit = self._path(key), limit_bytes()
        entry = {name: np.ascontiguousarray(array) for name, array in {"values": values, **others}.items()}
        entry["checksum"] = np.array(_checksum(path, **entry), np.int64)
        content = safetensors.numpy.save(entry, {"format": f"fscal cache {FORMAT_VERSION}"})
        if len(content) > limit:
            return
        try:
            with atomic_path(path) as scratch:
                scratch.write_bytes(content)
            self._room -= len(content)
            if self._room < 0:
                self._trim(limit)
        except OSError as error:
            message = f"{self._folder.parent}: cannot write to the cache ({error.strerror})"
            if self._is_required:
                raise FatalError(message) from None
            if not self._warned:
                self._warned = True
                log.warning("%s", message)

    def load_text(self, key: str) -> str | None:
        values = self.load(key)
        return None if values is None else values.tobytes().decode()

    def save_text(self, key: str, text: str) -> None:
        self.save(key, np.frombuffer(text.encode(), np.uint8))

    def entries(self) -> list[Entry]:
        """Only the files that fscal wrote."""
        found = []
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self._folder) as listing:
            for item in listing:
                if _OWN_FILE.fullmatch(item.name) and item.is_file(follow_symlinks=False):
                    with suppress(FileNotFoundError):
                        status = item.stat()
                        found.append(Entry(status.st_mtime, status.st_size, Path(item.path)))
        return found

    def clear(self) -> None:
        for entry in self.entries():
            entry.path.unlink(missing_ok=True)

    def _trim(self, limit: int) -> None:
        entries = sorted(self.entries())
        total = sum(entry.size for entry in entries)
        target = limit if total <= limit else _TRIM_TO * limit
        for entry in entries:
            is_partial = entry.path.name.startswith(PARTIAL_PREFIX)
            if time.time() - entry.used_s > _ABANDONED_S if is_partial else total > target:
                entry.path.unlink(missing_ok=True)
                total -= entry.size
        # Other processes write too, so look again well before the room is gone.
        self._room = min(limit - total, limit // 20)


def _checksum(path: Path, values: NDArray[Any], **others: NDArray[Any]) -> int:
    checksum = 0
    for name, array in (path.name, values), *sorted(others.items()):
        checksum = zlib.crc32(
            array.data, zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), checksum)
        )
    return checksum


_stores: dict[Path, Store] = {}


def current_store() -> Store:
    folder = cache_folder()
    if folder not in _stores:
        _stores[folder] = Store(folder)
    return _stores[folder]
