"""The command that takes examples and videos to results on disk."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated

import tyro
from tyro.conf import UseAppendAction, arg

import fscal
from fscal.annotations.choices import Choices
from fscal.cli.console import command
from fscal.cli.options import (
    ClusterOption,
    CropOption,
    DeviceOption,
    FpsOption,
    PresetOption,
    refuse_second_crop,
    to_crop,
)
from fscal.errors import InputError, reason_for
from fscal.results.exports import ALWAYS, Format, writers

log = logging.getLogger(__name__)

# An option that is given twice adds to its list.
Words = UseAppendAction[tuple[tuple[str, ...], ...]]
_EXAMPLES = "EXAMPLE [EXAMPLE ...]"
_REPLACED_BY_MARKS = "--support", "--not", "--subject", "--modifier", "--label-from", "--min-score"


@dataclass(frozen=True, kw_only=True)
class Options:
    """Find an action in videos, given a few examples of it.

    fscal localize --support a.mp4 b.mp4@12.5-17 photo.jpg --query long.mp4 --out results
    """

    support: Annotated[Words, arg(metavar=_EXAMPLES, help_behavior_hint="(required)")]
    """Clips, stills, ranges (VIDEO@START-END, in seconds or h:mm:ss.f), folders, or tables of examples
    (CSV, Excel, BORIS, a report's marks). NAME=EXAMPLE names the action; several are searched in one pass."""
    query: Annotated[Words, arg(metavar="PATH [PATH ...]", help_behavior_hint="(required)")]
    """Videos, or folders of videos, to search."""
    out: Annotated[Path, arg(metavar="DIR")]
    """Folder for the results. The same command resumes; another moves them to DIR/earlier-results."""
    not_: Annotated[Words, arg(name="not", metavar=_EXAMPLES, help_behavior_hint="")]
    """Counter-examples: what looks like the action but is not. Written like supports."""
    subject: Annotated[Words, arg(metavar="NAME [NAME ...]", help_behavior_hint="")]
    """Of a table's marks, keep only these subjects'."""
    modifier: Annotated[Words, arg(metavar="NAME [NAME ...]", help_behavior_hint="")]
    """Of a table's marks, keep only those that have one of these modifiers."""
    label_from: Annotated[str | None, arg(metavar="NAME", help_behavior_hint="")] = None
    """The table column, ELAN tier or VIA attribute that holds the actions."""
    export: Annotated[UseAppendAction[tuple[tuple[Format, ...], ...]], arg(help_behavior_hint="")]
    """What to write beside segments.json, segments.csv and report.html."""
    min_score: Annotated[float | None, arg(metavar="SCORE", help_behavior_hint="")] = None
    """Keep hits that score at least this, from 0 (everything) to 1. The default is the model's own."""
    merge_gap: Annotated[float | None, arg(metavar="SECONDS", help_behavior_hint="")] = None
    """Merge hits that are at most this far apart."""
    min_length: Annotated[float, arg(metavar="SECONDS")] = 0.0
    """Drop hits that are shorter than this after merging."""
    pad: Annotated[tuple[float, ...], arg(metavar="BEFORE [AFTER]")] = (0.0,)
    """Seconds to add before and after each hit."""
    join: Annotated[Words, arg(metavar="[PART ...]", help_behavior_hint="")]
    """Search the files that a camera split one recording into as one: all that look so, or those listed."""
    fps: FpsOption = None
    crop: CropOption = None
    preset: PresetOption = "balanced"
    checkpoint: Annotated[Path | None, arg(metavar="RUN", help_behavior_hint="")] = None
    """A network from `fscal train`, instead of the default method."""
    device: DeviceOption = None
    cluster: ClusterOption = None
    thumbnails: Annotated[int, arg(metavar="COUNT")] = 0
    """Store at least this many pictures in the report, to read it away from the videos."""


def _check(options: Options) -> None:
    for name, words in ("--support", options.support), ("--query", options.query):
        if not any(words):
            raise InputError(f"{name} needs at least one file or folder")
    if options.min_score is not None and not 0 <= options.min_score <= 1:
        raise InputError(f"--min-score {options.min_score:g}: a score lies between 0 and 1")
    if options.thumbnails < 0:
        raise InputError(f"--thumbnails {options.thumbnails}: expected 0 or more pictures")
    if len(options.pad) not in (1, 2):
        raise InputError("--pad takes one number of seconds, or two: before and after")


def _without_examples(argv: Sequence[str]) -> list[str]:
    """The arguments that stay the same when a report's marks and threshold are tried."""
    kept, keeping = [], True
    for word in argv:
        if word.startswith("--"):
            keeping = word.partition("=")[0].replace("_", "-") not in _REPLACED_BY_MARKS
        if keeping:
            kept.append(word)
    return kept


@contextmanager
def _naming_earlier_results(out: Path) -> Iterator[None]:
    """A script that ignores the exit status, or a hurried reader, would take them for this search's."""
    from fscal.search.folder import last_written

    before, warning = (
        last_written(out),
        f"{out} still holds the results of an earlier search, not of this one",
    )
    try:
        yield
    except (InputError, OSError) as error:
        if before and last_written(out) == before:
            raise InputError(f"{reason_for(error)}. Note that {warning}") from None
        raise
    if before and last_written(out) == before:
        log.warning("%s", warning)


def main(argv: Sequence[str] | None = None) -> None:
    argv = list(sys.argv[1:] if argv is None else argv)
    options = tyro.cli(Options, args=argv, prog="fscal localize")
    with command(), _naming_earlier_results(options.out.expanduser()):
        refuse_second_crop(argv)
        _check(options)
        # These load torch and the video libraries, which `--help` must not wait for.
        from fscal.cli.summary import print_summary
        from fscal.results.shaping import Shaping
        from fscal.review import REPORT_FILE, write_report
        from fscal.search.cluster import open_workers
        from fscal.search.run import Job, run

        crop = to_crop(options.crop)
        report = partial(
            write_report, other_arguments=_without_examples(argv), min_pictures=options.thumbnails
        )
        job = Job(
            supports=tuple(chain(*options.support)),
            counter_examples=tuple(chain(*options.not_)),
            queries=tuple(chain(*options.query)),
            out=options.out.expanduser(),
            writers={**writers(ALWAYS), REPORT_FILE: report, **writers(chain(*options.export))},
            min_score=options.min_score,
            shaping=Shaping(options.merge_gap, options.min_length, options.pad[0], options.pad[-1]),
            crop=crop,
            choices=Choices(
                options.fps,
                options.label_from,
                tuple(chain(*options.subject)),
                tuple(chain(*options.modifier)),
            ),
            join=options.join,
        )
        load = partial(fscal.Localizer, options.checkpoint, options.preset, options.device, crop, options.fps)
        with open_workers(load, options.cluster, options.device) as workers:
            results, written = run(job, workers)
        print_summary(results, [path for path, is_whole in written.items() if is_whole and path.exists()])
    if results.failures or results.partial or not all(written.values()):
        sys.exit(1)
