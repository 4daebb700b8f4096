"""One job, from what the user typed to the files in the folder of results."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from functools import cache
from pathlib import Path

from fscal.annotations.choices import DEFAULT_CHOICES, Choices
from fscal.errors import FatalError, InputError, reason_for
from fscal.results.batch import Results
from fscal.results.exports import Writer
from fscal.results.shaping import Shaping
from fscal.search.batch import Batch
from fscal.search.collecting import load, searches, with_odd_supports
from fscal.search.examples import gather_actions, parse_example
from fscal.search.folder import ResultsFolder, fingerprint
from fscal.search.joining import gather_recordings, parts_after
from fscal.search.listing import list_queries
from fscal.search.localizer import Localizer
from fscal.search.videos import Query, Videos
from fscal.search.workers import Workers
from fscal.video.records import Crop
from fscal.video.state import holding_states

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """Examples and queries as typed. `writers` are by the name of what each writes in `out`."""

    supports: Sequence[str]
    queries: Sequence[str]
    out: Path
    counter_examples: Sequence[str] = ()
    writers: Mapping[str, Writer] = field(default_factory=dict)
    min_score: float | None = None
    shaping: Shaping = field(default_factory=Shaping)
    crop: Crop | None = None
    choices: Choices = DEFAULT_CHOICES
    join: Sequence[Sequence[str]] = ()


def _wrote(write: Writer, results: Results, path: Path) -> bool:
    try:
        write(results, path)
    except (InputError, OSError) as error:
        log.error("%s is missing or incomplete: %s", path, reason_for(error))
        return False
    return True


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


@holding_states()
def run(job: Job, workers: Workers[Localizer]) -> tuple[Results, dict[Path, bool]]:
    """The results, and whether each export could be written.

    Whatever can be refused is refused before the search starts, and before the folder changes.
    """
    localizer, names = workers.reader, list(job.writers)
    listing = list_queries(job.queries)
    videos = Videos(workers, listing.failures)
    # Opening an archive takes long, so it waits until the examples are known to be sound, or need it.
    open_recordings = cache(lambda: gather_recordings(videos, videos.open(listing.footage), job.join))
    following = cache(lambda path: parts_after(path, open_recordings()) if job.join else [])
    actions = gather_actions(
        job.supports, job.counter_examples, listing.footage, localizer, job.choices, following
    )
    inputs = [parse_example(text)[1].path for text in [*job.supports, *job.counter_examples]]
    inputs += [path for action in actions for path in action.videos]
    folder = ResultsFolder(job.out)
    folder.check(names, [*inputs, *listing.footage])

    threshold = localizer.threshold if job.min_score is None else job.min_score
    batch, recordings = Batch(videos, actions, folder, threshold), open_recordings()
    queries = [part for parts in recordings for part in parts]
    joined = tuple(tuple(part.video.path for part in parts) for parts in recordings if len(parts) > 1)
    _name_copies(queries)
    key = fingerprint(
        [action.name for action in actions],
        batch.action_keys,
        [(query.video.path, query.key) for query in queries],
        astuple(job.shaping),
        threshold,
        *joined,
    )
    nothing = Results(actions, (), videos.failures, threshold, key), dict[Path, bool]()
    if not queries:
        return nothing

    with folder.holding(key, names):
        started = time.monotonic()
        with _resumable():
            found = load(batch, batch.search(recordings), threshold)
        if not found:
            return nothing
        results = Results(
            tuple(with_odd_supports(actions, found)),
            tuple(searches(found.values(), actions, job.shaping)),
            videos.failures,
            threshold,
            key,
            crop=job.crop,
            fps=job.choices.fps,
            left_out=listing.left_out,
            # A file that is an example too had one content or the other, and its hits matter more.
            digests=batch.digests | {query.video.path: query.digest for query in queries},
            joined=joined,
            took_s=time.monotonic() - started,
        )
        paths = {job.out / name: write for name, write in job.writers.items()}
        return results, {path: _wrote(write, results, path) for path, write in paths.items()}
