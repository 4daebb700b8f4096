"""One time in several columns: its minutes and its seconds, or all of it in each of two units."""

import re
from itertools import pairwise

from fscal.annotations.headings import SECONDS_IN, is_empty, unit_of
from fscal.annotations.table import Column, Table
from fscal.errors import InputError

_PLAIN = re.compile(r"\d{1,9}([.,]\d+)?")  # a longer number counts from 1970, and is no time in a video


def _unit(column: Column) -> str:
    return unit_of(column.heading) or column.unit or "s"


def _size_s(column: Column) -> float:
    return SECONDS_IN[_unit(column)]


def _is_plain(column: Column) -> bool:
    return _unit(column) in SECONDS_IN and column.mostly(_PLAIN.fullmatch)


def in_other_units(column: Column, others: list[Column]) -> list[Column]:
    """Those of its role, and a bare `sec` after `start (min)`. Frames may be counted at any rate."""
    by_unit = {_unit(column): column}
    for other in others:
        is_next = other.index == column.index + 1 and column.unit == "min" and unit_of(other.heading) == "s"
        if (other.role == column.role or is_next) and _is_plain(column) and _is_plain(other):
            by_unit.setdefault(_unit(other), other)
    return list(by_unit.values())[1:]


def _number(cell: str) -> float | None:
    return float(cell.replace(",", ".")) if _PLAIN.fullmatch(cell) else None


def _are_parts(cells: tuple[str, ...], sizes_s: list[float]) -> bool:
    numbers = [0.0 if is_empty(cell) else _number(cell) for cell in cells]
    return all(
        larger is not None and smaller is not None and larger % 1 == 0 and smaller * small_s < large_s
        for (larger, large_s), (smaller, small_s) in pairwise(zip(numbers, sizes_s, strict=True))
    )


def _agree(cells: tuple[str, ...], sizes_s: list[float]) -> bool:
    """As far as the larger unit shows, which may have been rounded either way."""
    times = [
        (n * size_s, size_s) for n, size_s in zip(map(_number, cells), sizes_s, strict=True) if n is not None
    ]
    return all(abs(first_s - second_s) <= size_s for (first_s, size_s), (second_s, _) in pairwise(times))


def _sum(cells: tuple[str, ...], sizes_s: list[float]) -> str:
    time_s = sum((_number(cell) or 0) * size_s for cell, size_s in zip(cells, sizes_s, strict=True))
    return "" if all(map(is_empty, cells)) else f"{time_s:.6f}"


def joined(table: Table, columns: list[Column]) -> Column | None:
    """The sum of columns that are the parts of a time. None if each holds all of it."""
    ordered = sorted(columns, key=_size_s, reverse=True)
    sizes_s, rows = list(map(_size_s, ordered)), list(zip(*(c.cells for c in ordered), strict=True))
    if all(_are_parts(cells, sizes_s) for cells in rows):
        heading, sums = " + ".join(c.heading for c in ordered), [_sum(cells, sizes_s) for cells in rows]
        return Column(heading, sums, columns[0].index, columns[0].role, "s")
    for row, cells in enumerate(rows):
        if not _agree(cells, sizes_s):
            raise InputError(
                f"{table.place(row)}: {' and '.join(map(str, ordered))} disagree;"
                " keep the whole time in one column, and call any other note"
            )
    return None
