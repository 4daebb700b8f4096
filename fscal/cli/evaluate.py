"""The command that scores a method on episodes, or a file of detections."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from fscal.cli.console import command, stdout
from fscal.errors import InputError
from fscal.features.presets import Preset
from fscal.progress import progress_bar, task

if TYPE_CHECKING:
    from fscal.datasets.records import Episode

log = logging.getLogger(__name__)
MAX_OVERLAPS = 100
_USUAL_SHOTS = 5


@dataclass(frozen=True)
class Options:
    """Score the default method or a trained network on fixed episodes, beside two controls.

    Or, with --ground-truth and --predictions, score any detections under ActivityNet's protocol.
    """

    episodes: Path | None = None
    """An episode file: fscal's own, or the paper's official one."""
    videos: Path | None = None
    """The folder with its videos. None: the one that the file names, or videos/ beside it."""
    checkpoint: Path | None = None
    """A training run's folder or weights file. None: the default method."""
    preset: Preset = "balanced"
    """The default method's features: a trade of speed for accuracy."""
    shots: int | None = None
    """How many of each episode's supports are used. None: 5, or as many as all episodes have."""
    overlap: float | None = None
    """The tIoU with a target at which a detection in an episode is right. None: 0.5."""
    device: str | None = None
    """cpu, cuda or cuda:N. None: a GPU if there is one."""
    whole_clip: bool = False
    """Score only the guess that each query is all action. Queries that are ranges need no videos."""
    ground_truth: Path | None = None
    """Annotations in ActivityNet's layout, as .json or .json.gz."""
    predictions: Path | None = None
    """Detections in ActivityNet's layout, as .json or .json.gz."""
    subset: str = "validation"
    """The ground truth's subset that the predictions are scored on."""
    overlaps: tuple[float, ...] = ()
    """The tIoU thresholds for the predictions. Empty: 0.1, 0.15, ... 0.95."""
    json: bool = False
    """Print the whole report as JSON, in fractions."""


def _reads_features(checkpoint: Path | None) -> bool:
    """A network that was trained on precomputed features needs no videos."""
    if checkpoint is None:
        return False
    from fscal.network.checkpoint import read_description

    return bool(read_description(checkpoint).settings.network.features)


def _warn_of_seen_classes(checkpoint: Path, episodes: Sequence["Episode"]) -> None:
    from fscal.annotations.names import keyword
    from fscal.network.checkpoint import read_description

    description, labels = read_description(checkpoint), sorted({episode.label for episode in episodes})
    uses = {"trained": description.training_classes, "chosen": description.validation_classes}
    for use, classes in uses.items():
        known = set(map(keyword, classes))
        if seen := [label for label in labels if keyword(label) in known]:
            log.warning(
                f"%s was {use} on %d of these %d classes, such as %r, so new ones may score lower",
                *(checkpoint, len(seen), len(labels), seen[0]),
            )


def _score_episodes(path: Path, options: Options) -> None:
    from fscal.datasets.episodes import read_episodes
    from fscal.datasets.flipping import without_flips
    from fscal.evaluation import evaluate
    from fscal.evaluation.episodes import evaluate_whole_clip, with_shots
    from fscal.evaluation.metrics import USUAL_OVERLAP
    from fscal.evaluation.scores import check_overlap
    from fscal.video import probe

    overlap = USUAL_OVERLAP if options.overlap is None else options.overlap
    check_overlap(overlap)
    if options.whole_clip:
        episodes = read_episodes(path, ids_only=True)
        if not all(episode.query.end_s for episode in episodes):  # only the file tells a whole video's length
            episodes = read_episodes(path, options.videos)
        report = evaluate_whole_clip(episodes, cache(lambda video: probe(video).duration_s), overlap)
    else:
        if _reads_features(options.checkpoint):
            episodes = without_flips(read_episodes(path, ids_only=True))
        else:
            episodes = read_episodes(path, options.videos)
        usual = min(_USUAL_SHOTS, *(len(episode.supports) for episode in episodes))
        shots = usual if options.shots is None else options.shots
        with_shots(episodes, shots)
        if options.checkpoint:
            _warn_of_seen_classes(options.checkpoint, episodes)
        from fscal.search.localizer import Localizer  # loads torch, which bad input need not wait for

        localizer = Localizer(options.checkpoint, preset=options.preset, device=options.device)
        with progress_bar() as bar:
            report = evaluate(localizer, episodes, shots, task(bar, "Scoring"), overlap=overlap)
    if options.json:
        print(report.to_json())
        return
    stdout.print(report.table())
    if report.clean:
        stdout.print("\nOnly the episodes with no support from the query's video:\n", report.clean.table())


def _score_predictions(ground_truth: Path, predictions: Path, options: Options) -> None:
    from fscal.evaluation.detections import read_detections
    from fscal.evaluation.metrics import ACTIVITYNET_OVERLAPS, Labelled, class_average_precisions

    overlaps = options.overlaps or ACTIVITYNET_OVERLAPS
    if len(overlaps) > MAX_OVERLAPS or not all(0 < overlap <= 1 for overlap in overlaps):
        raise InputError(f"--overlaps takes up to {MAX_OVERLAPS} values above 0 and at most 1")
    truth, found, scores = read_detections(ground_truth, predictions, options.subset)
    means = class_average_precisions(Labelled(*found), scores, Labelled(*truth), overlaps).mean(axis=1)
    if options.json:
        print(json.dumps({"tiou_thresholds": overlaps, "mAP": means.tolist()}))
        return
    stdout.print(f"{len(scores):,} detections, ActivityNet's protocol\ntIoU  mAP in %")
    for overlap, mean in zip(overlaps, means, strict=True):
        stdout.print(f"{overlap:<5g} {100 * mean:8.2f}")
    if not options.overlaps:
        stdout.print(f"Mean of 0.5 to 0.95: {100 * means[overlaps.index(0.5) :].mean():.2f}")


def main(argv: Sequence[str] | None = None) -> None:
    options = tyro.cli(Options, args=argv, prog="fscal evaluate")
    with command():
        if options.whole_clip and options.checkpoint:
            raise InputError("give either --whole-clip or --checkpoint")
        if options.overlap is not None and options.predictions:
            raise InputError("--overlap is for --episodes; give --overlaps with --predictions")
        if options.episodes and not (options.ground_truth or options.predictions or options.overlaps):
            _score_episodes(options.episodes, options)
        elif options.ground_truth and options.predictions and not (options.episodes or options.checkpoint):
            _score_predictions(options.ground_truth, options.predictions, options)
        else:
            raise InputError(
                "give either --episodes, or --ground-truth and --predictions, with their options"
            )
