"""The default method's accuracy on tracks of annotated video, and on altered copies of them."""

import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import checkout  # noqa: F401  (puts this checkout's fscal first)
import tyro

from benchmarks import accuracy_examples as examples
from benchmarks import accuracy_queries as queries
from benchmarks.accuracy_table import methods
from benchmarks.accuracy_track import Cells, Track
from benchmarks.altered_video import Altered
from fscal import InputError, Localizer
from fscal.cli.console import command
from fscal.features.presets import Preset

ROBUSTNESS: dict[str, Callable[[Track], Cells]] = {
    study.__name__: study
    for study in (
        *(examples.trimmed, examples.stills, examples.inside, examples.wrong, examples.rejected),
        *(queries.wide, queries.flicker, queries.short, queries.lookalikes),
    )
}
Study = Literal["methods", "shots", "excerpts", "robustness", *ROBUSTNESS]


@dataclass(frozen=True)
class Options:
    tracks: tyro.conf.Positional[Path]
    """A folder of tracks, real or generated, each with videos/, annotations.json and episodes_SUBSET.json."""
    only: tuple[str, ...] = ()
    """The names of the tracks to score. Empty: all."""
    subset: str = "testing"
    studies: tuple[Study, ...] = ("methods",)
    """`methods` is the main table. `robustness` stands for all that are listed after it."""
    altered: Path | None = None
    """Where altered videos are kept for the next run. None: they are deleted."""
    presets: tuple[Preset, ...] = ("balanced",)
    """The first is studied, and the others are added to the main table."""
    controls: bool = False
    """Add wrong supports and the whole clip to the main table, which doubles its time."""
    references: bool = False
    """Add the two reference methods to the main table. They need OpenCV."""
    checkpoint: Path | None = None
    """A trained network to add to the main table."""


def _rivals(options: Options) -> dict[str, Localizer]:
    rivals = {f"fscal, {preset}": Localizer(preset=preset) for preset in options.presets[1:]}
    if options.checkpoint:
        rivals["the trained network"] = Localizer(options.checkpoint)
    if options.references:
        from references import Ordered, Plain

        rivals |= {"Plain": Localizer.from_method(Plain()), "Ordered": Localizer.from_method(Ordered())}
    return rivals


def _print_table(name: str, study: Callable[[Track], Cells], tracks: Sequence[Track]) -> None:
    start_s, searches = time.monotonic(), sum(len(track.searches) for track in tracks)
    columns = [study(track) for track in tracks]
    print(f"\n| {name} |", " | ".join(track.name for track in tracks), "|")
    print("| --- " * (len(tracks) + 1) + "|")
    for row in dict.fromkeys(row for column in columns for row in column):
        print(f"| {row} |", " | ".join(column.get(row, "-") for column in columns), "|", flush=True)
    searches = sum(len(track.searches) for track in tracks) - searches
    print(f"{name}: {searches} new searches in {time.monotonic() - start_s:.0f} s", file=sys.stderr)


def main(options: Options) -> None:
    files = {
        file.parent.name: file for file in sorted(options.tracks.glob(f"*/episodes_{options.subset}.json"))
    }
    for name in options.only or files or ["*"]:
        if name not in files:
            raise InputError(f"{options.tracks / name}: no episodes_{options.subset}.json")
    studies = ROBUSTNESS | {"shots": examples.shots, "excerpts": examples.excerpts}
    studies["methods"] = partial(methods, rivals=_rivals(options), controls=options.controls)
    with tempfile.TemporaryDirectory() as scratch:
        localizer, altered = Localizer(preset=options.presets[0]), Altered(options.altered or Path(scratch))
        tracks = [Track(files[name], localizer, altered) for name in options.only or files]
        for asked in options.studies:
            for name in ROBUSTNESS if asked == "robustness" else [asked]:
                _print_table(name, studies[name], tracks)


if __name__ == "__main__":
    with command():
        main(tyro.cli(Options))
