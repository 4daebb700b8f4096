"""The content of a file that may be gzipped, as bytes or as text."""

import gzip
import zlib
from collections.abc import Callable
from pathlib import Path

from fscal.errors import InputError

MAX_BYTES = 2_000_000_000
_CHUNK_BYTES = 1 << 26


def read_bytes(path: Path, max_bytes: int | None = None) -> bytes:
    max_bytes = max_bytes or MAX_BYTES
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    too_large = InputError(f"{path}: the content may have {max_bytes // 10**6:,} MB at most")
    if path.stat().st_size > max_bytes:
        raise too_large
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    chunks: list[bytes] = []
    try:
        with gzip.open(path) as packed:
            while chunk := packed.read(_CHUNK_BYTES):
                chunks.append(chunk)
                if sum(map(len, chunks)) > max_bytes:
                    raise too_large
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file ({error})") from None
    return b"".join(chunks)


def decode(content: bytes, origin: Path, note: Callable[[str], None] = lambda text: None) -> str:
    """`note` hears of any encoding but UTF-8."""
    import ftfy

    try:
        text, encoding = ftfy.guess_bytes(content)
    except UnicodeDecodeError as error:
        raise InputError(f"{origin}: not whole {error.encoding} text") from None
    if not encoding.startswith("utf-8"):
        note(f"{encoding.removeprefix('sloppy-')} text")
    # ftfy keeps UTF-8's byte-order mark, and the NULs that pad a file, as characters.
    text = text.lstrip("\ufeff").rstrip("\0\x1a")
    if "\0" in text:
        raise InputError(f"{origin}: not text, or UTF-16 without a byte-order mark; save it as UTF-8")
    return text
