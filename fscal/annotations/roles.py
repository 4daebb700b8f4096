"""Which column holds what: by its heading or, failing that, by what is under it.

A column that could change what the rows mean is used, or else the table is refused.
"""

import re
from collections import defaultdict
from collections.abc import Callable

from fscal.annotations import parts, vocabulary
from fscal.annotations.catalog import Catalog
from fscal.annotations.headings import (
    TIME_ROLES,
    edge_of,
    is_flag,
    is_number,
    key_of,
    read_heading,
    unit_of,
    verdict_of,
    words,
)
from fscal.annotations.names import keyword, some
from fscal.annotations.table import Column, Table, is_file_name
from fscal.errors import InputError

_EDGE_WORDS = "|".join([*vocabulary.STARTS.split(), *vocabulary.STOPS.split()])
_WITH_EDGE = re.compile(
    rf"(?P<action>.+?)[\W_]+(?P<edge>{_EDGE_WORDS})\W*|(?P<first>{_EDGE_WORDS})[\W_]+(?P<rest>.+)",
    re.IGNORECASE,
)


def _is_verdict(cell: str) -> bool:
    return verdict_of(cell) is not None


def _is_short_name(cell: str) -> bool:
    is_short = len(cell) <= 40 and len(words(cell)) <= 4
    return is_short and any(map(str.isalpha, cell)) and not is_number(cell) and not is_file_name(cell)


def is_binary(column: Column) -> bool:
    return bool(column.values) and all(map(is_flag, column.values))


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
    if not has_videos and not any(table.videos):
        roles.take_holding("video", lambda cell: not is_number(cell) and catalog.finder.has(cell))
    roles.take_by_heading("source", "observation")
    roles.take_holding("verdict", _is_verdict, "approval")
    roles.take_holding("verdict", lambda cell: key_of(cell) in vocabulary.PLAIN_VERDICTS.split())
    roles.take_holding("score", lambda cell: is_number(cell) and cell not in "01", "score")
    return roles


def _is_yes_or_no(column: Column) -> bool:
    if column.role in ("note", "context") or not column.mostly(_is_verdict):
        return False
    # A column of numbers such as a trial's holds ones too.
    return not column.mostly(is_number) or (
        is_binary(column) and len(column.values) > 1 and bool(column.heading)
    )


def _take_action(roles: Roles) -> None:
    if verbs := roles.table.called("verb class"):  # EPIC-KITCHENS
        verbs.cells = [cell and f"verb {cell.removesuffix('.0')}" for cell in verbs.cells]
        roles.take("action", verbs)
        return
    names = [c for c in roles.holding(_is_short_name, "", "status") if not _is_yes_or_no(c)]
    names = [
        column for column in names if not column.mostly(lambda cell: edge_of(cell) in ("state", "point"))
    ]
    if len(names) > 1:
        raise roles.doubt(
            f"which of {some(map(str, names))} holds the actions? Give --label-from, or call it action"
        )
    roles.take("action", names[0] if names else None)


def _split_edges_from_actions(roles: Roles) -> None:
    """As in "hug start" and "hug stop"."""
    column, split, edges = roles.taken["action"], {}, defaultdict(set)
    for cell in column.values:
        if fields := _WITH_EDGE.fullmatch(cell[:200]):
            split[cell] = action, edge = fields["action"] or fields["rest"], fields["edge"] or fields["first"]
            edges[keyword(action)].add(edge_of(edge))
    if any(len(kinds) == 2 for kinds in edges.values()):
        pairs = [split.get(cell, (cell, "point")) for cell in column.cells]
        column.cells = [action for action, _ in pairs]
        roles.take("start or stop", Column(column.heading, [edge for _, edge in pairs], column.index))


def _take_alternating(roles: Roles, times_s: list[float]) -> None:
    """Two words of any kind are a start and a stop if they take turns in each action's rows."""
    events = defaultdict(list)
    owners = list(zip(*map(roles.cells, ("video", "observation", "subject", "action")), strict=True))
    for row in sorted(range(len(owners)), key=times_s.__getitem__):
        events[owners[row]].append(row)
    for column in roles.free:
        is_open = column.role == "status" or not (
            column.role or column.mostly(is_number) or _is_yes_or_no(column)
        )
        if not is_open or len(set(map(keyword, set(column.cells))) - {""}) != 2:
            continue
        turns = [[keyword(column.cells[row]) for row in rows] for rows in events.values()]
        pair = turns[0][:2]
        if len(set(pair)) == 2 and all(turn == pair * (len(turn) // 2) for turn in turns):
            column.cells = ["start" if keyword(cell) == pair[0] else "stop" for cell in column.cells]
            roles.take("start or stop", column)
            return
        if all(len(set(turn)) == 2 or len(turn) == 1 for turn in turns) and column.role == "status":
            raise roles.doubt(
                f"does {column} tell starts from stops? Write start and stop in it, or call it note"
            )


def take_rest(roles: Roles, times_s: list[float]) -> None:
    """The roles that only the cells give away."""
    if "action" not in roles and ("start" in roles or "duration" not in roles):
        _take_action(roles)
    if roles.has_one_time and "action" in roles and "start or stop" not in roles:
        _split_edges_from_actions(roles)
    if roles.has_one_time and "start or stop" not in roles:
        _take_alternating(roles, times_s)
    if "verdict" not in roles and (column := next(filter(_is_yes_or_no, roles.free), None)):
        raise roles.doubt(f"is {column} the verdict on each row? Call it verdict if it is, and note if not")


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
