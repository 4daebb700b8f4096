"""ActivityNet's results layout, keyed by each query's path as it was given."""

import json
from pathlib import Path

from fscal.files import write_text
from fscal.results.batch import Results, in_time_order


def _rounded(span: tuple[float, float | None]) -> list[float | None]:
    return [time_s and round(time_s, 3) for time_s in span]


def write(results: Results, path: Path) -> None:
    by_video = {
        video.path: [
            {"label": search.action, "score": hit.score, "segment": [hit.start_s, hit.end_s]}
            for search, hit in sorted(in_time_order(searches), key=lambda pair: -pair[1].score)
        ]
        for video, searches in results.by_video().items()
    }
    document = {
        "version": "VERSION 1.3",
        "results": by_video,
        "external_data": {"used": True, "details": "example clips, and the backbone's training data"},
        "fscal": {
            "format": 1,
            "min_score": results.threshold,
            "not_searched": dict(results.failures),
            "searched": {each.video.path: list(map(_rounded, each.searched)) for each in results.searches},
            "partial": {
                video: [
                    {"segment": _rounded((gap.start_s, gap.end_s)), "reason": gap.reason} for gap in each.gaps
                ]
                for video, each in results.partial.items()
            },
            "left_out": dict(results.left_out),
            "notes": {video.path: video.notes for video in results.by_video() if video.notes},
            "joined": results.joined,
        },
    }
    write_text(path, json.dumps(document, indent=1) + "\n")
