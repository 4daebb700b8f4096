"""Naming a file by its content."""

import hashlib
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from fscal.errors import InputError
from fscal.features.store import current_store
from fscal.video.numbered import numbered_frames
from fscal.video.state import FileState, file_state

_SETTLED_NS = 2 * 10**9  # file times are this coarse at worst, so a newer file can change unnoticed


def content_digest(path: str) -> str:
    """The SHA-256 of the whole file. It is read again only when its size, times or inode change."""
    state = file_state(path)
    if 0 <= time.time_ns() - state.changed_ns < _SETTLED_NS:
        return _hash(path, state)
    return _remembered(path, state)


@lru_cache(maxsize=4096)
def _remembered(path: str, state: FileState) -> str:
    store, key = current_store(), f"digest {tuple(state)}"
    digest = store.load_text(key)
    if digest is None:
        digest = _hash(path, state)
        store.save_text(key, digest)
    return digest


def _hash(path: str, state: FileState) -> str:
    if frames := numbered_frames(path):
        listing = "".join(f"{number} {_hash_file(file)}\n" for number, file in frames)
        digest = hashlib.sha256(listing.encode()).hexdigest()
    else:
        digest = _hash_file(path)
    require_unchanged(path, state)
    return digest


def _hash_file(path: str) -> str:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from None


def require_unchanged(path: str, state: FileState) -> None:
    if file_state(path, afresh=True) != state:
        raise InputError(f"{path}: the file changed while it was being read")


@contextmanager
def as_searched(digests: Mapping[str, str]) -> Iterator[None]:
    """Raise unless each file has the content of its digest, from the block's start to its end."""
    states = {path: file_state(path) for path in digests}
    for path, digest in digests.items():
        if content_digest(path) != digest:
            raise InputError(f"{path}: changed during the search; run it again")
    yield
    for path, state in states.items():
        require_unchanged(path, state)
