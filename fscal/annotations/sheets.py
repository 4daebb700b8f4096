"""Delimited text and workbooks as rows of text cells, however they were saved."""

import csv
import datetime
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from fscal.annotations.headings import MAX_TITLE_ROWS, find_header
from fscal.annotations.unpacking import MAX_BYTES
from fscal.errors import InputError

MAX_ROWS = 3_000_000  # a row for each frame of a day
MAX_CELLS = 50_000_000
WORKBOOK_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")
_DAY_ZERO = datetime.datetime(1899, 12, 31)
_ESCAPED = re.compile(r"'+[=+\-@]")


class HoursOrMinutes(str):
    """A time that a workbook holds as 1:02:00, though 1:02 was probably typed."""


@dataclass
class Sheet:
    """The rows that hold something, with their numbers. Only a workbook's sheets have a `name`."""

    path: Path
    name: str = ""
    rows: list[list[str]] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    neighbours: Sequence[str] = ()  # the names of the sheets that are read with it

    def __str__(self) -> str:
        return f"{self.path}, sheet {self.name!r}" if self.name else str(self.path)

    def filled(self, rows: Iterable[list[str]]) -> "Sheet":
        cells = 0
        for number, row in enumerate(rows, 1):
            if any(row):
                self.rows.append(row)
                self.numbers.append(number)
            if number > MAX_ROWS or (cells := cells + len(row)) > MAX_CELLS:
                raise InputError(
                    f"{self}: a table may have {MAX_ROWS:,} rows and {MAX_CELLS:,} cells at most"
                )
        return self


def _cleaned(cell: str) -> str:
    # The apostrophe is how fscal's own tables keep a spreadsheet from running a name as a formula.
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _ESCAPED.match(cell) else cell


def _split(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)


def _likelihood(start: str, separator: str) -> tuple[int, int]:
    """By the headings that a separator brings out or, without any, by the usual number of cells."""
    try:
        rows = [row for row in islice(_split(start, separator), MAX_TITLE_ROWS) if row]
    except csv.Error:
        return 0, 0
    return find_header(rows)[1], max(Counter(map(len, rows)).items(), key=lambda n: n[::-1], default=(0, 0))[
        0
    ]


def text_sheet(path: Path, text: str) -> Sheet:
    separator = max("\t;,|", key=lambda mark: _likelihood(text[:200_000], mark))

    def rows() -> Iterator[list[str]]:
        for number, row in enumerate(_split(text, separator), 1):
            # A cell may run over several lines, but not over whole rows.
            inner = "".join(row).split("\n")[1:]
            if inner and any(line.count(separator) >= max(len(row) - 1, 2) for line in inner):
                raise InputError(f"{path}, row {number}: a quotation mark is not closed in its row")
            yield list(map(_cleaned, row))

    try:
        return Sheet(path).filled(rows())
    except csv.Error as error:
        raise InputError(f"{path}: not a table ({error})") from None


def _length_of(value: object) -> datetime.timedelta | None:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_DAY_ZERO, value)
    if isinstance(value, datetime.datetime) and value.year <= _DAY_ZERO.year + 1:
        return value - _DAY_ZERO
    return value if isinstance(value, datetime.timedelta) and value.days >= 0 else None


def _text(value: object, shows_seconds: bool) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps three from being taken for thousands.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(round(value, 6)).removesuffix(".0"))
    if isinstance(value, str) or (length := _length_of(value)) is None:
        return "" if value is None else _cleaned(str(value))
    minutes, seconds = divmod(length.total_seconds(), 60)
    text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}".removesuffix(".000000")
    # From 24:00 on, Excel shows the seconds that it has added.
    return HoursOrMinutes(text) if minutes and not seconds and (length.days or not shows_seconds) else text


def _excel_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # which a file may state wrongly
    for row in sheet.iter_rows():
        last = next((at for at in range(len(row), 0, -1) if row[at - 1].value is not None), 0)
        yield [_text(cell.value, "s" in (cell.number_format or "").lower()) for cell in row[:last]]


def _excel_sheets(content: bytes) -> Iterator[tuple[str, Iterable[list[str]] | None]]:
    # Only openpyxl tells h:mm from mm:ss, and holds no cells between the table and a stray one far away.
    import openpyxl

    with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            yield sheet.title, _excel_rows(sheet) if sheet.sheet_state == "visible" else None


def _other_rows(rows: Sequence[Sequence[object]]) -> Iterator[list[str]]:
    """Their formats are not known, so seconds count as shown if any time has some."""
    has_seconds = any((length := _length_of(value)) and length.seconds % 60 for row in rows for value in row)
    return ([_text(value, has_seconds) for value in row] for row in rows)


def _other_sheets(path: Path, content: bytes) -> Iterator[tuple[str, Iterable[list[str]] | None]]:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        for about in book.sheets_metadata:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MAX_CELLS:
                raise InputError(
                    f"{path}, sheet {about.name!r}: a table may span {MAX_CELLS:,} cells at most"
                )
            is_shown = about.visible == SheetVisibleEnum.Visible
            yield about.name, _other_rows(sheet.to_python(skip_empty_area=False)) if is_shown else None


def _is_excel(path: Path, content: bytes) -> bool:
    """Whether it is .xlsx or .xlsm, and not .xls, .xlsb or .ods."""
    if not content.startswith(b"PK"):
        return False
    with ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise InputError(f"{path}: a workbook may have {MAX_BYTES // 10**6:,} MB at most, unpacked")
        return "xl/workbook.xml" in archive.namelist()


def workbook_sheets(path: Path, content: bytes, note: Callable[[str], None]) -> list[Sheet]:
    """Those that are shown and hold something."""
    sheets = []
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and drawings that are not read
            for name, rows in (
                _excel_sheets(content) if _is_excel(path, content) else _other_sheets(path, content)
            ):
                if rows is None:
                    note(f"not used: the hidden sheet {name!r}")
                else:
                    sheets.append(Sheet(path, name).filled(rows))
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # damage raises any class, and a panic in calamine is no Exception
        raise InputError(
            f"{path}: not a workbook, or damaged or locked ({' '.join(str(error).split())})"
        ) from None
    return [sheet for sheet in sheets if sheet.rows]
