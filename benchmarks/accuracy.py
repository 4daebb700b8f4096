"""The default method's accuracy on tracks of annotated video, beside its references and controls."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import timing  # noqa: F401  (puts this checkout's fscal first)
import tyro
from accuracy_studies import STUDIES, Track, percent, pooled

from fscal import Localizer
from fscal.cli.console import command
from fscal.datasets.episodes import read_episodes
from fscal.evaluation import evaluate
from fscal.evaluation.episodes import with_shots
from fscal.features.presets import Preset

Study = Literal["methods", "shots", "examples", "extremes", "ablation"]


@dataclass(frozen=True)
class Options:
    tracks: tyro.conf.Positional[Path]
    """A folder of tracks, each with videos/, annotations.json and episodes_SUBSET.json."""
    only: tuple[str, ...] = ()
    """The names of the tracks to score. Empty: all."""
    subset: str = "testing"
    studies: tuple[Study, ...] = ("methods",)
    presets: tuple[Preset, ...] = ("balanced",)
    references: bool = True
    """Also run the two reference methods, which need OpenCV."""
    checkpoint: Path | None = None
    """A trained network to add to the table."""


def methods(tracks: list[Track], options: Options) -> Iterator[list[str]]:
    rivals = {f"fscal, {preset}": Localizer(preset=preset) for preset in options.presets[1:]}
    if options.checkpoint:
        rivals["Trained network"] = Localizer(options.checkpoint)
    if options.references:
        from references import Ordered, Plain

        rivals |= {"Plain": Localizer.from_method(Plain()), "Ordered": Localizer.from_method(Ordered())}
    localizer = Localizer(preset=options.presets[0])
    reports = [[evaluate(localizer, track.episodes, shots) for shots in (1, 5)] for track in tracks]
    rows = {
        f"fscal, {options.presets[0]}": lambda report: percent(report.method.ap),
        "95% interval": lambda report: "-".join(f"{100 * end:.0f}" for end in report.method.ap_interval),
        "AP at 0.75": lambda report: percent(report.method.ap_by_overlap[0.75]),
        "F1 at the default threshold": lambda report: f"{report.method.f1:.2f}",
        "Absent action returns nothing": lambda report: percent(report.method.absent_silent),
        "Control: wrong supports": lambda report: percent(report.wrong_supports and report.wrong_supports.ap),
        "Control: whole clip": lambda report: percent(report.whole_clip.ap),
    }
    for name, cell in rows.items():
        yield [name, *(" / ".join(map(cell, pair)) for pair in reports)]
    for name, rival in rivals.items():
        pools = [[pooled(rival, with_shots(track.episodes, shots)) for shots in (1, 5)] for track in tracks]
        yield [name, *(" / ".join(percent(pool.ap()) for pool in pair) for pair in pools)]


def main(options: Options) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files = sorted(options.tracks.glob(f"*/episodes_{options.subset}.json"))
        files = [file for file in files if not options.only or file.parent.name in options.only]
        if not files:
            raise SystemExit(f"{options.tracks}: no track holds episodes_{options.subset}.json")
        tracks = [Track(file.parent, read_episodes(file), Path(scratch)) for file in files]
        for study in options.studies:
            print(f"\n| {study} |", " | ".join(track.folder.name for track in tracks), "|")
            print("| --- " * (len(tracks) + 1) + "|")
            for row in methods(tracks, options) if study == "methods" else STUDIES[study](tracks):
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    with command():
        main(tyro.cli(Options))
