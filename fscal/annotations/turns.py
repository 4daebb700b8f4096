"""Starts and stops that no column calls so: in the actions' names, or as two words that take turns."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from fscal.annotations import vocabulary
from fscal.annotations.headings import edge_of, is_among, is_number, words
from fscal.annotations.names import keyword
from fscal.annotations.roles import Roles
from fscal.annotations.table import Column
from fscal.annotations.verdicts import only_judges

_GAP = r"(?:[\W_]+|(?<=[a-z])(?=[A-Z]))"
_EDGE = "(?i:{})".format("|".join(vocabulary.NAME_EDGES.split()))
_WITH_EDGE = (
    re.compile(rf"(?P<action>.+?)(?P<gap>{_GAP})?(?P<edge>{_EDGE})\W*"),
    re.compile(rf"(?P<edge>{_EDGE})(?P<gap>{_GAP})?(?P<action>.+)"),
)
_MOST_UNPAIRED = 0.2  # of two words that come by chance, half are unpaired


class _Split(NamedTuple):
    action: str
    word: str
    is_apart: bool


def _splits(cell: str) -> Iterator[_Split]:
    for pattern in _WITH_EDGE:
        if fields := pattern.fullmatch(cell[:200]):
            yield _Split(fields["action"], keyword(fields["edge"]), fields["gap"] is not None)


def _split_edges_from_actions(roles: Roles) -> None:
    """As in "hug start" and "hug stop", "hug on" and "hug off", or "hugStart" and "hugEnd"."""
    column, edges = roles.taken["action"], defaultdict(set)
    options = [(cell, split) for cell in column.values for split in _splits(cell)]
    for _, split in options:
        edges[keyword(split.action)].add(edge_of(split.word))
    found = {cell: split for cell, split in options if edges[keyword(split.action)] >= {"start", "stop"}}
    if not found:
        return
    # "kick start" has lost its partner, while "legend" and, in a table without "off", "hold on" are names.
    in_use = {*vocabulary.PLAIN_EDGES.split(), *(split.word for split in found.values())}
    found = {cell: split for cell, split in options if split.is_apart and split.word in in_use} | found
    kinds = [found[cell].word if cell in found else "point" for cell in column.cells]
    column.cells = [found[cell].action if cell in found else cell for cell in column.cells]
    roles.take("start or stop", Column(column.heading, kinds, column.index))


def _may_hold_edges(column: Column) -> bool:
    """Sides, animals and the like take turns too."""
    if column.role:
        return column.role == "status"
    if column.mostly(is_number) or only_judges(column):
        return False
    if any(is_among(word, f"{vocabulary.SIDES} {vocabulary.OWNERS}") for word in words(column.heading)):
        return False
    is_numbered = len({re.sub(r"\d+", "0", keyword(cell)) for cell in column.values}) == 1  # M1 and M2
    return not is_numbered and not all(is_among(cell, vocabulary.NOT_EDGES) for cell in column.values)


def _mostly_take_turns(turns: list[list[str]], pair: list[str]) -> bool:
    texts = ["".join(str(pair.index(word)) for word in turn if word) for turn in turns]
    paired, count = (
        2 * max(sum(text.count(order) for text in texts) for order in ("01", "10")),
        sum(map(len, texts)),
    )
    return paired > 0 and count - paired <= max(1, _MOST_UNPAIRED * count)


def _take_alternating(roles: Roles, times_s: list[float]) -> None:
    """Two words of any kind are a start and a stop if they take turns in each action's rows."""
    events = defaultdict(list)
    owners = list(zip(*map(roles.cells, ("video", "observation", "subject", "action")), strict=True))
    for row in sorted(range(len(owners)), key=times_s.__getitem__):
        events[owners[row]].append(row)
    doubtful = []
    for column in filter(_may_hold_edges, roles.free):
        found = sorted(set(map(keyword, set(column.cells))) - {""})
        if sum(is_among(word, vocabulary.SWITCHES) for word in found) > 1:
            doubtful.append(column)
        if len(found) != 2:
            continue
        turns = [[keyword(column.cells[row]) for row in rows] for rows in events.values()]
        pair, is_status = turns[0][:2], column.role == "status"
        # A and B are as likely to be two places.
        is_lettered = all(re.fullmatch("[a-z]", word) for word in found) and not is_status
        if (
            sorted(pair) == found
            and all(turn == pair * (len(turn) // 2) for turn in turns)
            and not is_lettered
        ):
            column.cells = ["start" if keyword(cell) == pair[0] else "stop" for cell in column.cells]
            roles.take("start or stop", column)
            return
        is_mixed = all(len(set(turn)) == 2 or len(turn) == 1 for turn in turns)
        if (is_status and is_mixed) or _mostly_take_turns(turns, found):
            doubtful.append(column)
    if doubtful:
        raise roles.doubt(
            f"does {doubtful[0]} tell starts from stops? Write start and stop in it, or call it note"
        )


def take_edges(roles: Roles, times_s: list[float]) -> None:
    if roles.has_one_time and "action" in roles and "start or stop" not in roles:
        _split_edges_from_actions(roles)
    if roles.has_one_time and "start or stop" not in roles:
        _take_alternating(roles, times_s)
