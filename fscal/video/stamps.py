"""Frames that are named by the time at which they were taken, and not by a counter."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import accumulate, pairwise
from statistics import median_low

_CLOCK = r"(?P<h>[0-2]\d){0}(?P<m>[0-5]\d){0}(?P<s>[0-5]\d)"
_STAMPS = [
    re.compile(rf"(?<!\d){pattern}(?!\d)")
    for pattern in (
        r"(?P<Y>(19|20)\d\d)\D?(?P<M>[01]\d)\D?(?P<D>[0-3]\d)\D{0,3}"
        + _CLOCK.format(r"\D?")
        + r"((?P<mark>[-_.s]?)(?P<part>\d+))?",
        _CLOCK.format("[-_.:hm]") + r"((?P<mark>[-_.s])(?P<part>\d+))?",
        _CLOCK.format("") + r"(?P<mark>[-_.])(?P<part>\d{3}|\d{6})",
        r"(?P<s>1\d{9})(?P<mark>[-_.])(?P<part>\d+)",  # Unix time
        r"(?<![a-zA-Z])(?P<decimal>(?P<s>\d+))(?P<mark>\.)(?P<part>\d+)",
    )
]
_Stamped = tuple[int, float, str]  # the second, the place in it, and the file's name


def _stamped(stamp: re.Match[str], name: str) -> _Stamped:
    fields = defaultdict(str, stamp.groupdict(""))
    days = date(*(int(fields[key]) for key in "YMD")).toordinal() if fields["Y"] else 0
    hours, minutes, seconds = (int(fields[key] or 0) for key in "hms")
    part = float(f"0.{fields['part']}" if fields["mark"] == "." else fields["part"] or 0)
    return ((24 * days + hours) * 60 + minutes) * 60 + seconds, part, name


def _numbered(frames: list[_Stamped], is_decimal: bool) -> list[tuple[int, str]]:
    """Evenly, apart from pauses. Empty if they are counters: of recordings named by their start, or shots."""
    seconds = sorted({second for second, _, _ in frames})
    if len(seconds) < 2:
        return []
    usual_s, each = median_low(b - a for a, b in pairwise(seconds)), len(frames) / len(seconds)
    if (each > 1 and usual_s > 1) or (is_decimal and each > 1 and max(part for _, part, _ in frames) < 0.5):
        return []
    pauses = ((later[0] - earlier[0]) / usual_s for earlier, later in pairwise(frames))
    numbers = accumulate((round((pause - 1) * each) + 1 if pause > 1.5 else 1 for pause in pauses), initial=0)
    return list(zip(numbers, (name for _, _, name in frames), strict=True))


def timed_sequences(pictures: Iterable[tuple[str, str]]) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    """From stems and suffixes to each run's pattern, with a number for each of its files."""
    alike: dict[tuple[str, bool], list[_Stamped]] = defaultdict(list)
    for stem, suffix in pictures:
        if stamp := next(filter(None, (each.search(stem) for each in _STAMPS)), None):
            key = f"{stem[: stamp.start()]}%d{stem[stamp.end() :]}{suffix}", "decimal" in stamp.re.groupindex
            with suppress(ValueError):  # no such date
                alike[key].append(_stamped(stamp, stem + suffix))
    for (pattern, is_decimal), frames in alike.items():
        if len(frames) > 1 and (numbered := _numbered(sorted(frames), is_decimal)):
            yield pattern, numbered
