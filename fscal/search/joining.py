"""Telling the consecutive parts of one recording from separate clips."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fscal.errors import InputError
from fscal.features.digest import as_searched
from fscal.features.store import current_store
from fscal.progress import OnProgress, passing_bar
from fscal.search.videos import Query, Recording, Videos
from fscal.search.workers import Failure, Reader
from fscal.video import read_frames
from fscal.video.footage import MAX_HOURS
from fscal.video.records import VideoInfo

log = logging.getLogger(__name__)

_GOPRO = re.compile(r"(?:G[HXP](\d\d)|GOPR)(\d{4})", re.IGNORECASE)  # the chapter comes before the recording
_DATE = re.compile(r"(20\d\d)\D?([01]\d)\D?([0-3]\d)\D{0,3}([0-2]\d)\D?([0-5]\d)\D?([0-5]\d)")
_PAUSE_S = 2  # dates are rounded to seconds
_SIZE, _CELL = (48, 64), 4
_EDGE_FRAMES = 3
_NOISE_LEVELS = 8  # a keyframe differs this much from the frame before it
_MAX_NAMED = 5


def _place(path: str) -> tuple[tuple[object, ...], tuple[int, ...]]:
    """What the names of one recording's parts share, and the numbers that order them."""
    file = Path(path)
    if gopro := _GOPRO.fullmatch(file.stem):
        return (file.parent, file.suffix, int(gopro[2])), (int(gopro[1] or 0),)
    numbers = tuple(map(int, re.findall(r"[0-9]+", file.stem)))
    return (file.parent, file.suffix, re.sub(r"[\W\d_]", "", file.stem)), numbers


def _named_date_s(path: str) -> float | None:
    with suppress(ValueError):
        if date := _DATE.search(Path(path).stem):
            return datetime.strptime("".join(date.groups()), "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()
    return None


def _may_follow(first: Query, second: Query) -> bool:
    """By their formats, names and dates."""
    one, other = first.video, second.video
    if len({(v.width, v.height, v.codec, round(v.frame_rate)) for v in (one, other)}) > 1 or one.is_still:
        return False
    longest_s = max(one.duration_s, other.duration_s) + _PAUSE_S  # a date is of the start, or of the end
    dates = (one.created_s, other.created_s), (_named_date_s(one.path), _named_date_s(other.path))
    if any(before and after and abs(after - before) > longest_s for before, after in dates):
        return False
    changes = [(a, b) for a, b in zip(_place(one.path)[1], _place(other.path)[1], strict=False) if a != b]
    skips_a_number = len(changes) == 1 and changes[0][0] + 1 < changes[0][1] < 10_000 and not dates[1][0]
    return not skips_a_number and first.digest != second.digest


def _edges(_: Reader, query: Query, on_progress: OnProgress) -> NDArray[np.uint8]:
    """Its first and its last few frames, small and grey."""
    store, key, video = current_store(), f"edges {_EDGE_FRAMES} {query.key}", query.video
    if (edges := store.load(key)) is None:
        middles_s = (np.arange(_EDGE_FRAMES) + 0.5) / float(video.frame_rate)
        times_s = np.sort([*middles_s, *(video.duration_s - middles_s)])
        with as_searched({video.path: query.digest}):
            frames = np.concatenate([chunk.cpu().numpy() for chunk in read_frames(video, times_s, _SIZE)])
        store.save(key, edges := frames.mean(3).astype(np.uint8))
    return edges


def _runs_on(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    """Whether no place changes more across the join than its neighbourhood does from frame to frame."""
    frames = np.concatenate([first[_EDGE_FRAMES:], second[:_EDGE_FRAMES]]).astype(float)
    changes = np.abs(np.diff(frames, axis=0)).reshape(len(frames) - 1, -1, _CELL, _SIZE[1] // _CELL, _CELL)
    changes, join = changes.mean((2, 4)), _EDGE_FRAMES - 1
    usual = np.pad(np.delete(changes, join, 0).max(0), 1, mode="edge")
    return bool((changes[join] <= sliding_window_view(usual, (3, 3)).max((2, 3)) + _NOISE_LEVELS).all())


def _chains[ReaderT: Reader](videos: Videos[ReaderT], queries: Sequence[Query]) -> Iterator[Recording]:
    alike: dict[object, list[Query]] = defaultdict(list)
    for query in sorted(queries, key=lambda query: _place(query.video.path)[1]):
        alike[_place(query.video.path)[0]].append(query)
    pairs = [pair for group in alike.values() for pair in pairwise(group) if _may_follow(*pair)]
    wanted = {query.video.path: query for pair in pairs for query in pair}
    with passing_bar() as bar, closing(videos.workers_for(wanted).map(_edges, wanted)) as read:
        shown = bar.track(read, len(wanted), description="Looking for parts")
        edges = {path: each for path, each in shown if not isinstance(each, Failure)}
    chain: list[Query] = []
    for first, second in pairs:
        ends = [edges[query.video.path] for query in (first, second) if query.video.path in edges]
        if len(ends) == 2 and _runs_on(*ends):
            if chain and chain[-1] != first:
                yield tuple(chain)
                chain = []
            chain += [second] if chain else [first, second]
    if chain:
        yield tuple(chain)


def _within_the_limit(chain: Recording) -> Iterator[Recording]:
    start, total_s = 0, 0.0
    for at, part in enumerate(chain):
        if at > start and total_s + part.video.duration_s > MAX_HOURS * 3600:
            log.warning("%s begins a new recording, since one may last %d hours", part.video.path, MAX_HOURS)
            yield chain[start:at]
            start, total_s = at, 0.0
        total_s += part.video.duration_s
    yield chain[start:]


def _listed(chain: Recording) -> str:
    names = [part.video.path for part in chain]
    return ", ".join(names if len(names) <= _MAX_NAMED else [*names[:2], "...", names[-1]])


def gather_recordings[ReaderT: Reader](
    videos: Videos[ReaderT], queries: Sequence[Query], join: Sequence[Sequence[str]]
) -> list[Recording]:
    """Each list in `join` names a recording's parts; an empty one stands for all that look like parts."""
    by_file, chains = {Path(query.video.path).resolve(): query for query in queries}, []
    for names in filter(None, join):
        if unusable := [name for name in names if Path(name).resolve() not in by_file]:
            raise InputError(
                f"--join {unusable[0]}: named twice, or not among the videos that can be searched"
            )
        chains.append(tuple(by_file.pop(Path(name).resolve()) for name in dict.fromkeys(names)))
    found = list(_chains(videos, list(by_file.values())))
    if all(join):
        for chain in found[:_MAX_NAMED]:
            log.warning("%s look like parts of one recording; --join searches them as one", _listed(chain))
        if len(found) > _MAX_NAMED:
            log.warning("so do %d more groups of files", len(found) - _MAX_NAMED)
    elif found:
        chains += found
    else:
        log.warning("--join: no files look like consecutive parts; to join some, list them after --join")
    joined = [recording for chain in chains for recording in _within_the_limit(chain)]
    for recording in joined:
        log.info("searching %s as one recording", _listed(recording))
    recording_of = {part: recording for recording in joined for part in recording}
    wanted = (recording_of.get(query, (query,)) for query in queries)
    return list({recording[0]: recording for recording in wanted}.values())


def parts_after(path: str, recordings: Sequence[Recording]) -> list[VideoInfo]:
    for parts in recordings:
        for at, part in enumerate(parts[:-1]):
            if Path(part.video.path).resolve() == Path(path).resolve():
                return [later.video for later in parts[at + 1 :]]
    return []
