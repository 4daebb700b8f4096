"""CSV files that a spreadsheet opens as they are meant."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from fscal.files import write_text


def _as_text(cell: str) -> str:
    return f"'{cell}" if re.match(r"['\s]*[=+\-@]", cell) else cell


def write_rows(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """No cell becomes a formula."""
    table = io.StringIO()
    csv.writer(table).writerows([header, *(map(_as_text, row) for row in rows)])
    text = table.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which other readers are better off without.
    write_text(path, text if text.isascii() else f"\ufeff{text}")
