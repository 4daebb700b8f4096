"""Examples from a table: one row each, with a video, a range, an action and a verdict."""

import logging
import re
from pathlib import Path

from fscal.annotations.marks import Mark
from fscal.annotations.names import Spellings, keyword
from fscal.data import sheet
from fscal.data.formats import boris
from fscal.data.media import Media
from fscal.data.sheet import Row, Sheet, blaming
from fscal.errors import InputError
from fscal.job.entries import POINT_REACH_S, Entry
from fscal.records import Clip

log = logging.getLogger(__name__)
SUFFIXES = {*sheet.SUFFIXES, ".boris"}
_ROW_NUMBER_HEADINGS = ("", "#", "id", "number", "index")


def _check_columns(table: Sheet) -> None:
    """Rows without times are whole files, which must not happen because a heading was not understood."""
    if "start" in table.columns and table.columns & {"end", "duration"}:
        return
    if table.columns & {"start", "end"}:
        missing = "end" if "start" in table.columns else "start"
        raise InputError(f"{table.path}: no column called {missing}, in seconds or h:mm:ss.f")
    if "time" in table.columns:
        return
    for heading, cell in (pair for row in table.rows for pair in row.others.items()):
        if re.fullmatch(r"\d[\d.,: ]*s?", cell) and keyword(heading) not in _ROW_NUMBER_HEADINGS:
            raise InputError(
                f"{table.path}: cannot tell what the numbers under {heading!r} are;"
                " call the columns of times start and end, in seconds or h:mm:ss.f"
            )


def _clip(table: Sheet, row: Row, media: Media) -> Clip:
    with blaming(row.place):
        if "video" in table.columns and not row["video"]:
            raise InputError("the video is empty")
        name = row["video"] or str(Path(media.only_query()).absolute())
        path = media.find(name)
    if not (row["start"] or row["end"] or (row["time"] and "start" not in table.columns)):
        return Clip(path)
    start_s, end_s = table.span(row)
    with blaming(row.place):
        return _widened(media, name, start_s, end_s)


def _widened(media: Media, name: str, start_s: float, end_s: float) -> Clip:
    """The range itself, or the video around an instant."""
    if start_s == end_s <= media.duration_s(name):
        start_s, end_s = max(0.0, start_s - POINT_REACH_S), min(end_s + POINT_REACH_S, media.duration_s(name))
    return Clip(media.find(name), round(start_s, 9), round(end_s, 9))


def _observed(mark: Mark, media: Media) -> Entry:
    with blaming(mark.place):
        duration_s = media.duration_s(mark.video)
        if mark.end_s < 0 or mark.end_s > duration_s + boris.TOLERANCE_S:
            raise InputError(f"{mark.start_s:g}-{mark.end_s:g} s is not a range of {mark.video}")
        start_s, end_s = (min(max(time_s, 0.0), duration_s) for time_s in (mark.start_s, mark.end_s))
        return Entry(_widened(media, mark.video, start_s, end_s), mark.label, place=mark.place)


def _at_hand(path: Path, observation: boris.Observation, media: Media) -> bool:
    """A project gathers years of observations, and not all of their videos are kept."""
    try:
        return bool(observation.files and media.find(observation.files[0]))
    except InputError as error:
        log.warning("%s: left out observation %r: %s", path, observation.name, error)
        return False


def _read_boris(path: Path, observations: list[boris.Observation], media: Media, only: str) -> list[Entry]:
    if not any(observation.files for observation in observations):
        raise InputError(f"{path}: no observation has both events and a video at hand")
    entries = []
    for observation in observations:
        if not observation.files:
            log.warning("%s: left out observation %r, which has no video", path, observation.name)
            continue
        for edge in observation.unpaired():
            log.warning("%s: left out %r: %s", edge.place, edge.label, edge.reason)
        spelled = Spellings(event.behavior for event in observation.events)
        marks = observation.marks(media.duration_s, only and spelled(only))
        entries += [_observed(mark, media) for mark in marks]
    return entries


def _read_rows(table: Sheet, media: Media, only: str) -> list[Entry]:
    _check_columns(table)
    rows = table.rows
    if any(row["verdict"] for row in rows) and (unmarked := sum(not row["verdict"] for row in rows)):
        log.warning("%s: left out the rows without a verdict (%d)", table.path, unmarked)
        rows = [row for row in rows if row["verdict"]]
    spelled = Spellings(row["action"] for row in rows)
    if only:
        rows = [row for row in rows if keyword(row["action"]) in ("", keyword(only))]
    return [
        Entry(_clip(table, row, media), only or spelled(row["action"]), row.accepted(), row.place)
        for row in rows
    ]


def read_table(path: Path, media: Media, only: str = "") -> list[Entry]:
    """`only` picks one action's rows, and names the rows that have no action."""
    if path.suffix.lower() == ".boris":
        observations = [o for o in boris.read_project(path) if _at_hand(path, o, media)]
        entries = _read_boris(path, observations, media, only)
    elif boris.is_export(table := sheet.read_sheet(path)):
        entries = _read_boris(path, boris.read_export(table), media, only)
    else:
        entries = _read_rows(table, media, only)
    if not entries:
        raise InputError(f"{path}: the table has no examples" + (f" of {only!r}" if only else ""))
    return entries
