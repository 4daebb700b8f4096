"""What a table's headings, and the words under them, mean."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from fscal.annotations import vocabulary
from fscal.annotations.names import keyword

MAX_TITLE_ROWS = 500
TIME_ROLES = ("start", "end", "duration", "time")
SECONDS_IN = {"s": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0}
_LONGEST = 60
_CLOCK_FORMAT = re.compile(r"(h{1,2}:)?m{1,2}:ss([.,:;]\w+)?|\bss\.msec", re.IGNORECASE)
_NUMBER = re.compile(r"-?\d[\d.,:; ]*(e[-+]?\d+)?[a-z]{0,3}|-?[.,]\d+", re.IGNORECASE)
_TAG = "(names?|id|code|label|file|path)$"
# The last s of "class" is no plural, so each ending is tried with and without one.
_ENDINGS = (0, ""), (1, "s$"), (1, "(?<=ss)es$"), (2, _TAG), (2, f"s{_TAG}"), (3, r"\d+$")


class Heading(NamedTuple):
    """Of several with one `role`, the lowest `rank` wins. An unknown heading has no role."""

    role: str = ""
    rank: tuple[int, ...] = ()
    unit: str = ""


def words(text: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", plain).casefold())


def key_of(text: str) -> str:
    return "".join(words(text)) or keyword(text)


def _meanings[T](lists: Mapping[T, str]) -> dict[str, T]:
    return {key_of(word): meaning for meaning, text in lists.items() for word in text.split()}


def _any_of(text: str) -> str:
    return "|".join(map(key_of, text.split()))


_ROLES, _TIME_ROLES = _meanings(vocabulary.HEADINGS), _meanings(vocabulary.TIME_HEADINGS)
_RANKS = {word: rank for rank, word in enumerate([*_ROLES, *_TIME_ROLES])}
_UNITS, _EDGES = _meanings(vocabulary.UNITS), _meanings(vocabulary.EDGES)
_VERDICTS = {
    key_of(word) if word.isalpha() else word: verdict
    for verdict, text in vocabulary.VERDICTS.items()
    for word in text.split()
}
_TIME_WORD = f"(?:{_any_of(vocabulary.CLOCK_OWNERS)})?(?:{_any_of(vocabulary.TIME_WORDS)})"
_FILLER = f"(?:{_TIME_WORD}|{_any_of(vocabulary.FILLERS)}){{0,3}}"
_JOINED_UNIT = "|".join(unit for unit in _UNITS if len(unit) > 2 or unit == "ms")
_TIMED = re.compile(f"{_FILLER}?(?P<word>{'|'.join(_TIME_ROLES)})?{_FILLER}(?P<unit>{_JOINED_UNIT})?")


@cache
def _keys(listed: str) -> set[str]:
    return set(map(key_of, listed.split()))


def is_among(text: str, listed: str) -> bool:
    """Whether it is a word of one of the vocabulary's lists."""
    return len(text) <= _LONGEST and key_of(text) in _keys(listed)


def is_number(cell: str) -> bool:
    """Or a time."""
    return bool(_NUMBER.fullmatch(unicodedata.normalize("NFKC", cell)))


def is_flag(cell: str) -> bool:
    """DeepEthogram writes -1 for a frame that was not labelled."""
    return keyword(cell) in ("0", "1", "-1", "0.0", "1.0", "-1.0", "true", "false")


def is_empty(cell: str) -> bool:
    return not cell or cell.lower() in vocabulary.EMPTY.split()


def unit_of(cell: str) -> str:
    return _UNITS.get(key_of(cell[:_LONGEST]), "")


@lru_cache(maxsize=4096)
def verdict_of(cell: str) -> bool | None:
    return _VERDICTS.get(key_of(cell) if cell[:1].isalpha() else keyword(cell).strip("\ufe0f"))


@lru_cache(maxsize=4096)
def edge_of(cell: str) -> str:
    """`start`, `stop`, `point`, `state` for a row that has both ends, or nothing."""
    key = key_of(cell)
    return "state" if key == "state" else _EDGES.get(re.sub("^(state|event|bout)|event$", "", key), "")


def _named(key: str) -> Heading | None:
    """Also in the plural, with a number, or with a word such as "name" after it."""
    for derived, ending in _ENDINGS:
        word = re.sub(ending, "", key)
        if word in _ROLES and (derived < 3 or _ROLES[word] in ("modifier", "note")):
            return Heading(_ROLES[word], (derived, _RANKS[word]))
    return None


def _timed(text: str) -> Heading | None:
    rest = words(_CLOCK_FORMAT.sub(" s ", text))
    units = {_UNITS[word] for word in rest if word in _UNITS}
    if len(rest) > 2 and rest[-2] in ("in", "en") and rest[-1] in _UNITS:
        del rest[-2]
    joined = "".join(word for word in rest if word not in _UNITS)
    if not (fields := _TIMED.fullmatch(joined)):
        return None
    units |= {_UNITS[fields["unit"]]} if fields["unit"] else set()
    unit = min(units, default="")
    is_instant = re.search(f"^{_TIME_WORD}|(time|zeit)", joined) or (unit == "frames" and rest != ["frames"])
    if len(units) > 1 or not (fields["word"] or is_instant):
        return None
    rank = list(vocabulary.UNITS).index(unit or "s"), _RANKS.get(fields["word"], 0), len(joined)
    return Heading(_TIME_ROLES.get(fields["word"], "time"), rank, unit)


@lru_cache(maxsize=4096)
def read_heading(text: str) -> Heading:
    if len(text) > _LONGEST or is_number(text):
        return Heading()
    return Heading("note") if text == "#" else _named(key_of(text)) or _timed(text) or Heading()


def _known(row: Sequence[str]) -> int:
    """How many headings of a header are known; 0 for another row."""
    cells = row[:500]
    if sum(map(is_number, cells)) > max(1, len(cells) // 3):
        return 0
    roles = [
        role for cell in cells if (role := read_heading(cell.strip()).role) not in ("", "note", "context")
    ]
    is_charades = {"id", "actions"} <= {cell.strip().lower() for cell in cells}
    return len(roles) if is_charades or {"video", "start", "time"} & set(roles) else 0


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """The first and widest row with the most known headings, and their number. Titles may stand above it."""
    scores = [(known := _known(row), known and sum(map(bool, row))) for row in rows[:MAX_TITLE_ROWS]]
    best = max(scores, default=(0, 0))
    return scores.index(best) if best[0] else 0, best[0]
