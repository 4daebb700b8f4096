"""The command that turns annotations into a data set."""

import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import tyro
from rich.table import Table

from fscal.annotations.choices import DEFAULT_CHOICES, Choices
from fscal.annotations.marks import Exclusion
from fscal.cli.console import command, stdout
from fscal.datasets import splits
from fscal.datasets.annotated import AnnotatedVideo
from fscal.datasets.annotation_files import read_catalog
from fscal.datasets.cleaning import clean
from fscal.datasets.prepared import Revision, Statistics, make_revision
from fscal.datasets.revisions import RULES, Rules, RulesName, common_instance, recognize
from fscal.errors import InputError
from fscal.files import atomic_folder, write_text
from fscal.progress import progress_bar, task

log = logging.getLogger(__name__)
MAX_EPISODES = 100_000
_COLUMNS = {
    "classes": "Classes",
    "videos": "Videos",
    "queries": "Queries",
    "instances": "Instances",
    "instances_per_query": "a query",
    "query_s": "Query s",
    "query_frames": "frames",
    "episodes": "Episodes",
}


@dataclass(frozen=True)
class Options:
    """Turn annotations into the common-instance and multi-instance revisions, with splits and episodes."""

    annotations: tyro.conf.Positional[tuple[Path, ...]]
    """Annotation files, or folders of them."""
    out: Path
    """A new folder."""
    videos: Path | None = None
    """The folder with the videos. None: videos/ beside the annotations, or their own folder."""
    classes: Path | None = None
    """A JSON file with the class lists train, val and test. None: the annotations' own subsets if
    those divide the classes, or else a seeded 80/10/10 split."""
    rules: RulesName | None = None
    """How common-instance clips are cut. None: by the data set that is recognized."""
    filter_actions: bool | None = None
    """Keep only clips whose action lasts 20 frames and fills 10 to 90%. None: for ActivityNet only."""
    label_from: str | None = None
    """The table column, ELAN tier or VIA attribute that holds the labels."""
    fps: float | None = None
    """The rate at which the annotations' frames were counted. None: the video's own."""
    subject: tuple[str, ...] = ()
    """Keep only these subjects' marks."""
    modifier: tuple[str, ...] = ()
    """Keep only the marks that have one of these modifiers."""
    background: tuple[str, ...] = DEFAULT_CHOICES.background
    """Labels that are no action."""
    validation_episodes: int = 1500
    testing_episodes: int = 1000
    shots: int = 6
    """Supports stored with each episode."""
    seed: int = 0

    def check(self) -> None:
        if not self.annotations:
            raise InputError("name an annotation file or folder")
        if not all(0 <= count <= MAX_EPISODES for count in (self.validation_episodes, self.testing_episodes)):
            raise InputError(f"the numbers of episodes must lie between 0 and {MAX_EPISODES:,}")
        if self.shots < 1:
            raise InputError("--shots must be positive")
        if self.out.exists() and (not self.out.is_dir() or any(self.out.iterdir())):
            raise InputError(f"{self.out}: already exists, and is never overwritten; choose another --out")


def _split(options: Options, videos: Sequence[AnnotatedVideo], rules: Rules) -> splits.Split:
    if options.classes:
        return splits.read_split(options.classes, videos)
    own = splits.own_split(videos)
    log.info("classes: %s", "the annotations' own subsets" if own else f"split with seed {options.seed}")
    # Two classes that label the same footage must not end up on different sides.
    return own or splits.random_split(videos, options.shots, options.seed, trained=rules.outranked or ())


def _write(out: Path, revisions: Mapping[str, Revision], videos: Path | None, **reports: object) -> None:
    with atomic_folder(out) as folder:
        for name, revision in revisions.items():
            revision.write(folder / name, videos)
        for name, report in reports.items():
            write_text(folder / f"{name}.json", json.dumps(report, indent=1, default=asdict))


def _print(
    statistics: Mapping[str, Mapping[str, Statistics]], left_out: Mapping[str, list[Exclusion]]
) -> None:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"

    for name, subsets in statistics.items():
        table = Table("", title=name, title_justify="left", box=None, padding=(0, 0, 0, 1), pad_edge=False)
        for heading in _COLUMNS.values():
            table.add_column(heading, justify="right")
        for subset, figures in subsets.items():
            table.add_row(subset, *(cell(getattr(figures, column)) for column in _COLUMNS))
        stdout.print(table, "")
    for name, exclusions in left_out.items():
        if exclusions:
            stdout.print(f"Left out of {name}:")
        for reason, count in Counter(exclusion.reason for exclusion in exclusions).most_common():
            stdout.print(f"{count:8,} {reason}")


def prepare(options: Options) -> None:
    options.check()
    choices = Choices(options.fps, options.label_from, options.subject, options.modifier, options.background)
    catalog, folder = read_catalog(options.annotations, options.videos, choices)
    if folder is None:
        log.warning("no videos lie beside the annotations, so none is checked; --videos names their folder")
    with progress_bar() as bar:
        videos, unsound = clean(catalog, folder, task(bar, "Checking"))
    if not videos:
        reasons = Counter(exclusion.reason for exclusion in unsound).most_common(3)
        causes = "".join(f"; {reason}: {count}" for reason, count in reasons)
        raise InputError(f"{options.annotations[0]}: no usable annotation{causes}")
    rules_name = options.rules or recognize(videos)
    log.info("rules: %s", rules_name)
    rules = RULES[rules_name]
    if options.filter_actions is not None:
        rules = replace(rules, filter_actions=options.filter_actions)

    split, (clips, uncuttable) = _split(options, videos, rules), common_instance(videos, rules)
    counts = {"validation": options.validation_episodes, "testing": options.testing_episodes}
    revise = partial(make_revision, split=split, counts=counts, shots=options.shots, seed=options.seed)
    revisions = {"common_instance": revise(clips), "multi_instance": revise(videos)}
    statistics = {name: revision.statistics(rules.frame_rate) for name, revision in revisions.items()}
    left_out = {"both": unsound} | {name: revision.exclusions for name, revision in revisions.items()}
    left_out["common_instance"] = uncuttable + left_out["common_instance"]
    settings = {"rules": rules, "seed": options.seed, "classes": dict(sorted(split.subsets.items()))}
    _write(
        options.out,
        revisions,
        folder.folder.resolve() if folder else None,
        statistics={"version": 1, **statistics, **settings},
        exclusions={"version": 1, **left_out},
    )
    _print(statistics, left_out)
    stdout.print(f"\nSaved in {options.out}; exclusions.json lists each exclusion.")


def main(argv: Sequence[str] | None = None) -> None:
    options = tyro.cli(Options, args=argv, prog="fscal prepare")
    with command():
        prepare(options)
