"""An MP4 file for each hit."""

from collections.abc import Sequence
from pathlib import Path

from fscal.errors import InputError
from fscal.files import atomic_path
from fscal.progress import progress_bar
from fscal.results.batch import Results, in_time_order
from fscal.results.exports.names import distinct, named_videos, safe
from fscal.video import cut
from fscal.video.records import Clip


def _time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}h{minutes % 60:02}m{milliseconds / 1000:06.3f}s"


def cut_as_searched(results: Results, clips: Sequence[Clip], path: Path) -> None:
    with atomic_path(path) as scratch, results.unchanged(clip.path for clip in clips):
        cut(clips, scratch, results.fps)


def write(results: Results, path: Path) -> None:
    clips = [
        (f"{name}_{_time(hit.start_s)}_{safe(search.action)}", search.pieces(hit))
        for name, _, searches in named_videos(results)
        for search, hit in in_time_order(searches)
    ]
    if not clips:
        return
    failures = []
    with progress_bar() as bar:
        names = bar.track(distinct(name for name, _ in clips), total=len(clips), description="Cutting clips")
        for name, (_, pieces) in zip(names, clips, strict=True):
            try:
                cut_as_searched(results, [clip for _, clip in pieces], path / f"{name}.mp4")
            except InputError as error:
                failures.append(str(error))
    if failures:
        raise InputError("; ".join(dict.fromkeys(failures)))
