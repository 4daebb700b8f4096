"""Times as people type and read them."""

import re
import unicodedata
from collections.abc import Iterable

from fscal.errors import InputError

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:[.,]\d+)?)")
_UNITS = re.compile(r"(?=.)(?:(\d+)h(?:rs?)?)?(?:(\d+)m(?:ins?)?)?(?:(\d+(?:[.,]\d+)?)s(?:ecs?)?)?")
_PRIMES = re.compile(r"()(\d+)['\u2019\u2032]([0-5]?\d(?:[.,]\d+)?)(?:[\"\u201d]|['\u2019\u2032]{2})?")
_BEYOND_DOUBT = re.compile(r"[0-9]{1,15}(?:\.(?:[0-9]{1,2}|[0-9]{4,20}))?")
_PLAIN = re.compile(r"(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d{1,2})?")
_GROUPED = re.compile(r"([1-9]\d{0,2}(?:([.,'])\d{3})(?:\2\d{3})*)(?!\2)[.,](\d+)")
_DECIMALS_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_LONGEST = 40


def _bare(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).strip().lower()
    text = re.sub("^0 days? |^pt", "", text)  # as pandas and ISO 8601 write a length of time
    text = re.sub(r"(?<=\d) (?=\d{3}(?!\d))| (?=[a-z])|(?<=[a-z]) ", "", text)
    return re.sub(r"^([\d.,']+)(?:s|secs?|seconds?)$", r"\1", text)


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that these times use beyond doubt."""
    numbers = (text for text in map(_bare, texts) if not _DECIMALS_OR_THOUSANDS.fullmatch(text))
    return {mark[1] for text in numbers if (mark := re.search(r"([.,])\d+$", text))}


def parse_time(text: str, marks: Iterable[str] = ()) -> float:
    """Seconds from 12.5, 12,5, 1:02.5, 0:01:02.5 or 1m2.5s. `marks` are its neighbours' decimal marks."""
    if _BEYOND_DOUBT.fullmatch(text):
        return float(text)
    bare = _bare(text) if len(text) <= _LONGEST else ""
    if parts := _CLOCK.fullmatch(bare) or _UNITS.fullmatch(bare) or _PRIMES.fullmatch(bare):
        hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in parts.groups())
        return round(3600 * hours + 60 * minutes + seconds, 9)
    if (doubt := _DECIMALS_OR_THOUSANDS.fullmatch(bare)) and {doubt[1]} != (set(marks) or {"."}):
        raise InputError(
            f"{text!r} could be {bare.replace(',', '.')} or {bare.replace(doubt[1], '')};"
            " write times with a decimal point and no thousands separator"
        )
    if _PLAIN.fullmatch(bare):
        return float(bare.replace(",", "."))
    if grouped := _GROUPED.fullmatch(bare):
        return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}")
    raise InputError(f"{text[:_LONGEST]!r} is not a time; write seconds (12.5) or h:mm:ss.f (0:01:02.5)")


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
