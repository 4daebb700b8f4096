"""Paths relative to a report, since it gets sent to others and a full path names its user."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote


def _relative(path: Path, folder: Path) -> str:
    with suppress(ValueError):  # Windows has no relative path between drives
        return Path(os.path.relpath(path, folder)).as_posix()
    return path.name


def urls(path: Path, folder: Path) -> list[str]:
    """From the report's folder, and from its name too if that is a link: a browser follows none for `..`."""
    names = dict.fromkeys(_relative(path, start) for start in (folder.resolve(), folder.absolute()))
    return [quote(os.fsencode(name)) for name in names]


def shown(path: str, folder: Path) -> str:
    """As it was typed, unless that was in full."""
    file = Path(path)
    return _relative(file.parent.resolve() / file.name, folder.resolve()) if file.is_absolute() else path


def in_message(text: str, paths: Iterable[str], folder: Path) -> str:
    """With `paths`, and any other path inside the home folder, no longer in full."""
    for path in sorted(paths, key=len, reverse=True):
        text = text.replace(path, shown(path, folder))
    return re.sub(rf"(?<![\w.]){re.escape(str(Path.home()))}(?=[\\/])", "~", text)


def argument(word: str, folder: Path) -> list[str]:
    """A word of a command: its text, and the address of any full path that the page must add to it."""
    option, path = word.split("=", 1) if re.match(r"--[\w-]+=", word) else ("", word)
    if not Path(path).is_absolute():
        return [word]
    return [option and f"{option}=", urls(Path(path).parent.resolve() / Path(path).name, folder)[0]]
