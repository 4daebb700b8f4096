"""THUMOS14's own files: one a class, such as `Diving_val.txt`, with lines of `video start end`."""

import re
from collections.abc import Sequence
from pathlib import Path

from fscal.annotations.catalog import Catalog
from fscal.annotations.marks import Mark, blaming
from fscal.annotations.times import parse_time
from fscal.errors import InputError

_LINE = re.compile(r"([^\s,;|]+)\s+(\d[\d.,:]*)\s+(\d[\d.,:]*)")


def is_class_file(lines: Sequence[str]) -> bool:
    filled = [line for line in lines if line]
    is_table = bool(filled) and "\t" in filled[0] and not _LINE.fullmatch(filled[0])
    return not is_table and 2 * sum(bool(_LINE.fullmatch(line)) for line in filled) >= len(filled) > 0


def read(path: Path, lines: Sequence[str], catalog: Catalog) -> None:
    label = re.sub(r"_(val|validation|test)$", "", path.stem, flags=re.IGNORECASE)
    catalog.note("THUMOS14's layout")
    catalog.is_collection = True
    for number, line in enumerate(lines, 1):
        place = f"{path}, line {number}"
        if not line:
            continue
        with blaming(place):
            if not (fields := _LINE.fullmatch(line)):
                raise InputError("expected a video, a start and an end")
            mark = Mark(fields[1], label, parse_time(fields[2]), parse_time(fields[3]), place=place)
        if label.casefold() == "ambiguous":
            catalog.exclude(mark, "marked Ambiguous")
        else:
            catalog.add(mark)
