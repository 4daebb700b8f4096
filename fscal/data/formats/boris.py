"""BORIS: aggregated events, tabular events, or a project file.

An observation's clock runs on through the files of its first player, and starts at its time offset.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from fscal.annotations.marks import Exclusion, Mark
from fscal.annotations.names import action_name, keyword
from fscal.annotations.times import parse_time
from fscal.data.catalog import Catalog
from fscal.data.sheet import Row, Sheet, blaming, read_text
from fscal.errors import InputError

TOLERANCE_S = 1.0  # between a file's length as BORIS measured it and as fscal does


@dataclass(frozen=True)
class _Event:
    place: str
    behavior: str
    start_s: float
    stop_s: float


@dataclass
class Observation:
    """A live one has no `files`. `durations_s` is empty when the export does not give them."""

    name: str
    files: list[str]
    durations_s: list[float]
    offset_s: float
    total_s: float | None = None  # to check a list of files that is only inferred from the events
    events: list[_Event] = field(default_factory=list)
    _broken: list[_Event] = field(default_factory=list)
    _started: dict[object, _Event] = field(default_factory=dict)

    def add_edge(self, edge: _Event, state: object, is_start: bool | None = None) -> None:
        """Pair the start and the stop of a state; they alternate unless `is_start` tells which it is."""
        start = self._started.pop(state, None)
        if start and not is_start:
            self.events.append(_Event(start.place, start.behavior, start.start_s, edge.stop_s))
        elif is_start is False:
            self._broken.append(edge)
        else:
            self._started[state] = edge
            if start:
                self._broken.append(start)

    def unpaired(self) -> list[Exclusion]:
        edges = [*self._broken, *self._started.values()]
        return [Exclusion("its start and stop do not pair", label=e.behavior, place=e.place) for e in edges]

    def marks(self, duration_of: Callable[[str], float], only: str = "") -> Iterator[Mark]:
        """The events, or `only` one behavior's, in the time of their own files."""
        events = [event for event in self.events if only in ("", event.behavior)]
        if not events:
            return
        with blaming(events[0].place):
            edges_s = list(accumulate(self.durations_s or map(duration_of, self.files), initial=0.0))
            known = self.total_s is not None and math.isfinite(edges_s[-1])
            if known and abs((self.total_s or 0) - edges_s[-1]) > TOLERANCE_S * len(self.files):
                raise InputError(
                    f"the observation lasts {self.total_s:g} s but the files it names last {edges_s[-1]:g} s,"
                    " so its times cannot be placed; use the project file, or export tabular events"
                )
        for event in sorted(events, key=lambda event: event.start_s):
            start_s, stop_s = event.start_s - self.offset_s, event.stop_s - self.offset_s
            # An event that crosses from one file into the next keeps its longer part.
            shares_s = [min(stop_s, high) - max(start_s, low) for low, high in pairwise(edges_s)]
            at = shares_s.index(max(shares_s))
            start_s = max(start_s, edges_s[at]) if at else start_s
            stop_s = min(stop_s, edges_s[at + 1]) if at + 1 < len(self.files) else stop_s
            times_s = round(start_s - edges_s[at], 6), round(stop_s - edges_s[at], 6)
            yield Mark(self.files[at], event.behavior, *times_s, place=event.place)


def is_export(sheet: Sheet) -> bool:
    statuses = {keyword(row["status"]).upper() for row in sheet.rows}
    return "action" in sheet.columns and bool(statuses & {"STATE", "POINT", "START", "STOP"})


def _exported_observation(sheet: Sheet, rows: list[Row]) -> Observation:
    first, name = rows[0], rows[0]["observation"]
    # Old tabular exports say above the header what newer ones repeat in every row.
    above = [(line[0].casefold(), line[1]) for line in sheet.above_header if len(line) > 1]
    offset = first["time offset"] or dict(above).get("time offset (s)") or "0"
    with blaming(first.place):
        offset_s = parse_time(offset.lstrip("-"), sheet.decimal_marks) * (-1 if offset[0] == "-" else 1)
        if player := re.match(r"player #1: ?(.*?)(?:[| ]player #\d.*)?$", first["source"], re.IGNORECASE):
            files, lengths = player[1].split(";"), first["media durations"].split("|")[0].split(";")
            is_known = len(lengths) == len(files) > 1
            return Observation(name, files, [parse_time(length) for length in lengths if is_known], offset_s)
    if files := [file for key, file in above if key == "player #1"]:
        return Observation(name, files, [], offset_s)
    rows = sorted(rows, key=lambda row: sheet.seconds(row, "start" if "start" in sheet.columns else "time"))
    files = [file for file in dict.fromkeys(row["video"] for row in rows) if file not in ("", "NA", "LIVE")]
    has_total = first["total length"] not in ("", "NA")
    return Observation(name, files, [], offset_s, sheet.seconds(first, "total length") if has_total else None)


def read_export(sheet: Sheet) -> list[Observation]:
    grouped: dict[str, list[Row]] = {}
    for row in sheet.rows:
        grouped.setdefault(row["observation"], []).append(row)
    observations = []
    for rows in grouped.values():
        observations.append(observation := _exported_observation(sheet, rows))
        for row in rows:
            status, behavior = keyword(row["status"]).upper(), action_name(row["action"])
            start_s = sheet.seconds(row, "start" if "start" in sheet.columns else "time")
            stop_s = sheet.seconds(row, "end") if status == "STATE" else start_s
            event = _Event(row.place, behavior, start_s, stop_s)
            if status in ("START", "STOP"):
                modifiers = [cell for name, cell in row.others.items() if name.lower().startswith("modifier")]
                observation.add_edge(event, (row["subject"], behavior, *modifiers), status == "START")
            elif status in ("STATE", "POINT"):
                observation.events.append(event)
            else:
                raise InputError(f"{row.place}: {row['status']!r} is not STATE, POINT, START or STOP")
    return observations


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


def read_project(path: Path) -> list[Observation]:
    """The observations that have events."""
    try:
        project = _Project.model_validate_json(read_text(path))
    except ValidationError as error:
        raise InputError(f"{path}: not a BORIS project ({error.errors()[0]['msg']})") from None
    states = {kind.code for kind in project.behaviors_conf.values() if kind.type.lower().startswith("state")}
    observations = []
    for name, saved in project.observations.items():
        files = saved.file.get("1", []) if isinstance(saved.file, dict) else []
        if not saved.events:
            continue
        lengths = saved.media_info.length
        durations_s = [lengths[file] for file in files] if lengths.keys() >= set(files) else []
        observations.append(observation := Observation(name, files, durations_s, saved.offset_s))
        for number, fields in enumerate(saved.events, 1):
            place = f"{path}, observation {name!r}, event {number}"
            match fields:
                case [int() | float() as time_s, str(subject), str(code), str(modifiers), *_] if (
                    abs(time_s) < 1e15
                ):
                    event = _Event(place, action_name(code), time_s, time_s)
                case _:
                    raise InputError(f"{place}: expected a time, a subject, a behavior and modifiers")
            if code in states:
                observation.add_edge(event, (subject, code, modifiers))
            else:
                observation.events.append(event)
    return observations


def add_observations(path: Path, observations: Iterable[Observation], catalog: Catalog) -> None:
    for observation in observations:
        catalog.exclusions += observation.unpaired()
        if not observation.files:
            catalog.exclusions.append(
                Exclusion("observation without a video", place=f"{path}, {observation.name}")
            )
            continue
        for file, duration_s in zip(observation.files, observation.durations_s, strict=False):
            catalog.video(file).duration_s = duration_s
        lengths_s = {file: catalog.duration_s(file) or math.inf for file in observation.files}
        unknown = [file for file, length_s in lengths_s.items() if math.isinf(length_s)]
        if unknown and len(observation.files) > 1:
            raise InputError(
                f"{path}: its times cannot be placed without the length of {unknown[0]}; give"
                " --videos, the project file, or first a table with the columns video and duration"
            )
        for mark in observation.marks(lengths_s.__getitem__):
            catalog.add(mark)


def add_project(path: Path, catalog: Catalog) -> None:
    add_observations(path, read_project(path), catalog)
