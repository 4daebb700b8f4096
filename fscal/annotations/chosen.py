"""The column that `--subject` or `--modifier` chooses from, where none is called so."""

import re
from collections.abc import Sequence

from fscal.annotations import vocabulary
from fscal.annotations.choices import Choices
from fscal.annotations.headings import is_among, is_number, key_of
from fscal.annotations.names import alternatives, keyword
from fscal.annotations.roles import Roles
from fscal.annotations.table import Column


def _is_of_subjects(column: Column) -> bool:
    """As `mouse` or `rat_id`."""
    return is_among(re.sub("(id|name|number|no|nr)$", "", key_of(column.heading)), vocabulary.OWNERS)


def _column(roles: Roles, role: str, names: Sequence[str]) -> Column | None:
    keys = set(map(keyword, names))

    def held(column: Column) -> set[str]:
        return keys.intersection(keyword(name) for cell in column.values for name in alternatives(cell))

    unused = [c for c in roles.free if c.values and (c.role != "note" or key_of(c.heading) == "id")]
    headed = [c for c in unused if role == "subject" and _is_of_subjects(c)]
    # A table of other animals alone has none of the names, and must not be kept whole.
    if not (columns := [*filter(held, headed)] or [*filter(held, unused)] or headed):
        return None
    first = columns[0]
    # Any column may hold a 1, and a cage or an observer may be called A.
    if len(columns) > 1 or (first not in headed and (first.role or any(map(is_number, held(first))))):
        raise roles.doubt(
            f"does {' or '.join(map(str, columns))} hold the {role} that was asked for?"
            f" Call it {role} if it does, and note if not"
        )
    return first


def take_chosen(roles: Roles, choices: Choices) -> None:
    lacks_subjects = choices.subjects and not any(roles.cells("subject"))
    if lacks_subjects and (column := _column(roles, "subject", choices.subjects)):
        roles.taken.pop("subject", None)
        roles.take("subject", column)
    lacks_modifiers = choices.modifiers and not any(column.values for column in roles.modifiers)
    if lacks_modifiers and (column := _column(roles, "modifier", choices.modifiers)):
        roles.modifiers.append(column)
        roles.free.remove(column)
