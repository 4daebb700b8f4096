"""One MP4 file of all hits, by video and then by time. Where hits overlap, the footage plays once."""

import logging
from pathlib import Path

from fscal.answer import Answer
from fscal.errors import InputError
from fscal.export.clips import cut_as_searched
from fscal.records import Clip
from fscal.spans import Span, united

log = logging.getLogger(__name__)


def write(answer: Answer, path: Path) -> None:
    spans: dict[str, list[Span]] = {video.path: [] for video in answer.by_video()}
    for search in answer.searches:
        for video, clip in (piece for hit in search.hits for piece in search.pieces(hit.start_s, hit.end_s)):
            spans[video.path].append((clip.start_s, clip.end_s or video.duration_s))
    clips, failures = [], []
    for name, own in spans.items():
        try:
            with answer.unchanged([name] if own else []):
                clips += [Clip(name, *span) for span in united(own)]
        except InputError as error:
            failures.append(str(error))
    if clips:
        log.info("cutting the reel")
        cut_as_searched(answer, clips, path)
    if failures:
        raise InputError("; ".join(failures))
