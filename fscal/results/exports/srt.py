"""A subtitle file for each video that has hits."""

import re
from pathlib import Path

import pysubs2

from fscal.files import write_text
from fscal.results.batch import Results, in_time_order
from fscal.results.exports.names import named_videos


def _as_text(label: str) -> str:
    # SRT has no escapes. An invisible word joiner keeps players from seeing a tag, a style or a time line.
    return re.sub(r"[<{\\]|-(?=>)", "\\g<0>\u2060", label)


def write(results: Results, path: Path) -> None:
    for name, _, searches in named_videos(results):
        subtitles = pysubs2.SSAFile()
        for search, hit in in_time_order(searches):
            text = f"{_as_text(search.action)} {hit.score:.2f}"
            subtitles.append(pysubs2.SSAEvent(round(hit.start_s * 1000), round(hit.end_s * 1000), text=text))
        if subtitles:
            write_text(path / f"{name}.srt", subtitles.to_string("srt", keep_ssa_tags=True))
