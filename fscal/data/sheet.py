"""A CSV or Excel file as rows of named cells, however it was saved."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from fscal.annotations.names import keyword
from fscal.annotations.times import decimal_marks, parse_time
from fscal.errors import InputError

SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
MAX_BYTES = 50_000_000
MAX_ROWS = 200_000
_MAX_COLUMNS = 500
_MAX_TITLE_ROWS = 500

# Each column's headings as `heading` spells them. Where a table has several, the earliest here wins.
_HEADINGS = {
    "video": "mediafilename mediafilepath mediafile video videopath videofile videofilename videoname"
    " videoid path filepath file filename clip media recording",
    "start": "start starttime starttimestamp begin begintime onset from in",
    "end": "end endtime endtimestamp stop stoptime stoptimestamp offset finish to out",
    "duration": "duration length",
    "time": "time timestamp",
    "action": "action actionname label behavior behaviour class event activity",
    "verdict": "verdict decision mark",
    "status": "behaviortype status",
    "observation": "observationid",
    "subject": "subject",
    "source": "source",
    "media durations": "mediaduration",
    "total length": "totallength",
    "time offset": "timeoffset",
}
_VERDICTS = {
    **dict.fromkeys(["accept", "accepted", "yes", "y", "true", "1"], True),
    **dict.fromkeys(["reject", "rejected", "no", "n", "false", "0"], False),
}
Headings = Mapping[str, str]


@dataclass(frozen=True)
class Row:
    """`cells` holds the known columns by name, `others` the remaining filled cells by their heading."""

    place: str
    cells: dict[str, str]
    others: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def accepted(self) -> bool | None:
        if self["verdict"] and keyword(self["verdict"]) not in _VERDICTS:
            raise InputError(f"{self.place}: the verdict is {self['verdict']!r}; write accept or reject")
        return _VERDICTS.get(keyword(self["verdict"]))


@dataclass(frozen=True)
class Sheet:
    path: Path
    above_header: list[list[str]]
    columns: set[str]
    rows: list[Row]
    decimal_marks: set[str]

    def seconds(self, row: Row, column: str) -> float:
        if not row[column]:
            raise InputError(f"{row.place}: the {column} is empty")
        with blaming(row.place):
            return parse_time(row[column], self.decimal_marks)

    def span(self, row: Row) -> tuple[float, float]:
        """From a start with an end or a duration, or from the time of an instant."""
        start_s = self.seconds(row, "start" if "start" in self.columns else "time")
        if "start" not in self.columns:
            return start_s, start_s
        if "end" in self.columns:
            return start_s, self.seconds(row, "end")
        return start_s, start_s + self.seconds(row, "duration")


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Say where in a table the bad input came from."""
    try:
        yield
    except InputError as error:
        if not place:
            raise
        raise InputError(f"{place}: {error}") from None


def read_text(path: Path) -> str:
    try:
        return _small(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f'{path}: not UTF-8 text; save the table as "CSV UTF-8" or as .xlsx') from None


def _small(path: Path) -> Path:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a table may have {MAX_BYTES // 10**6} MB at most")
    return path


def heading(cell: str) -> str:
    """Its letters and digits, less any unit that times are read in anyway."""
    text = re.sub(r"(h{1,2}:)?m{1,2}:ss([.,]\w+)?", "", unicodedata.normalize("NFKC", cell).casefold())
    return "".join(word for word in re.findall(r"[^\W_]+", text) if not re.fullmatch("s|sec(ond)?s?", word))


def _columns(cells: list[str], known: Headings) -> dict[str, int]:
    """Where the known columns are, if this row is a header."""
    headings = [heading(cell) for cell in cells[:_MAX_COLUMNS]]
    columns = {}
    for column, names in known.items():
        if name := next((name for name in names.split() if name in headings), None):
            columns[column] = headings.index(name)
    return columns if columns.keys() & {"video", "start", "time", "actions"} else {}


def _header(rows: list[list[str]], known: Headings) -> tuple[int, dict[str, int]]:
    """The first row with the most known headings; titles and notes may stand above it."""
    found = enumerate(_columns(row, known) for row in rows[:_MAX_TITLE_ROWS])
    return max(found, key=lambda header: len(header[1]), default=(0, {}))


def _text_rows(path: Path, known: Headings) -> list[list[str]]:
    text = read_text(path)

    def split(separator: str, count: int) -> list[list[str]]:
        return list(islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), count))

    try:
        separator = max(",;\t|", key=lambda mark: len(_header(split(mark, _MAX_TITLE_ROWS), known)[1]))
        return split(separator, MAX_ROWS + 1)
    except csv.Error as error:
        raise InputError(f"{path}: not a table ({error})") from None


def _excel_rows(path: Path) -> list[list[str]]:
    import openpyxl

    def text(value: object) -> str:
        # str() writes times and durations as h:mm:ss.f; six decimals cannot be taken for thousands.
        is_fraction = isinstance(value, float) and not value.is_integer()
        return "" if value is None else f"{value:.6f}" if is_fraction else str(value)

    try:
        with closing(openpyxl.load_workbook(_small(path), read_only=True, data_only=True)) as book:
            rows = islice(book.worksheets[0].iter_rows(values_only=True), MAX_ROWS + 1)
            return [[text(value) for value in row[:_MAX_COLUMNS]] for row in rows]
    except (BadZipFile, KeyError, ParseError, ValueError) as error:
        raise InputError(f"{path}: not an Excel workbook ({error})") from None


def _cleaned(cell: str) -> str:
    # The apostrophe is how fscal's own tables keep a spreadsheet from running a name as a formula.
    return re.sub(r"^'(?='*[=+\-@])", "", cell.strip().strip("\0"))


def read_sheet(path: Path, more_headings: Headings | None = None) -> Sheet:
    headings = {**_HEADINGS, **(more_headings or {})}
    lines = _excel_rows(path) if path.suffix.lower() == ".xlsx" else _text_rows(path, headings)
    if len(lines) > MAX_ROWS:
        raise InputError(f"{path}: a table may have {MAX_ROWS:,} rows at most")
    lines = [[_cleaned(cell) for cell in line] for line in lines]
    at, columns = _header(lines, headings)
    if not columns:
        if any("LIVE" in cell.split("\t") for line in lines for cell in line):
            raise InputError(f"{path}: a live BORIS observation has no video")
        raise InputError(
            f"{path}: no header row; name the columns video, start, end and, if you like, action"
        )
    header, rows = lines[at], []
    for column, index in columns.items():
        if column in ("video", "start", "end") and header.count(header[index]) > 1:
            raise InputError(f"{path}, row {at + 1}: two columns are called {header[index]!r}")
    known = set(columns.values())
    width = max(index for index, cell in enumerate(header) if cell) + 1
    for number, line in enumerate(lines[at + 1 :], at + 2):
        if not any(line) or line == header or line[0].startswith("```"):
            continue
        place = f"{path}, row {number}"
        if any(cell[:1].isdigit() for cell in line[width:]) or any(line[len(header) :]):
            raise InputError(f"{place}: more cells than headings; is there a comma in a time or a name?")
        cells = {column: line[index] for column, index in columns.items() if index < len(line)}
        others = {header[index]: cell for index, cell in enumerate(line) if cell and index not in known}
        rows.append(Row(place, cells, others))
    return Sheet(path, lines[:at], set(columns), rows, _decimal_marks(rows))


def _decimal_marks(rows: list[Row]) -> set[str]:
    """The times' own or, where each has three decimals and a comma, those of the table's other numbers."""
    times = [row[column] for row in rows for column in ("start", "end", "duration", "time")]
    marks = decimal_marks(filter(None, times))
    if marks or not any("," in time for time in times):
        return marks
    return decimal_marks(
        cell for row in rows for cell in (*row.others.values(), row["fps"]) if re.fullmatch(r"[\d.,]+", cell)
    )
