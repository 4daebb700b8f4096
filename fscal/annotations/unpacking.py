"""The content of a file that may be gzipped."""

import gzip
import zlib
from pathlib import Path

from fscal.errors import InputError

MAX_BYTES = 2_000_000_000
_CHUNK_BYTES = 1 << 26


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    too_large = InputError(f"{path}: the content may have {MAX_BYTES // 10**6:,} MB at most")
    if path.stat().st_size > MAX_BYTES:
        raise too_large
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    chunks: list[bytes] = []
    try:
        with gzip.open(path) as packed:
            while chunk := packed.read(_CHUNK_BYTES):
                chunks.append(chunk)
                if sum(map(len, chunks)) > MAX_BYTES:
                    raise too_large
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: not a whole gzip file ({error})") from None
    return b"".join(chunks)
