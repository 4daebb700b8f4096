"""A video's description, kept in the cache so that a second search need not open the file."""

from dataclasses import replace

from pydantic import TypeAdapter

from fscal.features.digest import require_unchanged
from fscal.features.store import current_store
from fscal.video import probe
from fscal.video.notices import announce
from fscal.video.records import VideoInfo
from fscal.video.state import FileState

_VERSION = 2  # the first held no gaps, so such a file is opened once more
_SCHEMA = TypeAdapter(VideoInfo)


def stored_info(path: str, state: FileState, digest: str, fps: float | None) -> VideoInfo:
    store, key = current_store(), f"info {_VERSION} {digest} {fps}"
    if (text := store.load_text(key)) is None:
        info = probe(path, fps)
        require_unchanged(path, state)
        store.save_text(key, _SCHEMA.dump_json(replace(info, path="")).decode())
        return info
    announce(info := replace(_SCHEMA.validate_json(text), path=path))
    return info


def frames_key(digest: str, info: VideoInfo) -> str:
    """The same for two videos only if they give the same frames at the same times."""
    return f"{digest} {info.reading}".rstrip()
