"""One row for each hit, by video and then by time."""

from pathlib import Path

from fscal.results.batch import Results, in_time_order
from fscal.results.exports.spreadsheet import write_rows


def write(results: Results, path: Path) -> None:
    rows = (
        [
            video.path,
            search.action,
            *(f"{seconds:.3f}" for seconds in (hit.start_s, hit.end_s, hit.end_s - hit.start_s)),
            f"{hit.score:.4f}",
        ]
        for video, searches in results.by_video().items()
        for search, hit in in_time_order(searches)
    )
    write_rows(path, ["video", "action", "start_s", "end_s", "duration_s", "score"], rows)
