"""Results in the layouts that other programs read. A format is one `write(results, path)`."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from fscal.errors import InputError

if TYPE_CHECKING:  # `--help` lists the formats, and must not wait for torch
    from fscal.results.batch import Results

Format = Literal["json", "csv", "counts", "srt", "boris", "otio", "clips", "reel"]
Writer = Callable[["Results", Path], None]
ALWAYS: tuple[Format, ...] = ("json", "csv")

# The file or folder that each format's module writes.
FORMATS: dict[Format, str] = {
    "json": "segments.json",
    "csv": "segments.csv",
    "counts": "counts.csv",
    "srt": "srt",
    "boris": "boris",
    "otio": "timeline.otio",
    "clips": "clips",
    "reel": "reel.mp4",
}


def writers(formats: Iterable[Format]) -> dict[str, Writer]:
    """Each format's writer, by the name that it writes. Only the chosen formats' libraries are loaded."""
    found = {}
    for name in formats:
        try:
            found[FORMATS[name]] = import_module(f"{__name__}.{name}").write
        except ModuleNotFoundError as error:
            raise InputError(f"--export {name} needs a library: pip install {error.name}") from None
    return found
