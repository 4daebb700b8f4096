import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fscal.annotations.reader import SUFFIXES
from fscal.errors import InputError
from tests.annotations import test_boris, test_elan, test_formats, test_label_studio
from tests.annotations.study import CLEAN, Study, prepared

RATE = 25
SPELLINGS = {
    "": lambda frame: f"{frame / RATE:.2f}",
    " (s)": lambda frame: f"{frame / RATE:.2f}".replace(".", ","),
    "_ms": lambda frame: str(frame * 1000 // RATE),
    " frame": str,
    " (mm:ss)": lambda frame: f"{frame // RATE // 60}:{frame % (60 * RATE) / RATE:05.2f}",
    " time": lambda frame: str(timedelta(seconds=frame / RATE)),
    " TC": lambda frame: f"0{timedelta(seconds=3600 + frame // RATE)}:{frame % RATE:02}",
}
VIDEOS = {"cage.mp4": "cage.mp4", "cage": "cage.mp4", "day 1\\é,b.mp4": "day 1/é,b.mp4"}
MARKS = st.lists(
    st.tuples(
        st.sampled_from(list(VIDEOS)),
        st.integers(RATE, 100_000),
        st.integers(1, 500),
        st.sampled_from(["hug", "étreinte", "rear; up", 'the "kick"', "a|b"]),
        st.booleans(),
    ),
    min_size=1,
    max_size=6,
)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("study"))
    study.queries = [
        study.video(name, 5000, RATE, start_timecode="01:00:00:00") for name in {*VIDEOS.values()}
    ]
    (study.folder / "apart").mkdir()
    return study


@settings(max_examples=150)
@given(MARKS, st.data())
def test_a_table_in_any_spelling_reads_back_as_the_same_marks(study, marks, data):
    def pick(*options):
        return data.draw(st.sampled_from(options))

    unit, has_end = pick(*SPELLINGS), pick(True, False)
    spell, has_end, words = (
        SPELLINGS[unit],
        has_end or unit == " TC",
        pick(("no", "yes"), ("0", "1"), ("Faux", "Vrai")),
    )
    header = [pick("video", "File name", "Film"), pick("start", "Onset", "début") + unit]
    header += [(pick("end", "STOP") if has_end else "Duration") + unit, pick("action", "Behaviors", "Name")]
    rows = [[*header, pick("verdict", "correct")]] + [
        [video, spell(start), spell(length + start * has_end), action, words[verdict]]
        for video, start, length, action, verdict in marks
    ]
    order = data.draw(st.permutations(range(5)))
    rows = [["Study 3"], []] * pick(0, 1) + [[row[at] for at in order] for row in rows]
    if separator := pick(",", ";", "\t", "|", None):
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=pick(0, 1)).writerows(rows)
        encoding = pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
        path = study.save(text.getvalue().encode(encoding), pick("t.csv", "t.tsv", "t.txt"))
    else:
        path = study.workbook(marks=rows)
    expected = [
        (VIDEOS[video], pytest.approx(start / RATE), pytest.approx((start + length) / RATE), action, verdict)
        for video, start, length, action, verdict in marks
    ]
    assert study.read(path) == expected


def survives(study, content, suffix):
    path = study.save(content, f"apart/cage{suffix}")
    with suppress(InputError):
        assert study.read(path, fps=RATE)
    with suppress(InputError):
        prepared(path)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".json.gz"])
@given(
    st.sampled_from([b"", b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\xff\xfe", gzip.compress(b"")[:10]]), st.binary()
)
def test_any_bytes_give_marks_or_an_input_error(study, suffix, start, content):
    survives(study, start + content, suffix)


SOUND = [
    (CLEAN, ".csv"),
    ("time,what,state / 1,hug,on / 2,hug,off", ".csv"),
    (",hug,kick / 0,1,0 / 1,1,0 / 2,0,1", ".csv"),
    ("video,frame,label / cage,1,a / cage,2,a / cage,3,b", ".csv"),
    ("id,actions,length / cage,c1 1 2;c2 3 4,9", ".csv"),
    (test_boris.SCORED, ".csv"),
    (f"{test_boris.HEADER} / {test_boris.LEAD},s,STATE,15,120", ".csv"),
    (f"{test_elan.ROW} / {test_elan.ROW}", ".txt"),
    (f"{test_elan.TIMES},moves / 8.0,13.0,5.0,hug", ".txt"),
    (json.dumps(test_formats.VIA), ".json"),
    (json.dumps(test_label_studio.export("/data/upload/3/0a1b2c3d-cage.mp4")), ".json"),
]
PIECES = [
    "",
    ",",
    "\n",
    '"',
    "0",
    "-1",
    "9" * 400,
    "1e99",
    "1:02",
    "0:00:01:02",
    "NA",
    "#",
    "/",
    "start",
    "frame",
    "²",
]


@settings(max_examples=400)
@given(
    st.sampled_from(SOUND),
    st.lists(st.tuples(st.floats(0, 1), st.integers(0, 9), st.sampled_from(PIECES)), max_size=3),
)
def test_a_damaged_file_gives_marks_or_an_input_error(study, sound, edits):
    text, suffix = sound
    for share, length, piece in edits:
        at = int(share * len(text))
        text = text[:at] + piece + text[at + length :]
    survives(study, text, suffix)
