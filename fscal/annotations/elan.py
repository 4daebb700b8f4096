"""ELAN: its documents, and its text with a row for each annotation or a column for each tier."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

from fscal.annotations import rows
from fscal.annotations.catalog import Catalog
from fscal.annotations.clock import Clock
from fscal.annotations.finder import suffix_of
from fscal.annotations.headings import TIME_ROLES, is_number, verdict_of
from fscal.annotations.marks import Mark
from fscal.annotations.names import action_name, keyword, some
from fscal.annotations.roles import Roles, check_times
from fscal.annotations.sheets import Sheet
from fscal.annotations.table import Column, Table, is_file_name, is_remark, rows_with_videos
from fscal.annotations.times import parse_time
from fscal.annotations.unpacking import read_bytes
from fscal.errors import InputError
from fscal.video import VIDEO_SUFFIXES

_TIME_HEADING = re.compile(r".+ - (hh:mm:ss\.ms|ss\.msec|msec|PAL.*|NTSC.*)", re.IGNORECASE)
_CLOCK = re.compile(r"\d\d:\d\d:\d\d\.\d{3}")
_TIMECODE = re.compile(r"\d+(:\d+){3}")


def _add_tiers(origin: object, tiers: Mapping[str, list[Mark]], catalog: Catalog) -> None:
    """Each mark's action is its value, and so far nothing else.

    The tier is the action where it has no values or only ticks, or where the user asks for it by name.
    """
    chosen = catalog.chosen(origin, "tier", tiers) if tiers else []
    catalog.note(f"tiers {some(map(repr, chosen))}" + " (--label-from picks one)" * (len(chosen) > 1))
    for tier in chosen:
        values = {keyword(mark.action) for mark in tiers[tier]} - {""}
        is_ticked = all(verdict_of(value) is not None for value in values)
        is_asked_for = catalog.action and keyword(catalog.action) in {keyword(tier)} - values
        for mark in tiers[tier]:
            value = action_name(mark.action)
            if is_ticked:
                mark = mark._replace(
                    action=action_name(tier), verdict=verdict_of(value) if value else mark.verdict
                )
            elif is_asked_for:
                mark = mark._replace(action=action_name(tier), modifier=value)
            else:
                mark = mark._replace(action=value)
            if mark.end_s == math.inf:
                catalog.exclude(mark, "not aligned in time")
            elif mark.action or not values:
                catalog.add(mark)
            else:
                catalog.exclude(mark, "no label")


def _times_ms(eaf: Any, annotation: str) -> tuple[int | None, int | None]:
    """An association has its parent's times; the parts of a symbolic subdivision have none."""
    aligned, referring, attributes, _ = eaf.tiers[eaf.annotations[annotation]]
    if annotation in aligned:
        return eaf.timeslots[aligned[annotation][0]], eaf.timeslots[aligned[annotation][1]]
    kind = eaf.linguistic_types[attributes["LINGUISTIC_TYPE_REF"]].get("CONSTRAINTS")
    return _times_ms(eaf, referring[annotation][0]) if kind == "Symbolic_Association" else (None, None)


def _linked_video(path: Path, eaf: Any, catalog: Catalog) -> tuple[str, int]:
    """The first linked video, and the time in it at which the document's clock starts."""

    def linked(media: dict[str, str], key: str = "MEDIA_URL") -> str:
        return unquote(re.sub("^[a-z]{3,}:(//)?", "", media.get(key) or ""))

    for media in eaf.media_descriptors:
        is_sound = media.get("MIME_TYPE", "").startswith("audio") or suffix_of(linked(media)) in (
            ".wav",
            ".mp3",
        )
        if suffix_of(linked(media)) in VIDEO_SUFFIXES or not is_sound:
            nearby = path.parent / linked(media, "RELATIVE_MEDIA_URL")
            return str(nearby.resolve()) if nearby.is_file() else linked(media), int(
                media.get("TIME_ORIGIN", 0)
            )
    for media in eaf.media_descriptors:  # a sound file, which is named like the video that it was taken from
        return PurePosixPath(linked(media)).stem, int(media.get("TIME_ORIGIN", 0))
    return catalog.unnamed_video(path), 0


def read_document(path: Path, catalog: Catalog) -> None:
    from pympi import Eaf

    catalog.note("an ELAN document")
    tiers = defaultdict(list)
    with TemporaryDirectory() as scratch:  # pympi reads only paths, and no gzip
        (unpacked := Path(scratch) / "document.eaf").write_bytes(read_bytes(path))
        try:
            eaf = Eaf(unpacked, suppress_version_warning=True)
            video, origin_ms = _linked_video(path, eaf, catalog)
            for tier, (aligned, referring, attributes, _) in eaf.tiers.items():
                values = {key: each[2] for key, each in aligned.items()}
                for key, value in (values | {key: each[1] for key, each in referring.items()}).items():
                    start_ms, end_ms = _times_ms(eaf, key)
                    span = 0.0, math.inf
                    if start_ms is not None and end_ms is not None:
                        span = (start_ms + origin_ms) / 1e3, (end_ms + origin_ms) / 1e3
                    subject = action_name(attributes.get("PARTICIPANT") or "")
                    tiers[tier].append(
                        Mark(video, value, *span, f"{path}, annotation {key}", subject=subject)
                    )
        except Exception as error:  # pympi raises the bare class
            raise InputError(f"{path}: not an ELAN document ({error})") from None
    catalog.video(video)
    _add_tiers(path, tiers, catalog)


def _timed(roles: Roles, catalog: Catalog) -> list[tuple[int, Mark]]:
    check_times(roles)
    clock = Clock(roles, videos := rows.videos_of(roles, catalog, is_export=True), catalog)
    marks = list(rows.timed_marks(roles, videos, clock, clock.seconds(roles.taken.get("start"))))
    catalog.note(f"ELAN's text; {clock}")
    return marks


def has_tier_columns(table: Table) -> bool:
    return any(c.role == "start" and _TIME_HEADING.fullmatch(c.heading) for c in table.columns)


def read_tier_columns(table: Table, catalog: Catalog) -> None:
    roles = Roles(table)
    # Any other heading is a tier's name, whatever it would mean in a table.
    others = [column for column in roles.free if not _TIME_HEADING.fullmatch(column.heading)]
    roles.free = [column for column in roles.free if column not in others]
    roles.take_by_heading(*TIME_ROLES)
    files = [column for column in others if column.mostly(is_file_name)]
    roles.take("video", files[0] if files else None)
    roles.take("verdict", table.called("verdict"))
    marks = _timed(roles, catalog)
    tiers = {
        column.heading: [mark._replace(action=column.cells[row]) for row, mark in marks if column.cells[row]]
        for column in others
        if column not in files and column is not table.called("verdict")
    }
    # An annotation without a value leaves its row empty, so only a lone tier can claim it.
    for row, mark in marks:
        if not any(column.cells[row] for column in others if column not in files):
            if len(tiers) == 1:
                next(iter(tiers.values())).append(mark)
            else:
                catalog.exclude(mark, "no value in any tier")
    _add_tiers(table.sheet, tiers, catalog)


def _repeats(cell: str, time_s: float) -> bool:
    """Whether a cell gives this time, in any of ELAN's spellings."""
    return bool(_TIMECODE.fullmatch(cell)) or any(
        abs(parse_time(cell, "," if "," in cell else ".") - scale * time_s) < 0.002 * scale
        for scale in (1, 1000)
    )


def _layout(row: list[str]) -> tuple[int, int, int] | None:
    """Where a row's times start, in how many spellings each is given, and whether there are 2 or 3 times."""
    at = next((at for at, cell in enumerate(row[:3]) if is_number(cell)), 0)
    times = list(takewhile(is_number, row[at : at + 12]))
    for count in 3, 2:
        for spellings in range(len(times) // count, 0, -1):
            groups = [times[n * spellings : (n + 1) * spellings] for n in range(count)]
            try:
                firsts = [parse_time(group[0], "," if "," in group[0] else ".") for group in groups]
                agree = all(
                    _repeats(cell, s) for group, s in zip(groups, firsts, strict=True) for cell in group[1:]
                )
            except InputError:
                continue
            if (
                agree
                and firsts[0] <= firsts[1]
                and (count == 2 or abs(firsts[1] - firsts[0] - firsts[2]) < 0.002)
            ):
                return at, spellings, count
    return None


def read_rows(sheet: Sheet, catalog: Catalog) -> bool:
    """Rows of tier, participant, times and value, with no header. False if the sheet is no such text."""
    first = next(
        (at for at, row in enumerate(sheet.rows[:20]) if sum(map(is_number, row)) > 1), len(sheet.rows)
    )
    found = list(
        rows_with_videos(sheet, lambda at: at >= first and not is_remark(sheet.rows[at]), catalog.finder.has)
    )
    body = [sheet.rows[at] for at, _ in found]
    # A value that is a number can pass for a duration in one row, but not in most.
    layouts = Counter(filter(None, map(_layout, body[:200])))
    if 2 * layouts.total() < len(body[:200]) or not body:
        return False
    at, spellings, count = max(layouts, key=lambda layout: (layouts[layout], layout[1], -layout[2]))
    # Two plain numbers after a name could as well be a table of videos that has lost its header.
    is_evident = spellings * count > 2 or not at or any(map(_CLOCK.fullmatch, body[0]))
    if not is_evident or any(is_file_name(cell) for cell in body[0][:at]):
        return False

    def column(index: int, role: str = "") -> Column:
        return Column("", [row[index] if index < len(row) else "" for row in body], index, role)

    table = Table(sheet, [], [], [sheet.numbers[at] for at, _ in found], [video for _, video in found])
    roles, value_at = Roles(table), at + spellings * count
    roles.take("start", start := column(at, "start"))
    roles.take("end", end := column(at + spellings, "end"))
    roles.take("action", column(value_at))
    roles.take("subject", column(1) if at == 2 else None)
    roles.take(
        "video",
        next((c for c in map(column, range(value_at + 1, value_at + 4)) if c.mostly(is_file_name)), None),
    )
    if spellings == 1 and all(map(str.isdigit, start.cells + end.cells)):
        start.unit = "ms"  # ELAN's seconds always have decimals
    tiers = defaultdict(list)
    for row, mark in _timed(roles, catalog):
        tiers[body[row][0] if at else ""].append(mark)
    _add_tiers(sheet, tiers, catalog)
    return True
