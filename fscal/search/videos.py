"""Going through many videos: a bad one is named once and passed over."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fscal.features.description import frames_key
from fscal.features.digest import as_searched, content_digest
from fscal.progress import OnProgress, passing_bar, progress_bar
from fscal.search.workers import Failure, Reader, Work, Workers, size_of
from fscal.timeline.spans import total_s
from fscal.video.records import VideoInfo

log = logging.getLogger(__name__)
_HASH_HERE_BYTES = 5e9  # hashing less takes about as long as starting workers


@dataclass(frozen=True)
class Query:
    video: VideoInfo  # with its path as it was given
    digest: str

    @property
    def key(self) -> str:
        return frames_key(self.digest, self.video)

    def __hash__(self) -> int:
        return hash(self.video.path)


Recording = tuple[Query, ...]  # its consecutive parts: for most, only one


def _open(reader: Reader, path: str, on_progress: OnProgress) -> Query:
    with as_searched({path: (digest := content_digest(path))}):
        return Query(replace(reader.describe(path), path=path), digest)


class Videos[ReaderT: Reader]:
    """`failures` gathers, by path, the reason for each video that could not be read."""

    def __init__(self, workers: Workers[ReaderT], unlisted: Mapping[str, str]):
        self.workers = workers
        self.failures: dict[str, str] = {}
        for path, reason in unlisted.items():
            self._fail(path, reason)

    def _fail(self, path: str, reason: str) -> None:
        self.failures[path] = reason if Path(path).name in reason else f"{path}: {reason}"
        log.error("%s", self.failures[path])

    def _order_failures(self, paths: Iterable[str]) -> None:
        """As the videos were given, whichever worker was first."""
        for path in paths:
            if path in self.failures:
                self.failures[path] = self.failures.pop(path)

    def workers_for(self, paths: Iterable[str]) -> Workers[ReaderT]:
        """For work that is quick beside a search."""
        return self.workers if sum(map(size_of, paths)) > _HASH_HERE_BYTES else Workers(self.workers.reader)

    def open(self, paths: Sequence[str]) -> list[Query]:
        queries, by_path = {}, {path: path for path in paths}
        with passing_bar() as bar, closing(self.workers_for(paths).map(_open, by_path)) as opened:
            for path, query in bar.track(opened, len(paths), description="Opening videos"):
                if isinstance(query, Failure):
                    self._fail(path, query.reason)
                else:
                    queries[path] = query
        self._order_failures(paths)
        return [queries[path] for path in paths if path in queries]

    def work_through[Item, Done](
        self,
        verb: str,
        work: Work[ReaderT, Item, Done],
        items: Mapping[Recording, Item],
        check: Callable[[], None],
        keep: Callable[[Item, Done], None],
    ) -> None:
        """Hand each result to `keep` as it arrives, and hold on to none."""
        if not items:
            return
        recordings = {parts[0].video.path: parts for parts in items}
        by_path = {path: items[parts] for path, parts in recordings.items()}
        lengths_s = {
            path: sum(total_s(p.video.stretches) for p in parts) for path, parts in recordings.items()
        }
        with progress_bar() as bar:
            task, done_s = bar.add_task(f"{verb} video 1 of {len(items)}", total=sum(lengths_s.values())), 0.0
            with closing(self.workers.map(work, by_path, partial(bar.advance, task), check)) as results:
                for count, (path, done) in enumerate(results, 1):
                    if isinstance(done, Failure):
                        for part in recordings[path]:
                            self._fail(part.video.path, done.reason)
                    else:
                        keep(by_path[path], done)
                    done_s += lengths_s[path]
                    description = f"{verb} video {min(count + 1, len(items))} of {len(items)}"
                    bar.update(task, completed=done_s, description=description)
        self._order_failures(part.video.path for parts in items for part in parts)
