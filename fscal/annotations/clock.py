"""A table's times in seconds, whatever their unit and spelling."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

from fscal.annotations.catalog import Catalog
from fscal.annotations.headings import SECONDS_IN, is_empty, unit_of
from fscal.annotations.roles import Roles
from fscal.annotations.sheets import HoursOrMinutes
from fscal.annotations.table import Column
from fscal.annotations.times import decimal_marks, parse_time
from fscal.errors import InputError
from fscal.timeline.timecode import timecode_frames

_DAY_S = 86400
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "min": "minutes", "h": "hours", "frames": "frames"}
_COUNT = re.compile(r"([\d.,' \u00a0\u202f]*\d(?:[eE][-+]?\d+)?|\d+\.)\s*([^\W\d_]*)\.?")
_TIMECODE = re.compile(r"(\d+[:;]\d+[:;]\d+)([:;.])(\d+)")
_SHORTEST_S = 0.02  # less than a frame, and half an hour as a part of a day


def _is_difference(roles: Roles, unit: str) -> bool:
    """Whether each duration is its end less its start, as bare numbers. Frames may include both ends."""
    fits = []
    for cells in zip(*map(roles.cells, ("start", "end", "duration")), strict=True):
        with suppress(ValueError):
            start, end, length = (float(cell.replace(",", ".")) for cell in cells)
            if end > start:
                lengths = length, length - (unit == "frames")
                fits.append(any(math.isclose(end - start, each, rel_tol=0.02) for each in lengths))
    return bool(fits) and all(fits)


def _usual_unit(roles: Roles) -> str:
    """That of columns that state none: "start (ms), end" is in milliseconds throughout.

    A duration is often worked out in a unit of its own, so it lends that only if the numbers show it.
    """
    start, end, length = (roles.taken[r].unit if r in roles else "" for r in ("start", "end", "duration"))
    return start or end or (length if length not in ("", "s") and _is_difference(roles, length) else "s")


class Clock:
    """`videos` names each row's video, whose rate, timecode and length can settle what a time means."""

    def __init__(self, roles: Roles, videos: list[str], catalog: Catalog):
        self._table, self._videos, self._catalog = roles.table, videos, catalog
        self._columns = [roles.taken[role] for role in ("start", "end", "duration") if role in roles]
        self._row_units, self._row_rates = roles.cells("unit"), roles.cells("fps")
        self._usual_unit = _usual_unit(roles)
        self._rates: dict[tuple[str, str], float] = {}
        self._spellings: dict[str, None] = {}
        self._marks = self._decimal_marks()
        self._is_minutes = self._settle_hours_or_minutes()

    def seconds(self, column: Column | None, is_length: bool = False) -> list[float | None]:
        """None for an empty cell."""
        if column is None:
            return [None] * len(self._videos)
        times_s: list[float | None] = []
        try:
            for row, cell in enumerate(column.cells):
                is_blank = not cell or (is_length and is_empty(cell))
                times_s.append(None if is_blank else self._seconds(column, row, is_length))
        except InputError as error:
            raise InputError(f"{self._table.place(len(times_s))}: {error}") from None
        return times_s

    def number(self, cell: str) -> float:
        return parse_time(cell, self._marks)

    def rate(self, row: int) -> float:
        key = video, cell = self._videos[row], self._row_rates[row]
        if key not in self._rates:
            stated = None if is_empty(cell) else self.number(cell)
            self._rates[key] = self._catalog.frame_rate(video, stated)
        return self._rates[key]

    def __str__(self) -> str:
        return f"times in {' and '.join(self._spellings)}" if self._spellings else "no times"

    def _seconds(self, column: Column, row: int, is_length: bool) -> float:
        cell = column.cells[row]
        if count := _COUNT.fullmatch(cell):
            unit = column.unit or self._usual_unit
            if written := count[2] or self._row_units[row]:
                unit = {"f": "frames", "m": "min"}.get(written) or unit_of(written)
            if unit:
                self._spellings[_UNIT_NAMES[unit]] = None
                # Frames and milliseconds are mostly whole, so 8.000 may well be eight thousand.
                number = parse_time(count[1], self._marks or (["?"] if unit in ("ms", "frames") else []))
                if unit == "s":
                    return number
                return round(number / self.rate(row) if unit == "frames" else number * SECONDS_IN[unit], 9)
            if not count[2]:
                raise InputError(f"{written!r} is not a unit of time; write s, ms, min or frames")
        if (fields := _TIMECODE.fullmatch(cell)) and (fields[2] != "." or ";" in cell):
            self._spellings["timecodes"] = None
            return self._timecode_s(fields, row, is_length)
        if isinstance(cell, HoursOrMinutes) and self._is_minutes:
            self._spellings["minutes and seconds, which the workbook holds as hours and minutes"] = None
            return parse_time(cell) / 60
        self._spellings["h:mm:ss"] = None
        return self.number(f"{cell}:00" if column.unit == "h" and cell.count(":") == 1 else cell)

    def _timecode_s(self, fields: re.Match[str], row: int, is_length: bool) -> float:
        if math.isnan(rate := self.rate(row)):
            return rate
        info, exact = self._catalog.info(self._videos[row]), Fraction(rate)
        start = _TIMECODE.fullmatch(info.start_timecode or "") if info else None
        # Editors often write colons throughout, so the video knows best whether it drops frames.
        mark = (start or fields)[2]
        frames = timecode_frames(f"{fields[1]}{mark}{fields[3]}", exact)
        if frames is None or len(fields[3]) > max(2, len(str(round(rate) - 1))):
            raise InputError(f"{fields[0]!r} is not a timecode at {rate:.5g} frames a second")
        first = (timecode_frames(start[0], exact) or 0) if start and not is_length else 0
        if info and frames < first:
            frames += timecode_frames(f"24:00:00{mark}00", exact) or 0  # if it was filmed past midnight
            if (frames - first) / rate > info.duration_s + 1:
                raise InputError(f"{fields[0]} lies before {info.path} starts, at {info.start_timecode}")
        return round((frames - first) / rate, 9)

    def _decimal_marks(self) -> set[str]:
        """The times' own or, where each has three decimals and a comma, those of the other numbers."""
        times = {cell for column in self._columns for cell in column.cells}
        if not any("," in cell for cell in times):
            return {"."} if any(re.fullmatch(r"\d+\.(\d\d?|\d{4,})", cell) for cell in times) else set()
        others = (cell for c in self._table.columns for cell in c.values if re.fullmatch(r"[\d.,]+", cell))
        return decimal_marks(times) or decimal_marks(others)

    def _cells(self) -> Iterator[tuple[Column, int, str]]:
        return ((column, row, cell) for column in self._columns for row, cell in enumerate(column.cells))

    def _settle_hours_or_minutes(self) -> bool:
        """Whether the cells that a workbook holds as hours and minutes can only mean minutes and seconds."""
        doubts = [entry for entry in self._cells() if isinstance(entry[2], HoursOrMinutes)]
        for column, row, cell in doubts:
            if re.search(r"(?<![h:m])m+:ss", column.heading.lower()):
                return True
            if parse_time(cell) > (self._catalog.duration_s(self._videos[row]) or math.inf) + 1:
                return True
        for column, row, cell in doubts[:1]:
            if column.unit != "h":
                hours_s = parse_time(cell)
                raise InputError(
                    f"{self._table.place(row)}, under {column}: {cell[:-3]} could be {hours_s:g} s"
                    f" (h:mm) or {hours_s / 60:g} s (m:ss); write the times in full, as"
                    f" {cell} or 0:{cell[:-3]:0>5}, in cells formatted h:mm:ss, or in seconds"
                )
        return False

    def refuse_parts_of_a_day(self) -> None:
        """A spreadsheet holds a time as a part of a day, and shows it so once the cell's format is lost."""
        if "seconds" not in self._spellings:
            return
        largest = (0.0, 0, "")
        for column, row, cell in self._cells():
            if column.role != "duration" and (count := _COUNT.fullmatch(cell)) and not count[2]:
                largest = max(largest, (self.number(cell), row, cell))
            if largest[0] >= 1:
                return
        days, row, cell = largest
        if days and (
            days < _SHORTEST_S or days * _DAY_S <= (self._catalog.duration_s(self._videos[row]) or 0) + 1
        ):
            raise InputError(
                f"{self._table.place(row)}: the times look like parts of a day, where {cell} is"
                f" {days * _DAY_S:.1f} s; format them as h:mm:ss.000, or multiply them by {_DAY_S}"
            )
