"""File names for exports that write a file for each video."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count, takewhile

from fscal.results.batch import Results, Search
from fscal.video.records import VideoInfo

_MAX_BYTES = 100  # two such parts and a time fit every file system's 255


def safe(text: str) -> str:
    """`text` as a part of a file name on any system."""
    text = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text).strip(". ")
    return text.encode(errors="replace")[-_MAX_BYTES:].decode(errors="ignore").replace("?", "_") or "_"


def distinct(names: Iterable[str]) -> Iterator[str]:
    """Number the repeats, also those that only a case-blind file system would confuse."""
    taken = set()
    for name in names:
        options = (name if number == 1 else f"{name}-{number}" for number in count(1))
        free = next(option for option in options if option.casefold() not in taken)
        taken.add(free.casefold())
        yield free


def named_videos(results: Results) -> Iterator[tuple[str, VideoInfo, list[Search]]]:
    """A video's name is its stem or, where stems repeat, its path from where the paths part."""
    videos = results.by_video()
    paths = [video.full_path for video in videos]
    stems = Counter(path.stem.casefold() for path in paths)
    twins = [path.parent.parts for path in paths if stems[path.stem.casefold()] > 1]
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*twins, strict=False))))
    names = (
        "_".join([*path.parent.parts[shared:], path.stem]) if stems[path.stem.casefold()] > 1 else path.stem
        for path in paths
    )
    for name, (video, searches) in zip(distinct(map(safe, names)), videos.items(), strict=True):
        yield name, video, searches
