"""Which column holds what: by its heading or, failing that, by what is under it.

A column that could change what the rows mean is used, or else the table is refused.
"""

import re
from collections.abc import Callable

from fscal.annotations import parts, vocabulary
from fscal.annotations.catalog import Catalog
from fscal.annotations.headings import (
    TIME_ROLES,
    edge_of,
    is_among,
    is_number,
    key_of,
    read_heading,
    unit_of,
    verdict_of,
)
from fscal.annotations.names import some
from fscal.annotations.table import Column, Table, is_file_name
from fscal.errors import InputError


class Roles:
    """`free` holds the filled columns that have no role yet."""

    def __init__(self, table: Table):
        self.table, self.taken = table, dict[str, Column]()
        self.free = [column for column in table.columns if column.heading or column.values]
        self.modifiers: list[Column] = []

    def __contains__(self, role: str) -> bool:
        return role in self.taken

    def cells(self, role: str) -> list[str]:
        return self.taken[role].cells if role in self.taken else [""] * len(self.table.numbers)

    def take(self, role: str, column: Column | None) -> None:
        if column and role not in self.taken:
            self.taken[role] = column
            self.free = [other for other in self.free if other is not column]

    def give_up(self, role: str) -> None:
        column = self.taken.pop(role)
        column.role = "note"
        self.free = sorted([*self.free, column], key=lambda c: c.index)

    def take_by_heading(self, *roles: str) -> None:
        for role in roles:
            columns = [column for column in self.free if column.role == role]
            best = min(columns, key=lambda c: read_heading(c.heading).rank, default=None)
            if (
                best
                and role in ("video", *TIME_ROLES)
                and sum(c.heading == best.heading for c in columns) > 1
            ):
                raise InputError(f"{self.table.sheet}: two columns are called {best}")
            self.take(role, best)

    def holding(self, fits: Callable[[str], object], *roles: str) -> list[Column]:
        """The free columns whose cells fit, under any heading or under those of `roles`."""
        return [c for c in self.free if (not roles or c.role in roles) and c.mostly(fits)]

    def take_holding(self, role: str, fits: Callable[[str], object], *roles: str) -> None:
        if role not in self.taken and (columns := self.holding(fits, *roles)):
            if len(columns) > 1 and role in ("video", "verdict"):
                raise self.doubt(f"which of {some(map(str, columns))} holds the {role}? Call it {role}")
            self.take(role, columns[0])

    def doubt(self, question: str) -> InputError:
        return InputError(f"{self.table.sheet}: {question}")

    @property
    def has_one_time(self) -> bool:
        return "start" in self and "end" not in self and "duration" not in self

    def __str__(self) -> str:
        used = [*self.taken.items(), *(("modifier", column) for column in self.modifiers)]
        used.sort(key=lambda pair: pair[1].index)
        names = (str(c) if key_of(c.heading) in (role, c.role) else f"{c} as {role}" for role, c in used)
        unused = [str(c) for c in self.free if c.values]
        return f"columns {some(names, 20)}" * bool(used) + f"; not used: {some(unused, 20)}" * bool(unused)


def _join_parts(roles: Roles) -> None:
    for role in "start", "end" if "end" in roles else "duration":
        column = roles.taken.get(role)
        others = parts.in_other_units(column, roles.free) if column else []
        if column and others and (whole := parts.joined(roles.table, [column, *others])):
            roles.taken[role] = whole
            roles.free = [other for other in roles.free if other not in others]


def take_named(table: Table, catalog: Catalog, has_videos: bool = False) -> Roles:
    """The roles that headings settle and, unless the caller `has_videos` of its own, any column of videos."""
    roles = Roles(table)
    if (wanted := catalog.choices.label_from) and table.has("start", "time", "action"):
        if not table.called(wanted):
            raise roles.doubt(
                f"no column called {wanted}; --label-from takes {some(map(str, table.columns), 30)}"
            )
        roles.take("action", table.called(wanted))
    roles.take_by_heading("video", "start", "end", "duration")
    if "start" not in roles:
        if "end" in roles and "offset" in key_of(roles.taken["end"].heading):
            raise roles.doubt(f"no column called start goes with {roles.taken['end']}")
        roles.take_by_heading("time")
        roles.take("start", roles.taken.pop("time", None))
    _join_parts(roles)
    if "end" not in roles:
        edges = [c for c in roles.holding(edge_of) if {"start", "stop"} & set(map(edge_of, c.values))]
        roles.take("start or stop", edges[0] if edges and "start" in roles else None)
    roles.take_by_heading("action", "verdict", "subject", "subset", "fps", "folder")
    roles.modifiers = [column for column in roles.free if column.role == "modifier"]
    roles.free = [column for column in roles.free if column.role != "modifier"]
    roles.take_holding("unit", unit_of, "unit")
    if not has_videos:
        roles.take_holding("video", is_file_name)
    if not has_videos and not any(map(catalog.names_video, set(table.videos))):
        roles.take_holding("video", lambda cell: not is_number(cell) and catalog.finder.has(cell))
    roles.take_by_heading("source", "observation")
    roles.take_holding("verdict", lambda cell: verdict_of(cell) is not None, "approval")
    roles.take_holding("verdict", lambda cell: is_among(cell, vocabulary.PLAIN_VERDICTS))
    roles.take_holding("score", lambda cell: is_number(cell) and cell not in "01", "score")
    return roles


def check_times(roles: Roles) -> None:
    """Rows must not become whole files or instants because a heading was not understood."""
    if "end" in roles and "start" not in roles:
        raise roles.doubt(f"no column called start goes with {roles.taken['end']}")
    if "start" in roles and (not roles.has_one_time or "start or stop" in roles):
        return
    if "start" in roles and roles.taken["start"].role == "start":
        raise roles.doubt(f"no column called end or duration goes with {roles.taken['start']}")
    if "duration" in roles and "action" not in roles:  # a table of the videos' lengths
        return
    for column in roles.holding(lambda cell: re.match(r"\d[\d.,: ]*[a-z]{0,3}\s*([-–]\s*\d.*)?$", cell), ""):
        if column.heading or column.index:
            raise roles.doubt(
                f"cannot tell what the numbers under {column} are; call the columns of times start and end"
                " or duration, with a unit such as (s), (ms) or (frames), and others note"
            )
