"""One job, from what the user typed to the files in the folder of results."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from functools import cache, partial
from pathlib import Path

from fscal import export
from fscal.annotations.choices import DEFAULT_CHOICES, Choices
from fscal.answer import Answer
from fscal.errors import FatalError, InputError, reason_for
from fscal.inference.localizer import Localizer
from fscal.job.batch import Batch
from fscal.job.examples import gather_actions, parse_example
from fscal.job.folder import ResultsFolder, fingerprint
from fscal.job.listing import list_queries
from fscal.job.parts import gather_recordings, parts_after
from fscal.job.searches import load, searches, with_odd_supports
from fscal.job.shaping import Shaping
from fscal.job.videos import Query, Videos
from fscal.job.workers import Workers
from fscal.records import Crop
from fscal.report import write_report

log = logging.getLogger(__name__)
REPORT = "report.html"


@dataclass(frozen=True)
class Job:
    """Examples and queries as typed. The report repeats `other_arguments` in the command that it suggests."""

    supports: Sequence[str]
    queries: Sequence[str]
    out: Path
    counter_examples: Sequence[str] = ()
    exports: Sequence[export.Format] = ()
    min_score: float | None = None
    shaping: Shaping = field(default_factory=Shaping)
    crop: Crop | None = None
    choices: Choices = DEFAULT_CHOICES
    join: Sequence[Sequence[str]] = ()
    thumbnails: int = 0
    other_arguments: Sequence[str] = ()


@dataclass(frozen=True)
class Outcome:
    answer: Answer
    written: list[Path]
    failed_exports: list[Path]


def _write(answer: Answer, writers: dict[Path, export.Writer]) -> Outcome:
    failed = []
    for path, write in writers.items():
        try:
            write(answer, path)
        except (InputError, OSError) as error:
            log.error("%s is missing or incomplete: %s", path, reason_for(error))
            failed.append(path)
    return Outcome(answer, [path for path in writers if path.exists() and path not in failed], failed)


def _name_copies(queries: Sequence[Query]) -> None:
    first: dict[str, str] = {}
    for query in queries:
        if (original := first.setdefault(query.digest, query.video.path)) != query.video.path:
            log.warning("%s is a copy of %s, and its hits are counted too", query.video.path, original)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, FatalError, OSError):
        log.info("finished videos are kept; the same command goes on from here")
        raise


def run(job: Job, workers: Workers[Localizer]) -> Outcome:
    """Whatever can be refused is refused before the search starts, and before the folder changes."""
    localizer = workers.reader
    always, extras = export.writers(export.ALWAYS), export.writers(job.exports)
    names = [*always, REPORT, *extras]
    listing = list_queries(job.queries)
    videos = Videos(workers, listing.failures)
    # Opening an archive takes long, so it waits until the examples are known to be sound, or need it.
    open_recordings = cache(lambda: gather_recordings(videos, videos.open(listing.footage), job.join))
    following = cache(lambda path: parts_after(path, open_recordings()) if job.join else [])
    actions = gather_actions(
        job.supports, job.counter_examples, listing.footage, localizer, job.choices, following
    )
    inputs = [parse_example(text)[1].path for text in [*job.supports, *job.counter_examples]]
    inputs += [each.clip.path for action in actions for each in action.supports + action.counter_examples]
    folder = ResultsFolder(job.out)
    folder.check(names, [*inputs, *listing.footage])

    batch, recordings = Batch(videos, actions, folder), open_recordings()
    queries = [part for parts in recordings for part in parts]
    joined = tuple(tuple(part.video.path for part in parts) for parts in recordings if len(parts) > 1)
    _name_copies(queries)
    threshold = localizer.threshold if job.min_score is None else job.min_score
    key = fingerprint(
        [action.name for action in actions],
        batch.action_keys,
        [(query.video.path, query.key) for query in queries],
        astuple(job.shaping),
        threshold,
        *joined,
    )
    nothing = Outcome(Answer(actions, (), videos.failures, threshold, key), [], [])
    if not queries:
        return nothing

    with folder.answering(key, names):
        started = time.monotonic()
        with _resumable():
            found = load(batch, batch.search(recordings), threshold)
        if not found:
            return nothing
        report: export.Writer = partial(
            write_report,
            other_arguments=job.other_arguments,
            min_pictures=job.thumbnails,
            search_took_s=time.monotonic() - started,
        )
        answer = Answer(
            tuple(with_odd_supports(actions, found)),
            tuple(searches(found, actions, batch.digests, job.shaping, threshold)),
            videos.failures,
            threshold,
            key,
            crop=job.crop,
            fps=job.choices.fps,
            left_out=listing.left_out,
            # A file that is an example too had one content or the other, and its hits matter more.
            digests=batch.digests | {query.video.path: query.digest for query in queries},
            joined=joined,
        )
        writers = {**always, REPORT: report, **extras}
        return _write(answer, {job.out / name: write for name, write in writers.items()})
