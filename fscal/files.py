"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from fscal.errors import InputError

PARTIAL_PREFIX = ".partial-"  # of a file that is being written, or that a killed process left


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that replaces `path` when the block succeeds."""
    scratch = path.with_name(f"{PARTIAL_PREFIX}{uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        # A full disk names no file, and the scratch path means nothing to a user.
        if error.errno and (error.filename is None or PARTIAL_PREFIX in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path`, which must be missing or empty, when the block succeeds."""
    path = path.resolve()
    # The name is fixed, so that the next run clears what a killed one left.
    home = path.with_name(f"{PARTIAL_PREFIX}{path.name}")
    home.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(home / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{path}: another run is writing this folder") from None
    try:
        with lock:
            shutil.rmtree(scratch := home / "new", ignore_errors=True)
            scratch.mkdir()
            yield scratch
            if path.exists():
                path.rmdir()
            scratch.rename(path)
    finally:
        shutil.rmtree(home, ignore_errors=True)


def remove_leftovers(folder: Path) -> None:
    """What killed processes left in `folder`, which no other may be writing to."""
    for path in folder.glob(f"{PARTIAL_PREFIX}{'[0-9a-f]' * 32}*"):
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
