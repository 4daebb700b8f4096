"""What the names of a workbook's sheets say of their rows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from fscal.annotations import vocabulary
from fscal.annotations.catalog import Catalog
from fscal.annotations.headings import is_among, verdict_of
from fscal.annotations.marks import Mark
from fscal.annotations.names import action_name, keyword
from fscal.annotations.sheets import Sheet
from fscal.annotations.table import Table
from fscal.annotations.verdicts import is_judgement, objections
from fscal.errors import InputError

_UNNAMED_SHEET = re.compile(
    r"(sheet|tabelle|feuille?|hoja|foglio|folha|planilha|blad|arkusz|лист|工作表)\s*\d*", re.IGNORECASE
)


class Meaning(NamedTuple):
    """Each counts only where the sheet's columns do not say."""

    action: str = ""
    subject: str = ""
    verdict: bool | None = None

    def apply(self, mark: Mark) -> Mark:
        verdict = self.verdict if mark.verdict is None else mark.verdict
        return mark._replace(subject=mark.subject or self.subject, verdict=verdict)


def meanings(tables: Sequence[tuple[Sheet, Table | None]], catalog: Catalog) -> dict[str, Meaning]:
    """By each sheet's name. That of a lone sheet tells it from no other, and says nothing."""
    found = {sheet.name: Meaning() for sheet, _ in tables}
    if len(found) == 1:
        return found
    against = objections(found)
    are_subjects = not set(map(keyword, found)).isdisjoint(map(keyword, catalog.choices.subjects))
    for sheet, table in tables:
        if is_among(name := sheet.name, vocabulary.PLAIN_VERDICTS):
            catalog.note("verdict: the sheet's name")
            found[name] = Meaning(verdict=verdict_of(name))
        elif name in against and not (table and any(c.role == "verdict" and c.values for c in table.columns)):
            raise InputError(
                f"{sheet}: are its rows rejected? Call the sheet rejected if they are counter-examples,"
                " give it a column called verdict, or hide it"
            )
        elif are_subjects:
            catalog.note("subject: the sheet's name")
            found[name] = Meaning(subject=action_name(name))
        elif not (
            _UNNAMED_SHEET.fullmatch(name) or catalog.names_video(name) or (against and is_judgement(name))
        ):
            found[name] = Meaning(action=action_name(name))
    return found
