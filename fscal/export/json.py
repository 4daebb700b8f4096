"""ActivityNet's results layout, keyed by each query's path as it was given."""

import json
from pathlib import Path

from fscal.answer import Answer, in_time_order
from fscal.files import write_text


def _rounded(span: tuple[float, float | None]) -> list[float | None]:
    return [time_s and round(time_s, 3) for time_s in span]


def write(answer: Answer, path: Path) -> None:
    results = {
        video.path: [
            {"label": search.action, "score": hit.score, "segment": [hit.start_s, hit.end_s]}
            for search, hit in sorted(in_time_order(searches), key=lambda pair: -pair[1].score)
        ]
        for video, searches in answer.by_video().items()
    }
    document = {
        "version": "VERSION 1.3",
        "results": results,
        "external_data": {"used": True, "details": "example clips, and the backbone's training data"},
        "fscal": {
            "format": 1,
            "min_score": answer.threshold,
            "not_searched": dict(answer.failures),
            "searched": {each.video.path: list(map(_rounded, each.searched)) for each in answer.searches},
            "partial": {
                video: [
                    {"segment": _rounded((gap.start_s, gap.end_s)), "reason": gap.reason} for gap in each.gaps
                ]
                for video, each in answer.partial.items()
            },
            "left_out": dict(answer.left_out),
            "notes": {video.path: video.notes for video in answer.by_video() if video.notes},
            "joined": answer.joined,
        },
    }
    write_text(path, json.dumps(document, indent=1) + "\n")
