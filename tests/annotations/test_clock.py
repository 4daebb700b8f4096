"""Units and spellings of a table's times."""

from datetime import time, timedelta
from fractions import Fraction

import pytest

from fscal.errors import InputError
from tests.annotations.study import HUG, KICK, prepared

HEADER = ["video", "start", "end", "action"]


@pytest.mark.parametrize(
    "text",
    [
        "start_frame,end_frame / 120,195",
        "StartFrame,StopFrame / 120,195",
        "startframe,duration (s) / 120,5",
        "start (ms),end (ms) / 8000,13000",
        "Onset in milliseconds,Duration / 8000,5000",
        "start (min),end (min) / 0.13333333333,0:13",
        "start,end / ms,ms / 8000,13000",
        "Times in ms / start,end / 8000,13000",
        "start,end,unit / 120,195,frames",
        "start,end / 8000 ms,195f",
        "start,end / 0 days 00:00:08,PT13S",
        "start,end / 0'08,0 min 13 sec",
        "start frame,end frame,fps / 240,390,30",
        "start frame,end frame,start time,end time / 1,2,8,13",
        "start,end,duration (frames) / 8,13,75",
        "start_time,end_time,duration_frames / 8.0,13.0,75",
        "start,end,duration_ms / 8,13,5000",
        "start,duration (ms) / 8,5000",
        "time,length_frames / 8,75",
        "start,end,duration (frames) / 120,195,76",
        "start,end,duration (ms) / 8000,13000,5000",
    ],
)
def test_units(study, text):
    assert study.read(text, only="hug") == [HUG]


def test_frames_count_at_the_rate_of_their_own_video(study):
    study.video("fast.mp4", rate=60)
    text = "video,start_frame,end_frame,action / cage.mp4,120,195,hug / fast.mp4,120,195,hug"
    assert study.read(text) == study.read(text, fps=25) == [HUG, ("fast.mp4", 2, 3.25, "hug")]


def test_prepare_counts_frames_at_the_given_rate(tmp_path):
    (tmp_path / "x.csv").write_text("video,start_frame,end_frame,action\na,120,195,hug\n")
    assert prepared(tmp_path / "x.csv", fps=15)[0] == [("a", "hug", 8, 13)]
    with pytest.raises(InputError, match="row 2: times in frames need the frame rate; give --fps"):
        prepared(tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("rate", "first", "times", "span"),
    [
        (15, None, "00:00:08:06,00:00:13:03", (8.4, 13.2)),
        (25, "01:00:00:00", "01:00:08:05,01:00:13:00", (8.2, 13)),
        (25, "23:59:55:00", "23:59:58:00,00:00:03:00", (3, 8)),
        ("30000/1001", "00:00:59;00", "00;00;59;00,00;01;00;02", (0, 1.001)),
        ("30000/1001", "00:00:59;00", "00:00:59:00,00:01:00:02", (0, 1.001)),
        ("30000/1001", "00:00:59:00", "00:00:59:00,00:01:00:00", (0, 1.001)),
    ],
)
def test_timecodes_count_from_the_videos_own(study, rate, first, times, span):
    study.video("cage.mp4", rate=Fraction(rate), start_timecode=first)
    assert study.read(f"video,start,end,action / cage.mp4,{times},hug") == [("cage.mp4", *span, "hug")]


def test_a_duration_in_timecode_has_no_origin(study):
    study.video("cage.mp4", start_timecode="01:00:00:00")
    assert study.read("In,Duration,Name / 01:00:08:00,00:00:05:00,hug") == [HUG]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end / 01:00:08:20,01:00:13:00", "'01:00:08:20' is not a timecode at 15 frames"),
        ("start,end / 01:00:08:005,01:00:13:000", "not a timecode"),
        (
            "start,end / 00:00:08:00,00:00:13:00",
            r"00:00:08:00 lies before .*cage\.mp4 starts, at 01:00:00:00",
        ),
        ("start (ms),end (ms) / 8.000,13.000", "could be 8.000 or 8000"),
        ("start,end,unit / 1,2,s / 1,2,ticks", "'ticks' is not a unit"),
        ("start,end / 0.0000926,0.0001505", "parts of a day, where 0.0001505 is 13.0 s"),
        ("start,end / 9.26E-05,0:13", "parts of a day"),
        ("time / 0.0000926", "parts of a day"),
    ],
)
def test_doubtful_times_are_named(study, text, message):
    study.video("cage.mp4", start_timecode="01:00:00:00")
    with pytest.raises(InputError, match=rf"table.csv, row \d: .*{message}"):
        study.read(text)


def test_parts_of_a_day_in_a_workbook_and_in_a_long_video(study):
    with pytest.raises(InputError, match="row 2: the times look like parts of a day"):
        study.read(study.workbook(a=[HEADER, ["cage.mp4", 8 / 86400, 13 / 86400, "hug"]]))
    assert study.read("start,end,action / 0.25,0.75,hug") == [("cage.mp4", 0.25, 0.75, "hug")]
    study.video("cage.mp4", 86400)
    with pytest.raises(InputError, match="parts of a day"):
        study.read("start,end,action / 0.25,0.2501,hug")


def typed(study, start, end, header=HEADER):
    return study.read(study.workbook(a=[header, ["cage.mp4", start, end, "hug"]]))[0][1:3]


def test_minutes_and_seconds_that_excel_took_for_hours(study, caplog):
    cells = (time(1, 2), "h:mm"), (time(1, 3), "h:mm")
    study.video("cage.mp4", 100)
    assert typed(study, *cells) == (62, 63)
    assert "minutes and seconds, which the workbook holds as hours and minutes" in caplog.text
    study.video("cage.mp4", 3825)
    with pytest.raises(InputError, match=r"row 2, under 'start': 1:02 could be 3720 s \(h:mm\) or 62 s"):
        typed(study, *cells)
    assert typed(study, *cells, ["video", "start (mm:ss)", "end (mm:ss)", "action"]) == (62, 63)
    assert typed(study, (time(23, 58), "h:mm"), (timedelta(hours=24, minutes=3), "[h]:mm:ss")) == (1438, 1443)


def test_times_whose_format_shows_seconds_are_beyond_doubt(study):
    study.video("cage.mp4", 3825)
    assert typed(study, (time(1, 2), "h:mm:ss"), (time(1, 3), "h:mm:ss")) == (3720, 3780)
    assert typed(study, (time(0, 1), "mm:ss"), (time(0, 2), "mm:ss.0")) == (60, 120)
    assert typed(study, 1.062, timedelta(seconds=62.25)) == (1.062, 62.25)


def test_other_numbers_tell_decimals_from_thousands(study):
    assert study.read("start;end;fps / 1,800;8,125;25,0")[0][1:3] == (1.8, 8.125)


def matrix(header, row, frames=338):
    flags = ((int(120 <= n < 195), int(225 <= n < 270)) for n in range(frames))
    return " / ".join([header, *(row(n, hug, kick) for n, (hug, kick) in enumerate(flags))])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (",background,hug,kick", lambda n, hug, kick: f"{n},{1 - hug - kick},{hug},{kick}"),
        (",background,hug,kick", lambda n, hug, kick: f"{n},-1,-1,-1" if n > 300 else f"{n},0,{hug},{kick}"),
        (",hug,kick,who, / -,-,-", lambda n, hug, kick: f"{n}.0,{hug},{kick or 'NaN'},AB,"),
        ("hug;kick;never", lambda n, hug, kick: f"{hug};{kick};0"),
        ("hug,kick", lambda n, hug, kick: f"{bool(hug)},{bool(kick)}"),
        ("Frame,hug,kick", lambda n, hug, kick: f"{n + 1},{hug}.0,{kick}.0"),
        ("video,time,speed,hug,kick", lambda n, hug, kick: f"cage,{n / 15:.3f},{n % 7}.5,{hug},{kick}"),
        ("frame,label", lambda n, hug, kick: f"{n},{'hug' * hug}{'kick' * kick}"),
        ("frame,label", lambda n, hug, kick: f"{n},{'hug' * hug}{'kick' * kick}" * (hug + kick)),
        (
            "time (ms),what",
            lambda n, hug, kick: f"{n / 0.015:.0f},{'hug' * hug + 'kick' * kick or 'background'}",
        ),
    ],
)
def test_a_row_for_each_frame(study, header, row):
    found = study.read(matrix(header, row), fps=25)
    assert [(video, round(start, 2), round(end, 2), action) for video, start, end, action in found] == [
        HUG,
        KICK,
    ]


def test_frames_that_do_not_fill_the_video_are_pointed_out(study, caplog):
    study.video("cage.mp4", rate=30)
    study.read(matrix("hug,kick", lambda n, hug, kick: f"{hug},{kick}"))
    assert "its frames last 11.2 s" in caplog.text and "another rate?" in caplog.text


def test_a_matrix_is_of_the_video_that_it_is_named_after(study):
    study.video("other.mp4")
    assert study.read(",hug / 0,1 / 1,1 / 2,1", "other_labels.csv") == [("other.mp4", 0, 0.2, "hug")]
    with pytest.raises(InputError, match="column 1 does not count the rows as frames"):
        study.read(",hug / 0,1 / 5,1 / 7,1")


def test_frames_far_apart_are_instants(study):
    assert study.read("frame,label / 30,peck / 60,peck") == [("cage.mp4", n, n + 2, "peck") for n in (1, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "start_min,start_sec,end_min,end_sec / 1,2,1,7",
        "Start (h),Start (min),Start (s),End (h),End (min),End (s) / ,1,2,0,1,7",
        "start min,sec,end min,sec / 1,2,1,7",
        "Time (min),Time (s),Duration (min),Duration (s) / 1,2,0,5",
        "start (s),start (min),end (s),end (min) / 62,1.03,67,1",
        "start,end,start_ms,end_ms / 62,67,62000,67000",
        "start,end,start_ms / 62,67,1714557600000",
        "start,end,start (min) / 1:02,1:07,1",
    ],
)
def test_a_time_in_several_columns(study, text):
    study.video("cage.mp4", 100)
    assert study.read(text) == [("cage.mp4", 62, 67, "")]


def test_an_instant_in_minutes_and_seconds(study, caplog):
    study.video("cage.mp4", 100)
    assert study.read("Time (min),Time (s),action / 1,2,hug") == [("cage.mp4", 61, 63, "hug")]
    assert "'Time (min) + Time (s)' as start" in caplog.text


@pytest.mark.parametrize("rows", ["1.5,2", "1,2 / 3,75"])
def test_columns_of_one_time_that_disagree(study, rows):
    with pytest.raises(InputError, match=r"row \d: 'time_min' and 'time_s' disagree"):
        study.read(f"time_min,time_s / {rows}")
