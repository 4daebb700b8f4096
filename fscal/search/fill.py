"""Computing the features of many videos ahead of any search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

import numpy as np
from rich.filesize import decimal

from fscal.devices import choose_device
from fscal.errors import InputError
from fscal.features.backbones import load_backbone
from fscal.features.digest import as_searched
from fscal.features.extract import Extractor
from fscal.features.presets import Preset
from fscal.features.store import current_store, limit_bytes
from fscal.progress import OnProgress
from fscal.search.listing import list_queries
from fscal.search.videos import Query, Videos
from fscal.search.workers import Workers
from fscal.timeline.spans import total_s
from fscal.video import decoder_name
from fscal.video.records import Clip, Crop, VideoInfo, check_fps

_NAME_KEY = "name"
_PIECE_S = 1600  # features are only stored, so a long video need not be in memory whole
_HEADROOM = 1.15  # a full cache is trimmed to nine tenths of its limit, and entries have headers


class Filler:
    """Extracts what a `Localizer` with the same settings would."""

    def __init__(self, preset: Preset, device: str | None, crop: Crop | None, fps: float | None):
        check_fps(fps)
        self.device = choose_device(device)
        self._extractor = Extractor(load_backbone(preset, self.device), self.device, crop, fps)
        self.key = f"{self._extractor.backbone.key} {crop} {decoder_name(self.device)}"

    def describe(self, path: str) -> VideoInfo:
        return self._extractor.describe(path)

    def stored_bytes(self, video: VideoInfo) -> int:
        backbone = self._extractor.backbone
        return math.ceil(total_s(video.stretches) / backbone.step_s) * backbone.channels * 2

    def fill(self, query: Query, on_progress: OnProgress) -> bool:
        """Whether all of it could be read."""
        is_whole = not query.video.gaps
        with current_store().required(), as_searched({query.video.path: query.digest}):
            for first_s, last_s in query.video.stretches:
                for start_s in np.arange(first_s, last_s, _PIECE_S):
                    piece = Clip(query.video.path, start_s, min(start_s + _PIECE_S, last_s))
                    is_whole &= not self._extractor.features(piece, on_progress).lost
        return is_whole


@dataclass(frozen=True)
class Filled:
    videos: list[VideoInfo]
    failures: dict[str, str]
    partial: list[str]


def _require_same_cache(name: str) -> None:
    if current_store().load_text(_NAME_KEY) != name:
        raise InputError("it does not see this machine's cache; set FSCAL_CACHE to a shared folder")


def _require_room(filler: Filler, queries: Sequence[Query]) -> None:
    distinct = {query.digest: query.video for query in queries}
    needed = sum(map(filler.stored_bytes, distinct.values())) * _HEADROOM
    if needed > limit_bytes():
        raise InputError(
            f"these videos need {decimal(round(needed))} of cache, and its limit is {decimal(limit_bytes())};"
            f" set FSCAL_CACHE_GB to {math.ceil(needed / 1e9)} or more"
        )


def fill(names: Sequence[str], workers: Workers[Filler]) -> Filled:
    """`names` are videos or folders. Blocks that the cache already holds are not computed again."""
    listing, partial_paths = list_queries(names), []

    def note(query: Query, is_whole: bool) -> None:
        partial_paths.extend([] if is_whole else [query.video.path])

    store = current_store()
    with store.required():  # a name by which a worker can tell that it sees the same cache
        store.save_text(_NAME_KEY, name := store.load_text(_NAME_KEY) or uuid4().hex)
    videos = Videos(workers, listing.failures)
    queries = videos.open(listing.footage)
    _require_room(workers.reader, queries)
    check = partial(_require_same_cache, name)
    videos.work_through("Reading", Filler.fill, {(query,): query for query in queries}, check, note)
    filled = [each.video for each in queries if each.video.path not in videos.failures]
    return Filled(filled, videos.failures, partial_paths)
