"""Labels and keywords as people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache


@lru_cache(maxsize=4096)
def action_name(text: str) -> str:
    """One line of printable text, so that every export can hold it."""
    printable = "".join(" " if unicodedata.category(letter) in ("Cc", "Cs") else letter for letter in text)
    return unicodedata.normalize("NFC", " ".join(printable.split()))


@lru_cache(maxsize=4096)
def keyword(text: str) -> str:
    """The same for all spellings that differ only in case, spacing or a full stop."""
    return unicodedata.normalize("NFKC", action_name(text)).casefold().rstrip(".")


def alternatives(text: str) -> set[str]:
    """The whole, and each of several modifiers in it."""
    return {text, *re.split("[|,]", text)}


def some(names: Iterable[str], most: int = 8) -> str:
    """A list that fits into one line of a message."""
    names = list(dict.fromkeys(names))
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


class Spellings:
    """Labels with one keyword are one class, spelled as is commonest in `labels`, or else as it first was."""

    def __init__(self, labels: Iterable[str] = ()):
        self._by_keyword: dict[str, str] = {}
        self._by_label: dict[str, str] = {}
        for label, _ in Counter(labels).most_common():
            self(label)

    def __call__(self, label: str) -> str:
        if label not in self._by_label:
            self._by_label[label] = self._by_keyword.setdefault(keyword(label), action_name(label))
        return self._by_label[label]
