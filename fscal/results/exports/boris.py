"""The hits as a BORIS project and, for each video, as text to paste and as a sheet to import."""

import json
import logging
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from openpyxl import Workbook

from fscal.files import atomic_path, write_text
from fscal.results.batch import Results, Search, covered
from fscal.results.exports.names import named_videos
from fscal.results.exports.sound import is_audible
from fscal.video.records import VideoInfo

log = logging.getLogger(__name__)

Event = tuple[float, str, str]  # time, code, comment

PROJECT = "project.boris"
# BORIS reads a sheet with pandas, which ignores the cells' types. It empties the first kind of text,
# and converts a column that holds only the second.
_MISSING = re.compile(r"N/?A|n/a|<NA>|#NA|#N/A( N/A)?|NULL|null|None|-?(NaN|nan|1\.#IND|1\.#QNAN)")
_VALUE = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)|true|false", re.ASCII | re.IGNORECASE)


def _events(searches: Sequence[Search]) -> list[Event]:
    # BORIS takes a code's rows as start and stop in turn, so its hits must neither overlap nor touch.
    return sorted(
        event
        for search in searches
        for stretch in covered(search.hits)
        for event in [
            (stretch.start_s, search.action, f"score {stretch.score:.2f}"),
            (stretch.end_s, search.action, ""),
        ]
    )


def _write_sheet(events: list[Event], path: Path) -> None:
    codes = [code for _, code, _ in events]
    if misread := codes if all(map(_VALUE.fullmatch, codes)) else list(filter(_MISSING.fullmatch, codes)):
        log.warning(
            "%s: left out, as BORIS misreads the action %r in a sheet; use %s", path, misread[0], PROJECT
        )
        return
    book = Workbook()
    sheet = book.worksheets[0]
    sheet.append(["time", "subject", "code", "modifier", "comment"])
    for row, (time_s, code, comment) in enumerate(events, 2):
        sheet.append([time_s, "", code, "", comment])
        sheet.cell(row, 3).data_type = "s"  # text, even if it starts with =
    with atomic_path(path) as scratch:
        book.save(scratch)


def _observation(parts: Sequence[VideoInfo], events: list[Event], date: str) -> dict[str, Any]:
    files = {video.full_path.as_posix(): video for video in parts}
    return {
        "type": "MEDIA",
        "date": date,
        "description": "",
        "file": {str(player): list(files) if player == 1 else [] for player in range(1, 9)},
        "media_info": {
            "length": {file: video.duration_s for file, video in files.items()},
            "fps": {file: float(video.frame_rate) for file, video in files.items()},
            "hasVideo": dict.fromkeys(files, True),
            "hasAudio": {file: is_audible(video) for file, video in files.items()},
            "offset": {"1": 0.0},
        },
        "time offset": 0.0,
        "independent_variables": {},
        **dict.fromkeys(
            ("visualize_spectrogram", "visualize_waveform", "close_behaviors_between_videos"), False
        ),
        "events": [[time_s, "", code, "", comment, "NA"] for time_s, code, comment in events],
    }


def _project(results: Results, observations: dict[str, Any], date: str) -> dict[str, Any]:
    blanks = dict.fromkeys(("key", "description", "color", "category", "excluded", "coding map"), "")
    return {
        "project_format_version": "7.0",
        "project_name": "fscal",
        "project_date": date,
        "project_description": "",
        "time_format": "hh:mm:ss",
        "subjects_conf": {},
        "independent_variables": {},
        "behaviors_conf": {
            str(number): {"type": "State event", "code": action.name, "modifiers": {}, **blanks}
            for number, action in enumerate(results.actions)
        },
        "observations": observations,
    }


def write(results: Results, path: Path) -> None:
    observations, date = {}, datetime.now().isoformat(timespec="seconds")
    for name, video, searches in named_videos(results):
        if events := _events(searches):
            lines = (f"{time_s:.3f}\t\t{code}\t\t{comment}\tNA" for time_s, code, comment in events)
            write_text(path / f"{name}.txt", "\n".join(lines))  # BORIS rejects a final newline
            _write_sheet(events, path / f"{name}.xlsx")
            following = max((search.following for search in searches), key=len)  # that a hit runs on into
            observations[name] = _observation([video, *following], events, date)
    if observations:
        # BORIS computes with decimal times, which it makes of a project's but not of a sheet's.
        # It reads the file in the system's encoding, so the JSON must stay ASCII.
        write_text(path / PROJECT, json.dumps(_project(results, observations, date)))
