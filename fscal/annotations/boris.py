"""BORIS: aggregated events, tabular events, or a project file.

An observation's clock runs on through the files of its first player, and starts at its time offset.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat

from fscal.annotations import rows
from fscal.annotations.catalog import Catalog
from fscal.annotations.clock import Clock
from fscal.annotations.edges import paired
from fscal.annotations.headings import edge_of, is_empty, key_of
from fscal.annotations.marks import Exclusion, Mark, blaming
from fscal.annotations.names import action_name
from fscal.annotations.parsing import validate
from fscal.annotations.roles import check_times, take_named
from fscal.annotations.table import Column, Table
from fscal.annotations.times import parse_time
from fscal.errors import InputError

TOLERANCE_S = 1.0  # between a file's length as BORIS measured it and as fscal does
_NO_SUBJECT = "No focal subject"  # as exports spell what a project leaves empty
_OF_THE_OBSERVATION = ("observation id", "source", "time offset (s)", "media duration (s)", "total length")
_OF_A_SHEET = ("time", "subject", "code", "modifier", "comment")
_OF_THE_EVENT = (
    *("media file name", "media file path", "media file", "behavior"),
    *("time", "start (s)", "stop (s)", "verdict"),
)


@dataclass
class _Observation:
    """A live one has no `files`. `durations_s` is empty when the export does not give them."""

    name: str
    offset_s: float
    files: list[str]
    durations_s: list[float] = field(default_factory=list)
    total_s: float | None = None  # to check a list of files that is only inferred from the events

    def edges_s(self, catalog: Catalog) -> list[float]:
        """Where each file starts, and where the last one ends."""
        for file, duration_s in zip(self.files, self.durations_s, strict=False):
            catalog.video(file).duration_s = duration_s
        lengths_s = self.durations_s or [catalog.duration_s(file) or math.inf for file in self.files]
        if math.inf in lengths_s and len(self.files) > 1:
            raise InputError(
                f"its times cannot be placed without the length of {self.files[lengths_s.index(math.inf)]};"
                " give that video, the project file or, to prepare, first a table of video and duration"
            )
        edges_s = list(accumulate(lengths_s, initial=0.0))
        if (
            self.total_s is not None
            and TOLERANCE_S * len(self.files) < abs(self.total_s - edges_s[-1]) < math.inf
        ):
            raise InputError(
                f"the observation lasts {self.total_s:g} s but the files it names last {edges_s[-1]:g} s,"
                " so its times cannot be placed; use the project file, or export tabular events"
            )
        return edges_s

    def add(self, path: object, events: list[Mark], catalog: Catalog) -> None:
        """Each event in the time of its own file, with a part in each file that it runs through."""
        place = f"{path}, observation {self.name!r}" if self.name else str(path)
        if not self.files:
            catalog.exclusions.append(Exclusion("observation without a video", place=place))
            return
        with blaming(place):
            edges_s = self.edges_s(catalog)
        joins_s = edges_s[1:-1]
        for event in sorted(events, key=lambda event: event.start_s):
            start_s, end_s = round(event.start_s - self.offset_s, 6), round(event.end_s - self.offset_s, 6)
            first = bisect_right(joins_s, start_s + 1e-6)
            last = max(first, bisect_left(joins_s, end_s - 1e-6))
            for at in range(first, last + 1):
                part_s = start_s if at == first else edges_s[at], end_s if at == last else edges_s[at + 1]
                from_s, to_s = (round(time_s - edges_s[at], 6) for time_s in part_s)
                catalog.add(event._replace(video=self.files[at], start_s=from_s, end_s=to_s))


def is_export(table: Table) -> bool:
    status = table.called("status")
    has_kinds = table.called("behavior type") or (status and status.mostly(edge_of))
    if not (has_kinds and table.has("action") and table.has("start", "time")):
        return False
    has_players = any(key_of(line[0]) == "player1" for line in table.above_header)
    return has_players or bool(
        table.called("observation id", "total length", "media file", "media file path")
    )


def _is_sheet_start(comment: str) -> bool:
    return bool(re.match(r"score -?\d+\.\d\d", comment))


def is_sheet(table: Table) -> bool:
    """Whether it is a sheet for BORIS to import, which leaves it to the project which codes are states."""
    comments = table.called("comment")
    if not (comments and all(map(table.called, _OF_A_SHEET))) or table.has("status", "end", "duration"):
        return False
    return len(table.columns) == len(_OF_A_SHEET) or any(map(_is_sheet_start, comments.values))


def read_sheet(table: Table, catalog: Catalog) -> None:
    """fscal's own are named after their video, and have a score in each start's comment."""
    comments = table.called("comment")
    kinds = ["start" if _is_sheet_start(cell) else "stop" for cell in comments.cells] if comments else []
    if not comments or "start" not in kinds:
        raise InputError(
            f"{table.sheet}: are the rows of each 'code' instants, or starts and stops in turn as in BORIS?"
            " Add a column called status, with start, stop or point"
        )
    table.columns[table.columns.index(comments)] = Column(comments.heading, kinds, comments.index)
    table.videos = [video or table.sheet.path.stem for video in table.videos]
    rows.read(table, catalog)


def _exported_observation(
    table: Table, facts: dict[str, str], named: list[str], clock: Clock
) -> _Observation:
    """`named` are the files that its events name, in their order."""
    name = facts.get("observation id", "")
    # Old tabular exports say above the header what newer ones repeat in every row.
    above = [(line[0].casefold(), line[1]) for line in table.above_header if len(line) > 1]
    offset = facts.get("time offset (s)") or dict(above).get("time offset (s)") or "0"
    offset_s = clock.number(offset.lstrip("-")) * (-1 if offset[0] == "-" else 1)
    if player := re.match(r"player #1: ?(.*?)(?:[| ]player #\d.*)?$", facts.get("source", ""), re.IGNORECASE):
        files, lengths = player[1].split(";"), facts.get("media duration (s)", "").split("|")[0].split(";")
        is_known = len(lengths) == len(files) > 1
        return _Observation(name, offset_s, files, [parse_time(length) for length in lengths if is_known])
    if files := [file for key, file in above if key == "player #1"]:
        return _Observation(name, offset_s, files)
    files = [file for file in dict.fromkeys(named) if not is_empty(file) and file != "LIVE"]
    total = facts.get("total length", "")
    return _Observation(name, offset_s, files, total_s=None if is_empty(total) else clock.number(total))


def read_export(table: Table, catalog: Catalog) -> None:
    about = {heading: column for heading in _OF_THE_OBSERVATION if (column := table.called(heading))}
    # Before the subject stand the observation's own variables, which users name as they like.
    subject, of_events = table.called("subject"), set(map(table.called, _OF_THE_EVENT))
    for column in table.columns:
        is_variable = "observation id" in about and subject and column.index < subject.index
        if is_variable and column not in of_events and column.role != "modifier":
            column.role = "context"
    table.columns = [column for column in table.columns if column not in about.values()]
    roles = take_named(table, catalog, has_videos=True)
    roles.take("start or stop", table.called("behavior type", "status"))
    rows.take_rest(roles, [], catalog)
    check_times(roles)
    # Until they are placed, events belong to their observation instead of a video.
    names = about["observation id"].cells if "observation id" in about else [""] * len(table.numbers)
    files = roles.cells("video")
    clock = Clock(roles, files, catalog)
    grouped = defaultdict(list)
    for row, mark in rows.timed_marks(roles, ["?"] * len(names), clock, clock.seconds(roles.taken["start"])):
        grouped[names[row]].append(
            (row, mark._replace(video=names[row], subject=mark.subject or _NO_SUBJECT))
        )
    catalog.note(f"BORIS's events; {roles}; {clock}")
    for members in grouped.values():
        first = members[0][0]
        named = [files[row] for row, _ in sorted(members, key=lambda member: member[1].start_s)]
        with blaming(table.place(first)):
            facts = {heading: column.cells[first] for heading, column in about.items()}
            observation = _exported_observation(table, facts, named, clock)
        observation.add(table.sheet, rows.events(roles, members, catalog), catalog)


class _Behavior(BaseModel):
    code: str
    type: str


class _MediaInfo(BaseModel):
    length: dict[str, FiniteFloat] = {}


class _SavedObservation(BaseModel):
    file: dict[str, list[str]] | list[str] = []
    events: list[list[Any]] = []  # time, subject, code, modifiers, comment and, lately, a frame index
    offset_s: FiniteFloat = Field(0.0, alias="time offset")
    media_info: _MediaInfo = _MediaInfo()


class _Project(BaseModel):
    behaviors_conf: dict[str, _Behavior]
    observations: dict[str, _SavedObservation]


def read_project(path: Path, document: object, catalog: Catalog) -> None:
    project = validate(document, _Project, path)
    catalog.note("a BORIS project")
    states = {kind.code for kind in project.behaviors_conf.values() if kind.type.lower().startswith("state")}
    for name, saved in project.observations.items():
        edges = []
        for number, fields in enumerate(saved.events, 1):
            place = f"{path}, observation {name!r}, event {number}"
            match fields:
                case [int() | float() as time_s, str(subject), str(code), str(modifiers), *_] if (
                    abs(time_s) < 1e15
                ):
                    subject, modifier = action_name(subject) or _NO_SUBJECT, rows.modifier_of([modifiers])
                    mark = Mark("", action_name(code), time_s, time_s, place, None, subject, modifier)
                    edges.append((mark, "either" if code in states else "point"))
                case _:
                    raise InputError(f"{place}: expected a time, a subject, a behavior and modifiers")
        if edges:
            files = saved.file.get("1", []) if isinstance(saved.file, dict) else []
            lengths = saved.media_info.length
            durations_s = [lengths[file] for file in files] if lengths.keys() >= set(files) else []
            observation = _Observation(name, saved.offset_s, files, durations_s)
            observation.add(path, list(paired(edges, catalog.exclude)), catalog)
