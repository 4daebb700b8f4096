"""A table's rows as marks: ranges, instants, starts and stops, whole files, or frames."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from fscal.annotations import per_frame
from fscal.annotations.actions import take_action
from fscal.annotations.catalog import Catalog
from fscal.annotations.chosen import take_chosen
from fscal.annotations.clock import Clock
from fscal.annotations.edges import paired
from fscal.annotations.finder import VideoFinder
from fscal.annotations.headings import edge_of, is_empty, verdict_of
from fscal.annotations.marks import Mark, blaming
from fscal.annotations.names import action_name, some
from fscal.annotations.roles import Roles, check_times, take_named
from fscal.annotations.table import Table
from fscal.annotations.turns import take_edges
from fscal.annotations.verdicts import check_verdicts
from fscal.errors import InputError

NO_HEADER = "no header row; name the columns video, start, end and, if you like, action"
_CHARADES_ACTION = re.compile(r"\S+ \d[\d.,]* \d")


def _in_folder(finder: VideoFinder, folder: str, name: str) -> str:
    """The name alone if only that finds a video, as when the videos have been gathered in one place."""
    if not (folder and name) or (finder.has(name) and not finder.has(f"{folder}/{name}")):
        return name
    return f"{folder}/{name}"


def videos_of(roles: Roles, catalog: Catalog, is_export: bool = False) -> list[str]:
    """Each row's video. An export is named after its video, and a table that a user made may not be."""
    table, finder = roles.table, catalog.finder
    if "video" in roles or any(table.videos):
        names = roles.cells("video") if "video" in roles else table.videos
        if "video" not in roles:
            catalog.note(f"video: {some(names, 3)}")
        # ELAN names its own document, which in turn is named after the video.
        names = [name[:-4] if name[-4:].lower() == ".eaf" else name for name in names]
        return list(map(partial(_in_folder, finder), roles.cells("folder"), names))
    if "observation" in roles and len(roles.taken["observation"].values) > 1:
        raise roles.doubt("there are several observations, and no video column")
    if table.sheet.name and catalog.names_video(table.sheet.name):
        catalog.note("video: the one that the sheet is named after")
        return [table.sheet.name] * len(table.numbers)
    if any(map(catalog.names_video, table.sheet.neighbours)):
        raise roles.doubt(
            "other sheets are named after their videos, and no video is called so; add a column called video"
        )
    if len(finder.queries) == 1:
        catalog.check_is_of_query(table.sheet, table.sheet.name)
    name = catalog.unnamed_video(table.sheet.path)
    if not finder.has(name) and not is_export:
        raise roles.doubt(
            "no video column, and not just one query that it could mean; add a column called video"
        )
    if len(finder.queries) == 1 and not is_export and not finder.is_only_query(name):
        raise catalog.which_video(table.sheet, name)
    return [name] * len(table.numbers)


def take_rest(roles: Roles, times_s: list[float], catalog: Catalog) -> None:
    """The roles that only the cells give away."""
    take_action(roles, is_chosen=bool(catalog.choices.label_from))
    take_edges(roles, times_s)
    check_verdicts(roles)


def _verdict(cell: str) -> bool | None:
    if (verdict := verdict_of(cell)) is None and not is_empty(cell):
        raise InputError(f"the verdict is {cell!r}; write accept or reject")
    return verdict


def _span(
    roles: Roles, start_s: float | None, end_s: float | None, length_s: float | None
) -> tuple[float, float]:
    if start_s is None:
        if "start or stop" in roles:
            raise InputError("the time is empty")
        if end_s is not None or (length_s is not None and "start" in roles and "end" not in roles):
            raise InputError("the start is empty")
        return 0.0, math.inf
    if end_s is not None:
        return start_s, end_s
    may_be_instant = "start or stop" in roles or ("end" not in roles and roles.taken["start"].role == "time")
    if length_s is None and not may_be_instant:
        raise InputError(f"the {'end' if 'end' in roles else 'duration'} is empty")
    return start_s, round(start_s + (length_s or 0), 9)


def timed_marks(
    roles: Roles, videos: list[str], clock: Clock, starts_s: list[float | None]
) -> Iterator[tuple[int, Mark]]:
    """A mark for each row that says something, with the row's position."""
    ends_s = clock.seconds(roles.taken.get("end"))
    lengths_s = clock.seconds(roles.taken.get("duration") if None in ends_s else None, is_length=True)
    clock.refuse_parts_of_a_day()
    named, actions, verdicts, subjects = map(roles.cells, ("video", "action", "verdict", "subject"))
    sources, scores = roles.cells("source"), roles.cells("score")
    for row, video in enumerate(videos):
        if starts_s[row] is ends_s[row] is None and not (named[row] or actions[row]):
            continue  # a remark or a sum, in columns that are not used
        place, score = roles.table.place(row), None
        try:
            if not video:
                raise InputError("the video is empty")
            span, verdict = _span(roles, starts_s[row], ends_s[row], lengths_s[row]), _verdict(verdicts[row])
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if scores[row]:
            with suppress(ValueError):
                score = float(scores[row].replace(",", "."))
        modifier = modifier_of([column.cells[row] for column in roles.modifiers]) if roles.modifiers else ""
        action, subject = action_name(actions[row]), action_name(subjects[row])
        yield row, Mark(video, action, *span, place, verdict, subject, modifier, sources[row], score)


def modifier_of(cells: list[str]) -> str:
    """BORIS parts its sets of modifiers by |, and writes None for a set of which none was picked."""
    return "|".join(
        part for cell in cells for part in map(action_name, cell.split("|")) if not is_empty(part)
    )


def events(roles: Roles, rows: list[tuple[int, Mark]], catalog: Catalog) -> list[Mark]:
    """The rows' marks in their own order, with starts and stops paired, less those that were not reviewed."""
    marks = [mark for _, mark in rows]
    if "start or stop" in roles:
        cells = roles.cells("start or stop")
        edges = [(mark, edge_of(cells[row])) for row, mark in rows]
        for (row, mark), (_, kind) in zip(rows, edges, strict=True):
            if not kind:
                raise InputError(f"{mark.place}: {cells[row]!r} is not start, stop or point")
        # A log that gives each start its duration may leave the stops out.
        if "duration" not in roles or any(kind == "stop" for _, kind in edges):
            order = {mark.place: row for row, mark in rows}
            marks = sorted(paired(edges, catalog.exclude), key=lambda mark: order[mark.place])
    if "verdict" in roles and roles.taken["verdict"].values:
        catalog.exclusions += [mark.excluded("no verdict") for mark in marks if mark.verdict is None]
        marks = [mark for mark in marks if mark.verdict is not None]
    return marks


def _note_facts(roles: Roles, videos: list[str], clock: Clock, catalog: Catalog, has_lengths: bool) -> None:
    lengths_s = clock.seconds(roles.taken.get("duration") if has_lengths else None, is_length=True)
    for row, (video, subset, rate) in enumerate(
        zip(videos, roles.cells("subset"), roles.cells("fps"), strict=True)
    ):
        if not video:
            continue
        facts = catalog.video(video)
        if subset:
            facts.subset, facts.place = subset, roles.table.place(row)
        facts.duration_s = lengths_s[row] or facts.duration_s
        if has_lengths and not is_empty(rate):
            with blaming(roles.table.place(row)):
                facts.frame_rate = clock.number(rate) or None


def _charades_marks(roles: Roles, videos: list[str], clock: Clock) -> Iterator[Mark]:
    """A row a video, with `class start end` for each action, parted by semicolons."""
    for row, (cell, subject) in enumerate(zip(roles.cells("action"), roles.cells("subject"), strict=True)):
        for action in filter(None, map(str.strip, cell.split(";"))):
            with blaming(place := roles.table.place(row)):
                if len(fields := action.rsplit(None, 2)) != 3:
                    raise InputError(f"{action!r} is not a class, a start and an end")
                start_s, end_s = map(clock.number, fields[1:])
            yield Mark(videos[row], fields[0], start_s, end_s, place, subject=subject)


def _read_charades(table: Table, catalog: Catalog) -> None:
    roles, catalog.is_collection = Roles(table), True
    roles.take_by_heading("video", "action", "duration", "subject", "subset", "fps")
    roles.take("video", table.called("id"))
    clock = Clock(roles, videos := videos_of(roles, catalog), catalog)
    _note_facts(roles, videos, clock, catalog, has_lengths=True)
    for mark in _charades_marks(roles, videos, clock):
        catalog.add(mark)
    catalog.note(f"Charades' layout; {roles}")


def _check_ethovision(table: Table) -> None:
    trial, recording = table.called("trial time"), table.called("recording time")
    if trial and recording and trial.cells[:1] != recording.cells[:1]:
        raise InputError(
            f"{table.place(0)}: {trial} is {trial.cells[0]} and {recording} is {recording.cells[0]};"
            " keep the one that a player of the video shows, and call the other note"
        )


def read(table: Table, catalog: Catalog, action: str = "") -> None:
    """`action` is that of the rows if no column holds one."""
    actions = table.called("actions")
    if (
        actions
        and not table.has("start", "time")
        and (table.called("id") or actions.mostly(_CHARADES_ACTION.match))
    ):
        _read_charades(table, catalog)
        return
    _check_ethovision(table)
    roles = take_named(table, catalog)
    take_chosen(roles, catalog.choices)
    catalog.is_collection |= bool(table.called("verb class"))
    is_matrix = per_frame.take_frames(roles)
    if not is_matrix and not table.has("video", "start", "time"):
        raise roles.doubt(NO_HEADER)
    clock = Clock(roles, videos := videos_of(roles, catalog, is_export=is_matrix), catalog)
    starts_s = clock.seconds(roles.taken.get("start"))
    steps_s = per_frame.steps_s(roles, videos, starts_s, clock)
    if is_matrix and steps_s:
        per_frame.read_matrix(roles, videos, starts_s, steps_s, catalog)
    else:
        take_rest(roles, [start_s or 0.0 for start_s in starts_s], catalog)
        if not steps_s:
            check_times(roles)
        has_lengths = "duration" in roles and "start" not in roles and "action" not in roles
        _note_facts(roles, videos, clock, catalog, has_lengths)
        if has_lengths:
            catalog.note("the lengths of videos")
        rows = [] if has_lengths else list(timed_marks(roles, videos, clock, starts_s))
        marks = events(roles, rows, catalog)
        if action and "action" not in roles:
            catalog.note("action: the sheet's name")
            marks = [mark._replace(action=action) for mark in marks]
        if steps_s and "start or stop" not in roles:
            per_frame.join(marks, steps_s, catalog)
        else:
            for mark in marks:
                catalog.add(mark)
    catalog.note(f"{roles}; {clock}".removeprefix("; "))
