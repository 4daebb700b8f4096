"""Video that is kept as one picture file a frame. It is named by its folder, or as `folder/cam1_%d.png`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from fscal.errors import InputError
from fscal.video.stamps import timed_sequences
from fscal.video.suffixes import STILL_SUFFIXES

Frames = list[tuple[int, str]]  # each one's number and file, in order

_NUMBER = re.compile(r"([0-9]+)")
_PLACEHOLDER = re.compile(r"%\d*d")
_SHORTEST_DATE = len("YYYYMMDDhhmmss")


def sequences(names: Iterable[str]) -> dict[str, Frames]:
    """The runs of two or more numbered pictures among a folder's file names, by their pattern."""
    alike: dict[tuple[str, ...], list[tuple[list[str], str]]] = defaultdict(list)
    for name in names:
        stem, suffix = os.path.splitext(name)
        if suffix.lower() in STILL_SUFFIXES and name[0] != "." and len(parts := _NUMBER.split(stem)) > 1:
            alike[*parts[::2], suffix].append((parts[1::2], name))
    found: dict[str, Frames] = defaultdict(list)
    for (*words, suffix), members in alike.items():
        if len(words) > 2 or len(members[0][0][0]) >= _SHORTEST_DATE:
            timed = dict(timed_sequences(os.path.splitext(name) for _, name in members))
            if sum(map(len, timed.values())) == len(members):
                found |= timed
                continue
        columns = [{int(numbers[at]) for numbers, _ in members} for at in range(len(words) - 1)]
        # The counter is the closest-set number that no two share. With none, the others name cameras.
        unique = [at for at, column in enumerate(columns) if len(column) == len(members)]
        unique.sort(key=lambda at: max(columns[at]) - min(columns[at]))
        counter = unique[0] if unique else max(range(len(columns)), key=lambda at: (len(columns[at]), at))
        for numbers, name in members:
            shown = (
                "%d" if at == counter or (unique and len(columns[at]) > 1) else number
                for at, number in enumerate(numbers)
            )
            pattern = "".join(map(str.__add__, words, [*shown, suffix]))
            found[pattern].append((int(numbers[counter]), name))
    return {pattern: sorted(frames) for pattern, frames in found.items() if len(frames) > 1}


@lru_cache(maxsize=2)
def _sequences_in(folder: str, names: tuple[str, ...]) -> dict[str, Frames]:
    return {
        pattern: [(number, os.path.join(folder, name)) for number, name in frames]
        for pattern, frames in sequences(names).items()
    }


def numbered_frames(path: str) -> Frames:
    """Empty if `path` names no such video."""
    if os.path.isdir(path):
        folder, wanted = path, None
    elif _PLACEHOLDER.search(os.path.basename(path)) and not os.path.exists(path):
        folder, wanted = os.path.dirname(path), _PLACEHOLDER.sub("%d", os.path.basename(path))
    else:
        return []
    try:
        found = _sequences_in(folder, tuple(os.listdir(folder or ".")))
    except OSError as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from None
    if wanted is None and len(found) > 1:
        first, second, *_ = (os.path.join(folder, pattern) for pattern in sorted(found))
        raise InputError(f"{path}: holds several runs of pictures; name one, such as {first} or {second}")
    return found.get(wanted or next(iter(found), ""), [])


def exists(path: str) -> bool:
    """As a file, a folder or a pattern of frames. False, not an error, for "" and for overlong names."""
    with suppress(InputError):
        return os.path.exists(path) or bool(numbered_frames(path))
    return False
