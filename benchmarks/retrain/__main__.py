"""Fit the numbers that the default method ships, and score the design on what it was not fitted on."""

import logging
import random
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import tyro
from safetensors.torch import save
from torch import Tensor

from benchmarks.generated.tracks import write_tracks
from benchmarks.retrain.episodes import Trial, Trials
from benchmarks.retrain.fitting import Found, calibrate, find, fit, pool
from benchmarks.retrain.sources import sources
from fscal import Clip
from fscal.devices import choose_device
from fscal.features.backbones.two_view import TwoView, unpack
from fscal.features.extract import Extractor
from fscal.files import atomic_path
from fscal.matching.cues import CUES
from fscal.matching.weights import weights_file

_DRAWN_SHARE = 0.35  # of the episodes that a real track gives


def main(
    tracks: Path,
    drawn: Path,
    /,
    episodes: int = 400,
    steps: int = 6000,
    leave_out: bool = False,
    without: tuple[str, ...] = (),
    seed: int = 0,
) -> None:
    """Write the default method's weights, and print its AP on classes that were held out.

    Args:
        tracks: The folder of real tracks. Their validation and training subsets are used.
        drawn: The folder of generated tracks, which is written if it does not exist.
        episodes: How many each real track gives.
        steps: Of each fit.
        leave_out: Write nothing, and print the AP on each real track when it is left out whole.
        without: Write nothing, and print the AP without the cues that each regular expression finds.
        seed: For the episodes and the fits.
    """
    logging.disable(logging.WARNING)
    if not drawn.exists():
        write_tracks(drawn, subsets=("training",))
    device, choose = choose_device("cpu"), random.Random(seed)
    extractor, offered = Extractor(TwoView("balanced", device), device), list(sources(tracks, drawn, choose))
    writes = not (leave_out or without)
    if writes:
        varied = max((each for each in offered if each.track == "everyday"), key=lambda each: len(each.marks))
        videos = sorted({mark.video for mark in varied.marks})
        scenes = torch.cat([unpack(extractor.features(Clip(path)).values)["scene"] for path in videos])
        _write("look_centre", {"centre": scenes.mean(0)})
    draw = Trials(extractor, offered, choose).draw
    trials = [draw(each) for each in offered for _ in range(round(episodes * _DRAWN_SHARE**each.is_small))]
    report(trials, steps, leave_out, without, seed)


def report(trials: Sequence[Trial], steps: int, leave_out: bool, without: Sequence[str], seed: int) -> None:
    real = list(dict.fromkeys(trial.track for trial in trials if not trial.is_drawn))
    labels = sorted({(trial.track, trial.label) for trial in trials})
    every = torch.ones(len(CUES))

    def crossed(name: str, fold_of: Callable[[Trial], int | None], kept: Tensor) -> list[Found]:
        found = []
        for fold in sorted({each for each in map(fold_of, trials) if each is not None}):
            torch.manual_seed(seed)
            combination = fit([trial for trial in trials if fold_of(trial) != fold], kept, steps)
            found += find([trial for trial in trials if fold_of(trial) == fold], combination, kept)
        _print_row(name, found, real)
        return found

    def half(trial: Trial) -> int:
        return labels.index((trial.track, trial.label)) % 2

    print("| AP from one / three or more examples |", " | ".join(real), "| drawn |")
    print("| --- " * (len(real) + 2) + "|")
    found = crossed("Half of the classes held out", half, every)
    if leave_out:
        crossed(
            "The track left out", lambda trial: None if trial.is_drawn else real.index(trial.track), every
        )
    for pattern in without:
        kept = torch.tensor([float(not re.search(pattern, " ".join(cue))) for cue in CUES])
        crossed(f"Without {pattern}", half, kept)
    if not (leave_out or without):
        torch.manual_seed(seed)
        combination = fit(trials, every, steps)
        calibrate(found, combination.calibration)  # on new classes, as a user's will be
        _write("combination", combination.state_dict())


def _print_row(name: str, found: Sequence[Found], real: Sequence[str]) -> None:
    groups = defaultdict(list)
    for each in found:
        if (trial := each[0]).is_usual and trial.shots != 2:
            groups["drawn" if trial.is_drawn else trial.track, trial.shots > 1].append(each)

    def ap(own: Sequence[Found]) -> str:
        return (
            f"{100 * pool(own, [hits.facts[:, 1] * hits.share for _, hits in own]).ap():.1f}" if own else "-"
        )

    cells = (f"{ap(groups[track, False])} / {ap(groups[track, True])}" for track in (*real, "drawn"))
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def _write(name: str, weights: dict[str, Tensor]) -> None:
    with atomic_path(weights_file(name)) as path:
        path.write_bytes(save(weights, {"version": "1"}))


if __name__ == "__main__":
    tyro.cli(main)
