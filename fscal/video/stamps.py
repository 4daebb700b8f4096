"""Frames that are named by the time at which they were taken, and not by a counter."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date

import numpy as np

from fscal.video.timing import Floats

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
_DAY_S, _MIDNIGHT_PAUSE_S = 86_400, 600
_Stamped = tuple[int, str, str]  # the whole second, the digits that follow it, and the file's name


def _stamped(stamp: re.Match[str], name: str) -> _Stamped:
    fields = defaultdict(str, stamp.groupdict(""))
    days = date(*(int(fields[key]) for key in "YMD")).toordinal() if fields["Y"] else 0
    hours, minutes, seconds = (int(fields[key] or 0) for key in "hms")
    part = fields["part"].ljust(9, "0") if fields["mark"] == "." else fields["part"]
    return ((24 * days + hours) * 60 + minutes) * 60 + seconds, part, name


def _times_s(frames: list[_Stamped], is_decimal: bool) -> Floats | None:
    """None if the digits are counters: of all frames, of recordings named by their start, or of shots."""
    seconds = np.array([second for second, _, _ in frames])
    parts, whole = (
        np.array([float(part or 0) for _, part, _ in frames]),
        10.0 ** max(len(f[1]) for f in frames),
    )
    distinct_s, distinct_parts = np.unique(seconds), np.unique(parts)
    if len(distinct_s) < 2:
        return None
    if len(distinct_s) < len(frames) and len(distinct_parts) > 1:
        is_bunched = len(frames) > 2 * len(distinct_s) and np.median(np.diff(distinct_s)) > 1
        if is_bunched or (is_decimal and parts.max() < whole / 2):
            return None
        if parts.max() < 0.9 * whole and np.median(np.diff(distinct_parts)) == 1:  # a count, not a fraction
            if len(distinct_parts) == len(frames):
                return None
            parts, whole = parts - parts.min(), np.ptp(parts) + 1
    times_s = seconds - seconds.min() + parts / whole
    if seconds.max() < _DAY_S and np.ptp(seconds) > _DAY_S - _MIDNIGHT_PAUSE_S and not is_decimal:
        pauses_s = np.diff(ordered_s := np.sort(times_s))
        if pauses_s.max() > _MIDNIGHT_PAUSE_S:
            times_s[times_s <= ordered_s[pauses_s.argmax()]] += _DAY_S
    return times_s


def _numbers(times_s: Floats) -> list[int]:
    """Each of the ascending times in usual intervals, so that jitter leaves no drift and a pause stays."""
    intervals_s = np.diff(times_s)
    rounding_s = float(np.all(times_s % 1 == 0))
    usual_s = intervals_s[intervals_s <= 1.5 * np.median(intervals_s) + rounding_s].mean() or 1
    ranks = np.arange(len(times_s))
    return (
        (np.maximum.accumulate(np.round((times_s - times_s[0]) / usual_s) - ranks) + ranks)
        .astype(int)
        .tolist()
    )


def timed_sequences(pictures: Iterable[tuple[str, str]]) -> Iterator[tuple[str, list[tuple[int, str]]]]:
    """From stems and suffixes to each run's pattern, with a number for each of its files."""
    alike: dict[tuple[str, bool], list[_Stamped]] = defaultdict(list)
    for stem, suffix in pictures:
        if stamp := next(filter(None, (each.search(stem) for each in _STAMPS)), None):
            key = f"{stem[: stamp.start()]}%d{stem[stamp.end() :]}{suffix}", "decimal" in stamp.re.groupindex
            with suppress(ValueError):  # no such date
                alike[key].append(_stamped(stamp, stem + suffix))
    for (pattern, is_decimal), frames in alike.items():
        if (times_s := _times_s(frames, is_decimal)) is not None:
            order = times_s.argsort(kind="stable")
            yield pattern, list(zip(_numbers(times_s[order]), (frames[at][2] for at in order), strict=True))
