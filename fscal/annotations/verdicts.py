"""Columns and sheets that may reject rows, though they are not called `verdict`."""

from collections.abc import Collection

from fscal.annotations import vocabulary
from fscal.annotations.headings import is_among, is_empty, is_flag, is_number, verdict_of, words
from fscal.annotations.roles import Roles
from fscal.annotations.table import Column


def _is_objection(text: str) -> bool:
    """Also with one more word, as in "to delete". A longer text is a remark."""
    parts = words(text[:100])
    return len(parts) <= 2 and any(is_among(part, vocabulary.OBJECTIONS) for part in [text, *parts])


def _is_against(text: str) -> bool:
    return is_among(text, vocabulary.JUDGEMENTS[False]) or (verdict_of(text) is False and not is_number(text))


def _is_for(text: str) -> bool:
    return is_among(text, vocabulary.JUDGEMENTS[True]) or (verdict_of(text) is True and not is_number(text))


def is_judgement(text: str) -> bool:
    return _is_for(text) or _is_against(text) or _is_objection(text)


def objections(texts: Collection[str]) -> set[str]:
    """Those that speak against their rows. A word such as `miss` does so only among its like."""
    count = sum(map(is_judgement, texts))
    is_judged = count == len(texts) or (2 * count >= len(texts) and any(map(_is_for, texts)))
    return {text for text in texts if _is_objection(text) or (is_judged and _is_against(text))}


def is_yes_or_no(column: Column) -> bool:
    if column.is_aside or not column.mostly(lambda cell: verdict_of(cell) is not None):
        return False
    # A column of numbers such as a trial's holds ones too. Flags differ, if only from empty cells.
    return not column.mostly(is_number) or (
        column.is_binary and len(set(column.cells)) > 1 and bool(column.heading)
    )


def _ticks(column: Column) -> set[str]:
    """Under a heading such as `ignore`, anything but a no or a count."""
    if not (_is_objection(column.heading) or is_among(column.heading, vocabulary.JUDGEMENTS[False])):
        return set()
    return {c for c in column.values if verdict_of(c) is not False and (is_flag(c) or not is_number(c))}


def only_judges(column: Column) -> bool:
    """So that it holds neither actions nor starts and stops."""
    is_judged = all(map(is_judgement, column.values)) and objections(column.values)
    return is_yes_or_no(column) or bool(_ticks(column) or is_judged)


def check_verdicts(roles: Roles) -> None:
    verdicts = roles.cells("verdict")
    has_verdicts = not all(map(is_empty, verdicts))
    for column in roles.free:
        if column.is_aside:
            continue
        against = _ticks(column) or (set() if column.mostly(is_number) else objections(column.values))
        # Beside a verdict, a column may well give the reason for it.
        is_overruled = against and any(
            cell in against and (verdict_of(verdict) or not has_verdicts)
            for cell, verdict in zip(column.cells, verdicts, strict=True)
        )
        if is_overruled or (not has_verdicts and is_yes_or_no(column)):
            # To rename `ignore` and no more would turn its meaning round.
            raise roles.doubt(
                f"is {column} the verdict on each row? If so, write accept or reject in every row"
                " under the heading verdict; if not, call it note"
            )
