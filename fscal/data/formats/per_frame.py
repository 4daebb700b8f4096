"""One label a line and one line a frame, in a file named like its video (Breakfast, 50 Salads, GTEA)."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from fscal.annotations.marks import Mark
from fscal.annotations.names import keyword
from fscal.data.catalog import Catalog
from fscal.data.sheet import read_text
from fscal.errors import InputError

MAPPING_FILE = "mapping.txt"


def _mapping(path: Path) -> dict[str, str] | None:
    """Labels by their number and by their name, from lines of `number name` here or one folder up."""
    for folder in path.absolute().parents[:2]:
        if (folder / MAPPING_FILE).is_file():
            pairs = [line.split(None, 1) for line in read_text(folder / MAPPING_FILE).splitlines()]
            return {keyword(key): pair[-1].strip() for pair in pairs for key in pair}
    return None


def read(path: Path, lines: Sequence[str], catalog: Catalog) -> None:
    frames = max((number for number, line in enumerate(lines, 1) if line), default=0)
    if not frames:
        return
    video, mapping, rate = path.stem, _mapping(path), catalog.frame_rate(path.stem)
    if rate is None and catalog.library.folder:
        catalog.add(Mark(video, "unknown", 0, 0))  # so that it is listed as a missing video
        return
    if rate is None:
        raise InputError(f"{path}: labels for each frame need the frame rate; give --fps or --videos")
    start = 0
    for key, run in groupby(lines[:frames], {line: keyword(line) for line in set(lines)}.get):
        place, end = f"{path}, line {start + 1}", start + sum(1 for _ in run)
        if not key:
            raise InputError(f"{place}: empty; remove the line or, if it is a frame, label it background")
        if mapping and key not in mapping:
            raise InputError(f"{place}: {lines[start]!r} is not in {MAPPING_FILE}")
        catalog.add(
            Mark(video, mapping[key] if mapping else lines[start], start / rate, end / rate, "", place)
        )
        start = end
    catalog.video(video).duration_s = frames / rate
