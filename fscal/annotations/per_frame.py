"""Labels for each frame: one a line (Breakfast, GTEA), one a row, or a 0 or 1 under each action."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from pathlib import Path
from statistics import median

from fscal.annotations.catalog import Catalog
from fscal.annotations.clock import Clock
from fscal.annotations.headings import is_empty, is_number, verdict_of
from fscal.annotations.marks import Mark
from fscal.annotations.names import action_name, keyword, some
from fscal.annotations.roles import Roles
from fscal.annotations.table import Column
from fscal.annotations.unpacking import decode, read_bytes
from fscal.errors import InputError

MAPPING_FILE = "mapping.txt"
_LONGEST_STEP_S = 0.25  # labelled rows that are further apart are instants, however evenly they come
_FEWEST_ROWS = 10  # fewer come evenly by chance


def _mapping(path: Path) -> dict[str, str] | None:
    """Labels by their number and by their name, from lines of `number name` here or one folder up."""
    for folder in path.absolute().parents[:2]:
        if (file := folder / MAPPING_FILE).is_file():
            pairs = [line.split(None, 1) for line in decode(read_bytes(file), file).splitlines()]
            return {keyword(key): pair[-1].strip() for pair in pairs for key in pair}
    return None


def read_lines(path: Path, lines: Sequence[str], catalog: Catalog) -> None:
    frames = max((number for number, line in enumerate(lines, 1) if line), default=0)
    if not frames:
        return
    keys = {line: keyword(line) for line in set(lines)}
    runs = [(key, sum(1 for _ in run)) for key, run in groupby(lines[:frames], keys.get)]
    catalog.note("a label for each frame")
    # Any text is one label a line, so only long runs of one label are taken to be of the query.
    video = catalog.unnamed_video(path) if frames >= 5 * len(runs) else path.stem
    mapping, rate, start = _mapping(path), catalog.frame_rate(video), 0
    for key, length in runs:
        place, end = f"{path}, line {start + 1}", start + length
        if not key:
            raise InputError(f"{place}: empty; remove the line or, if it is a frame, label it background")
        if mapping and key not in mapping:
            raise InputError(f"{place}: {lines[start]!r} is not in {MAPPING_FILE}")
        label = action_name(mapping[key] if mapping else lines[start])
        catalog.add_frames(Mark(video, label, start / rate, end / rate, place))
        start = end
    catalog.video(video).duration_s = None if math.isnan(rate) else frames / rate
    catalog.check_frames(str(path), video, frames / rate)


def _flags(roles: Roles) -> list[Column]:
    return [c for c in roles.free if c.heading and not c.is_aside and c.is_binary]


def take_frames(roles: Roles) -> bool:
    """Whether the table may be a matrix. One without times is given its rows' numbers as frames."""
    flags, count = _flags(roles), len(roles.table.numbers)
    if not flags or "action" in roles or "start" in roles or "video" in roles:
        return bool(flags) and "action" not in roles and roles.has_one_time
    numbers = [column for column in roles.holding(is_number) if column not in flags]
    index = numbers[0] if numbers else Column("its row", list(map(str, range(count))), -1)
    frames = [cell.removesuffix(".0") for cell in index.cells]
    if not any(frames == list(map(str, range(first, first + count))) for first in (0, 1)):
        raise roles.doubt(
            f"{index} does not count the rows as frames; call it frame or time if it holds those"
        )
    index.role, index.unit = "time", "frames"
    roles.take("start", index)
    return True


def steps_s(roles: Roles, videos: list[str], times_s: list[float | None], clock: Clock) -> dict[str, float]:
    """The time from one row to the next in each video, if the rows are frames; else nothing."""
    if not roles.has_one_time or roles.taken["start"].role != "time" or "start or stop" in roles:
        return {}
    moments, rows = defaultdict(set), {}
    for row, (video, time_s) in enumerate(zip(videos, times_s, strict=True)):
        if time_s is not None:
            moments[video].add(time_s)
            rows[video] = row
    steps, is_matrix = {}, bool(_flags(roles)) and "action" not in roles
    for video, distinct in moments.items():
        frame_s = 1 / clock.rate(rows[video]) if roles.taken["start"].unit == "frames" else 0.0
        gaps_s = [later - earlier for earlier, later in pairwise(sorted(distinct))]
        step_s = frame_s if math.isnan(frame_s) or not gaps_s else median(gaps_s)
        is_even = sum(abs(gap_s - step_s) < 0.1 * step_s + 0.011 for gap_s in gaps_s) >= 0.8 * len(gaps_s) > 0
        is_dense = len(distinct) >= _FEWEST_ROWS and (is_matrix or step_s <= _LONGEST_STEP_S)
        if not (math.isnan(step_s) or (is_even and (is_dense or abs(step_s - frame_s) < 1e-6))):
            return {}
        steps[video] = step_s
    return steps


def _runs(frames: Iterable[tuple[float, int]], step_s: float) -> Iterator[tuple[int, float, float]]:
    """The position of each run's first frame, its start and its end."""
    run = None
    for time_s, position in sorted(frames):
        if run and time_s - run[2] > step_s / 2:
            yield run
            run = None
        run = *(run[:2] if run else (position, time_s)), round(time_s + step_s, 6)
    if run:
        yield run


def join(marks: list[Mark], steps: dict[str, float], catalog: Catalog) -> None:
    """Rows that are frames, each with its label."""
    catalog.note("a row for each frame")
    alike, is_labelled = defaultdict(list), any(mark.action for mark in marks)
    for at, mark in enumerate(marks):
        if mark.end_s == math.inf:
            raise InputError(f"{mark.place}: the time is empty")
        if not (is_labelled and is_empty(mark.action)):
            alike[mark.video, keyword(mark.action), mark.subject, mark.modifier, mark.verdict].append(
                (mark.start_s, at)
            )
    for at, start_s, end_s in sorted(
        run for key, frames in alike.items() for run in _runs(frames, steps[key[0]])
    ):
        catalog.add_frames(marks[at]._replace(start_s=start_s, end_s=end_s))


def read_matrix(
    roles: Roles, videos: list[str], times_s: list[float | None], steps: dict[str, float], catalog: Catalog
) -> None:
    flags, subjects, table = _flags(roles), roles.cells("subject"), roles.table
    roles.free = [column for column in roles.free if column not in flags]
    catalog.note(f"a row for each frame, with 0 or 1 under {some(map(str, flags))}")
    frames = roles.taken["start"]
    # Frames that start at 1 are counted from 1.
    is_from_one = frames.unit == "frames" and frames.cells[0] in ("1", "1.0")
    for column in flags:
        ones, alike = {cell for cell in column.values if verdict_of(cell)}, defaultdict(list)
        for row, (cell, time_s) in enumerate(zip(column.cells, times_s, strict=True)):
            if cell in ones:
                if time_s is None:
                    raise InputError(f"{table.place(row)}: the time is empty")
                alike[videos[row], subjects[row]].append((time_s - is_from_one * steps[videos[row]], row))
        for (video, subject), marked in alike.items():
            for row, start_s, end_s in _runs(marked, steps[video]):
                action = action_name(column.heading)
                catalog.add_frames(
                    Mark(video, action, round(start_s, 6), end_s, table.place(row), subject=subject)
                )
    for video, last_s in dict(zip(videos, times_s, strict=True)).items():
        if last_s and frames.unit == "frames":
            catalog.check_frames(str(table.sheet), video, last_s)
