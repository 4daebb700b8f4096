"""Which column holds the actions, where no heading says so or the one that does holds numbers."""

import re

from fscal.annotations import vocabulary
from fscal.annotations.headings import edge_of, is_among, is_number, key_of, words
from fscal.annotations.names import some
from fscal.annotations.roles import Roles
from fscal.annotations.table import Column, is_file_name
from fscal.annotations.verdicts import only_judges
from fscal.errors import InputError


def _is_short_name(cell: str) -> bool:
    is_short = len(cell) <= 40 and len(words(cell)) <= 4
    return is_short and any(map(str.isalpha, cell)) and not is_number(cell) and not is_file_name(cell)


def _columns_of_names(roles: Roles) -> list[Column]:
    return [
        column
        for column in roles.holding(_is_short_name, "", "status")
        if not only_judges(column) and not column.mostly(lambda cell: edge_of(cell) in ("state", "point"))
    ]


def _which(roles: Roles, columns: list[Column]) -> InputError:
    return roles.doubt(
        f"which of {some(map(str, columns))} holds the actions? Give --label-from, or call it action"
    )


def _numbers_rows(roles: Roles, column: Column) -> bool:
    """Whether no value comes again in a video, but for an event's stop."""
    rows = list(zip(column.cells, *map(roles.cells, ("video", "start or stop")), strict=True))
    return len(set(rows)) == len(rows)


def _give_up_numbers(roles: Roles) -> None:
    """`class_id` numbers the actions, `annotation_id` the rows, and `event` or `action_id` may do either."""
    column = roles.taken["action"]
    word = re.sub("s?id$", "", key_of(column.heading))
    is_id, is_of_rows = (
        word != key_of(column.heading) or "#" in column.heading,
        is_among(word, vocabulary.ROWS),
    )
    if not (is_id or is_of_rows) or not column.mostly(re.compile(r"\d").search if is_id else is_number):
        return
    is_serial = _numbers_rows(roles, column)
    rivals = [c for c in roles.free if c.role == "action" and c.values] or _columns_of_names(roles)
    is_spelled_out = len(rivals) == 1 and (
        len(set(zip(column.cells, rivals[0].cells, strict=True)))
        == len(set(column.cells))
        == len(set(rivals[0].cells))
    )
    if is_id and (is_spelled_out or (is_of_rows and is_serial)):
        roles.give_up("action")
        roles.take_by_heading("action")
    elif rivals and (is_serial or (is_id and is_of_rows)):
        raise _which(roles, [column, *rivals])


def take_action(roles: Roles, is_chosen: bool) -> None:
    """It `is_chosen` if the user has named the column."""
    if "action" in roles and not is_chosen:
        _give_up_numbers(roles)
    if "action" in roles or ("duration" in roles and "start" not in roles):
        return
    if verbs := roles.table.called("verb class"):  # EPIC-KITCHENS
        verbs.cells = [cell and f"verb {cell.removesuffix('.0')}" for cell in verbs.cells]
        roles.take("action", verbs)
        return
    if len(names := _columns_of_names(roles)) > 1:
        raise _which(roles, names)
    roles.take("action", names[0] if names else None)
