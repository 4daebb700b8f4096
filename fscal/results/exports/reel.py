"""One MP4 file of all hits, by video and then by time. Where hits overlap, the footage plays once."""

import logging
from pathlib import Path

from fscal.errors import InputError
from fscal.results.batch import Results
from fscal.results.exports.clips import cut_as_searched
from fscal.timeline.spans import Span, united
from fscal.video.records import Clip

log = logging.getLogger(__name__)


def write(results: Results, path: Path) -> None:
    spans: dict[str, list[Span]] = {video.path: [] for video in results.by_video()}
    for search in results.searches:
        for video, clip in (piece for hit in search.hits for piece in search.pieces(hit)):
            spans[video.path].append((clip.start_s, clip.end_s or video.duration_s))
    clips, failures = [], []
    for name, own in spans.items():
        try:
            with results.unchanged([name] if own else []):
                clips += [Clip(name, *span) for span in united(own)]
        except InputError as error:
            failures.append(str(error))
    if clips:
        log.info("cutting the reel")
        cut_as_searched(results, clips, path)
    if failures:
        raise InputError("; ".join(failures))
