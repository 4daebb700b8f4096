"""A sheet as columns under their headings."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from urllib.parse import unquote

from fscal.annotations import vocabulary
from fscal.annotations.finder import suffix_of
from fscal.annotations.headings import (
    MAX_TITLE_ROWS,
    TIME_ROLES,
    find_header,
    is_among,
    is_empty,
    is_flag,
    is_number,
    key_of,
    read_heading,
    unit_of,
)
from fscal.annotations.sheets import MAX_CELLS, Sheet
from fscal.errors import InputError
from fscal.video import MEDIA_SUFFIXES

_ELAN_MEDIA = re.compile(r"#(?:file:(?://)?)?(.+?) -- offset: (-?\d+).*")


@dataclass(eq=False)
class Column:
    """`role` is what the heading suggests, and `unit` the one that it, or a line near it, gives."""

    heading: str
    cells: list[str]
    index: int = 0
    role: str = ""
    unit: str = ""

    def __str__(self) -> str:
        return repr(self.heading) if self.heading else f"column {self.index + 1}"

    @cached_property
    def values(self) -> Counter[str]:
        return Counter({cell: n for cell, n in Counter(self.cells).items() if not is_empty(cell)})

    @property
    def is_binary(self) -> bool:
        return bool(self.values) and all(map(is_flag, self.values))

    @property
    def is_aside(self) -> bool:
        """Whether its heading says that it holds no action, time or verdict."""
        return self.role in ("note", "context")

    def mostly(self, fits: Callable[[str], object]) -> bool:
        """Whether half of the filled cells fit. Their first distinct values stand for all."""
        sample = list(islice(self.values.items(), 200))
        return 2 * sum(n for cell, n in sample if fits(cell)) >= sum(n for _, n in sample) > 0


@dataclass
class Table:
    sheet: Sheet
    above_header: list[list[str]]
    columns: list[Column] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)  # of its rows in the sheet
    videos: list[str] = field(default_factory=list)  # for each row, the file that a line above it names

    def place(self, row: int) -> str:
        return f"{self.sheet}, row {self.numbers[row]}"

    def called(self, *headings: str) -> Column | None:
        by_key = {key_of(column.heading): column for column in reversed(self.columns)}
        return next((by_key[key_of(heading)] for heading in headings if key_of(heading) in by_key), None)

    def has(self, *roles: str) -> bool:
        return any(column.role in roles for column in self.columns)


def is_file_name(cell: str) -> bool:
    return suffix_of(cell) in MEDIA_SUFFIXES or suffix_of(cell) == ".eaf"


def is_remark(row: list[str]) -> bool:
    """A line that is no row of the table, though it may name the video of those below it."""
    return row[0].startswith("```") or (
        (len(row) == 1 or not any(row[1:])) and (row[0].startswith("#") or row[0].lower().endswith(".eaf"))
    )


def _video_in(row: list[str], place: str, is_video: Callable[[str], bool]) -> str:
    if media := _ELAN_MEDIA.fullmatch(row[0]):
        if int(media[2]):
            raise InputError(
                f"{place}: the video has an offset, which the times may or may not include; give the .eaf"
            )
        return unquote(media[1])
    cells = [re.sub(r"^(#|[^:\\/]{2,}: )\s*", "", cell) for cell in row if cell]
    is_named = len(cells) == 2 and read_heading(cells[0]).role == "video" and "." in cells[1]
    if name := cells[1] if is_named else next(filter(is_file_name, cells), ""):
        return name
    # A name without a suffix. What follows "Recording" or "File" need not be a video's.
    heading, _, name = ":".join(filter(None, row)).lstrip("# ").partition(":")
    name = name.lstrip(": ")
    if read_heading(heading).role != "video" or is_empty(name) or sum(map(bool, row)) > 2:
        return ""
    return name if is_among(heading, vocabulary.VIDEO_TITLES) or is_video(name) else ""


def rows_with_videos(
    sheet: Sheet, is_row: Callable[[int], bool], is_video: Callable[[str], bool]
) -> Iterator[tuple[int, str]]:
    """The positions of a table's rows, each with the first video that the last lines between rows name."""
    video, is_settled = "", False
    for at, row in enumerate(sheet.rows):
        if is_row(at):
            is_settled = False
            yield at, video
        elif not is_settled and (named := _video_in(row, f"{sheet}, row {sheet.numbers[at]}", is_video)):
            video, is_settled = named, suffix_of(named) != ".eaf" and ("." in named or is_video(named))


def _is_units(header: list[str], row: list[str]) -> bool:
    pairs = zip(header, row, strict=False)
    if any(read_heading(heading).role in TIME_ROLES and unit_of(cell) for heading, cell in pairs):
        return not any(map(is_number, row))
    return "-" in row and all(is_empty(cell) or unit_of(cell) for cell in row)


def _header_over_flags(rows: list[list[str]]) -> int | None:
    """A matrix of frames has no heading that is known, only its actions' names over zeros and ones."""
    for at, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if at and any(map(is_flag, row)):
            header = at - 1 - (at > 1 and _is_units([], rows[at - 1]))
            is_wide = sum(map(bool, rows[header])) >= sum(map(bool, row)) - 1
            return header if is_wide and not any(map(is_number, rows[header])) else None
    return None


def read_table(sheet: Sheet, is_video: Callable[[str], bool]) -> Table | None:
    """None if the sheet has no header."""
    rows, (known_at, known) = sheet.rows, find_header(sheet.rows)
    if (at := known_at if known else _header_over_flags(rows)) is None:
        return None
    header, table = rows[at], Table(sheet, rows[:at])
    units = rows[at + 1] if at + 1 < len(rows) and _is_units(header, rows[at + 1]) else []
    width = max(index for index, cell in enumerate(header) if cell) + 1

    def is_row(n: int) -> bool:
        is_heading = n <= at or rows[n] == header or rows[n] == units
        return not is_heading and not (is_remark(rows[n]) and (width > 1 or rows[n][0][0] == "`"))

    body, filled = [], set(range(width))
    for n, video in rows_with_videos(sheet, is_row, is_video):
        body.append(row := rows[n])
        table.numbers.append(sheet.numbers[n])
        table.videos.append(video)
        if len(row) > width and any(row[width:]):
            filled.update(index for index in range(width, len(row)) if row[index])
            if not sheet.name and (any(row[len(header) :]) or any(c[:1].isdigit() for c in row[width:])):
                raise InputError(
                    f"{table.place(-1)}: more cells than headings; is there a comma in a time or a name?"
                )
    if len(filled) * len(body) > MAX_CELLS:
        raise InputError(f"{sheet}: a table may have {MAX_CELLS:,} cells at most")

    # A title such as "Times in milliseconds".
    titles = (read_heading(" ".join(row).strip()) for row in table.above_header)
    usual = next((title.unit for title in titles if title.role == "time" and title.unit), "")
    for index in sorted(filled):
        heading = header[index] if index < width else ""
        role, _, unit = read_heading(heading)
        unit = unit or unit_of("".join(units[index : index + 1])) or usual
        cells = [row[index] if index < len(row) else "" for row in body]
        table.columns.append(Column(heading, cells, index, role, unit))
    return table
