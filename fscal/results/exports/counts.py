"""One row for each video and action, with or without hits."""

from pathlib import Path

from fscal.results.batch import Results, Search, covered_s
from fscal.results.exports.spreadsheet import write_rows
from fscal.timeline.spans import total_s


def _row(search: Search) -> list[str]:
    hits, video = search.hits, search.video
    return [
        video.path,
        search.action,
        str(len(hits)),
        f"{covered_s(hits):.3f}",
        f"{search.whole_s:.3f}",
        search.shortfall,
        f"{total_s(search.searched):.3f}",
        "; ".join(video.notes),
    ]


def write(results: Results, path: Path) -> None:
    rows = [_row(search) for search in results.searches]
    rows += [[video, "", "", "", "", reason, "0.000", ""] for video, reason in results.failures.items()]
    write_rows(path, ["video", "action", "hits", "hits_s", "video_s", "error", "searched_s", "note"], rows)
