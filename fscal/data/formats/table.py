"""Annotations in a table: a row an instance (EPIC-KITCHENS too), Charades' row a video, or video lengths."""

from collections.abc import Iterator
from pathlib import Path

from fscal.annotations.marks import Mark
from fscal.annotations.times import parse_time
from fscal.data.annotations import subset_name
from fscal.data.catalog import Catalog
from fscal.data.formats import boris
from fscal.data.sheet import Row, Sheet, blaming, heading, read_sheet
from fscal.errors import InputError

_HEADINGS = {
    "id": "id",
    "actions": "actions",
    "verb class": "verbclass",
    "subset": "subset split",
    "fps": "fps framerate",
}


def _label(sheet: Sheet, row: Row) -> str:
    if "action" in sheet.columns:
        return row["action"]
    return row["verb class"] and f"verb {row['verb class'].removesuffix('.0')}"


def _charades_marks(sheet: Sheet, row: Row, video: str) -> Iterator[Mark]:
    for action in filter(None, map(str.strip, row["actions"].split(";"))):
        with blaming(row.place):
            if len(fields := action.rsplit(None, 2)) != 3:
                raise InputError(f"{action!r} is not a class, a start and an end")
            start_s, end_s = (parse_time(time, sheet.decimal_marks) for time in fields[1:])
        yield Mark(video, fields[0], start_s, end_s, place=row.place)


def _check_columns(sheet: Sheet, label_from: str | None) -> None:
    needs = {"video": {"video", "id"} if "actions" in sheet.columns else {"video"}}
    if "actions" not in sheet.columns and sheet.columns & {"start", "end", "time", "action"}:
        needs |= {"start": {"start"}, "end": {"end", "duration"}}
        needs[label_from or "action; --label-from names another"] = {"action"}
        if not label_from and "verb class" in sheet.columns:
            needs.popitem()
    elif "actions" not in sheet.columns:
        needs["start and end, or duration"] = {"duration"}
    for name, columns in needs.items():
        if not columns & sheet.columns:
            raise InputError(f"{sheet.path}: no column called {name}")


def read(path: Path, catalog: Catalog) -> None:
    chosen = {"action": heading(catalog.label_from)} if catalog.label_from else {}
    sheet = read_sheet(path, _HEADINGS | chosen)
    if boris.is_export(sheet):
        boris.add_observations(path, boris.read_export(sheet), catalog)
        return
    if "start" in sheet.columns and "actions" in sheet.columns:  # not Charades', but a heading in the plural
        sheet = read_sheet(path, _HEADINGS | {"actions": "", "action": "actions"} | chosen)
    _check_columns(sheet, catalog.label_from)
    is_reviewed = any(row["verdict"] for row in sheet.rows)
    for row in sheet.rows:
        if not (video := row["video" if "video" in sheet.columns else "id"]):
            raise InputError(f"{row.place}: the video is empty")
        facts = catalog.video(video)
        if row["subset"]:
            with blaming(row.place):
                facts.subset = subset_name(row["subset"])
        if "start" in sheet.columns:
            mark = Mark(video, _label(sheet, row), *sheet.span(row), row["source"], row.place)
            if is_reviewed and not row.accepted():
                catalog.exclusions.append(mark.excluded("not accepted"))
            else:
                catalog.add(mark)
            continue
        if row["duration"]:
            facts.duration_s = sheet.seconds(row, "duration") or None
        if row["fps"]:
            facts.frame_rate = sheet.seconds(row, "fps") or None
        for mark in _charades_marks(sheet, row, video):
            catalog.add(mark)
