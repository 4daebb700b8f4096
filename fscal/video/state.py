"""Telling cheaply whether footage has changed."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

from fscal.errors import InputError
from fscal.video.numbered import Frames, numbered_frames


class FileState(NamedTuple):
    """Changes when a file's content does."""

    absolute_path: str
    size: int
    modified_ns: int
    changed_ns: int
    inode: int


_held: ContextVar[dict[str, FileState] | None] = ContextVar("states of frames", default=None)


@contextmanager
def holding_states() -> Iterator[None]:
    """Within one search, a folder's frames are looked at only for the first time and `afresh`.

    There may be a million, and a search asks many times for each example.
    """
    token = _held.set({} if _held.get() is None else _held.get())
    try:
        yield
    finally:
        _held.reset(token)


def _frames_state(absolute: str, frames: Frames) -> FileState:
    each = [_status(file) for _, file in frames]
    changes = tuple((s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in each)
    sizes, modified_ns, changed_ns, _ = zip(*changes, strict=True)
    mixed = hash((changes, *(number for number, _ in frames)))  # of integers, so the same in any process
    return FileState(absolute, sum(sizes), max(modified_ns), max(changed_ns), mixed)


def file_state(path: str, afresh: bool = False) -> FileState:
    """Refuse all but a regular, non-empty local file, or numbered pictures."""
    absolute, held = str(Path(path).absolute()), _held.get()
    if held and absolute in held and not afresh:
        return held[absolute]
    if frames := numbered_frames(path):
        state = _frames_state(absolute, frames)
        if held is not None:
            held[absolute] = state
        return state
    status = _status(path)
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{path}: is {'a folder, ' if stat.S_ISDIR(status.st_mode) else ''}not a file")
    if not status.st_size:
        raise InputError(f"{path}: the file is empty")
    return FileState(absolute, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)


def _status(path: str) -> os.stat_result:
    try:
        return os.stat(path)  # noqa: PTH116 (Path("") is the working folder)
    except (OSError, ValueError) as error:
        if "://" in path:
            raise InputError(f"{path}: only local files are read; download it first") from None
        raise InputError(f"{path}: {str(getattr(error, 'strerror', error)).lower()}") from None
