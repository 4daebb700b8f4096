from pathlib import Path

import pytest

from fscal.errors import InputError
from fscal.results.exports.boris import write
from tests.annotations.study import prepared
from tests.searches import results_of

HEADER = "Observation id,Source,Time offset (s),Media duration (s),Behavior,Behavior type,Start (s),Stop (s)"
LEAD = "o,player #1:/lab/one.mp4;/lab/two.mp4|player #2:b.mp4,10,100.000;2000.000|5.000"
SCORED = (
    "Observation id,Description,Source,fed,end,Subject,Behavior,Modifier #1,Modifier #2,Behavior type,Time"
    + "".join(
        f" / o,,player #1:cage.mp4,yes,3,{event},{edge}"
        for event, edges in [
            ("Ann,hug,gentle,left", ["START,1", "STOP,3"]),
            ("Bob,hug,rough,None", ["START,2", "STOP,4"]),
            (",hug,None,None", ["START,5", "STOP,6"]),
        ]
        for edge in edges
    )
)


@pytest.fixture(autouse=True)
def _videos(study):
    study.video("one.mp4", 100)
    study.video("two.mp4", 2000)


def test_times_run_on_across_files_and_an_event_keeps_both_parts(study):
    events = ["s,STATE,15,20", "s,STATE,109,114", "s,STATE,105,110", "s,STATE,110,112", "S,POINT,150,150"]
    assert study.read(" / ".join([HEADER, *(f"{LEAD},{event}" for event in events)])) == [
        ("one.mp4", 5, 10, "s"),
        ("one.mp4", 95, 100, "s"),
        ("one.mp4", 99, 100, "s"),
        ("two.mp4", 0, 4, "s"),
        ("two.mp4", 0, 2, "s"),
        ("two.mp4", 39, 41, "s"),
    ]


def test_a_sliver_in_the_next_file_is_no_example(study, caplog):
    assert study.read(f"{HEADER} / {LEAD},s,STATE,105,110.01") == [("one.mp4", 95, 100, "s")]
    assert "less than a frame" in caplog.text


def test_starts_and_stops_pair_by_subject(study, caplog):
    events = ["1,a,START", "2,b,START", "3,a,STOP", "104,b,STOP", "106,a,START"]
    text = "Player #1,one.mp4 / Player #1,two.mp4 /  / Time,Subject,Status,Behavior / " + ",s / ".join(
        [*events, ""]
    )
    assert study.read(text) == [("one.mp4", 1, 3, "s"), ("one.mp4", 2, 100, "s"), ("two.mp4", 0, 4, "s")]
    assert "row 9: left out 's'" in caplog.text


def test_subjects_and_modifiers_are_kept_and_can_be_chosen(study, caplog):
    kept = [(entry.subject, entry.modifier) for entry in study.entries(SCORED)]
    assert kept == [("Ann", "gentle|left"), ("Bob", "rough"), ("No focal subject", "")]
    assert "pooled the subjects Ann, Bob, No focal subject (--subject chooses)" in caplog.text
    assert "pooled the modifiers gentle|left, rough, (none)" in caplog.text
    assert [row[1] for row in study.read(SCORED, subjects=("bob", "no focal subject"))] == [2, 5]
    assert [row[1] for row in study.read(SCORED, modifiers=("LEFT",))] == [1]
    with pytest.raises(InputError, match="no examples"):
        study.read(SCORED, subjects=("Cy",))
    assert "the subjects Ann, Bob" in caplog.messages[-1]


def test_prepare_chooses_too(study):
    (study.folder / "apart").mkdir()
    path = study.save(SCORED, "apart/events.csv")
    assert prepared(path, subjects=("Bob",)) == ([("cage", "hug", 2, 4)], {"not chosen": 2})


def test_a_file_without_subjects_is_kept_whole(study, caplog):
    assert len(study.read("start,end / 1,2", subjects=("Bob",))) == 1
    assert "no subjects to choose from" in caplog.text


def test_a_verdict_added_to_an_export(study):
    rows = [f"{LEAD},s,STATE,15,20,no", f"{LEAD},s,STATE,25,30,yes", f"p{LEAD},s,STATE,35,40,"]
    assert [row[4] for row in study.read(" / ".join([f"{HEADER},verdict", *rows]))] == [False, True]


def test_an_unknown_kind_of_event_does_not_make_an_export_a_plain_table(study):
    with pytest.raises(InputError, match="row 2: 'ÉTAT' is not"):
        study.read(f"{HEADER} / {LEAD},s,ÉTAT,15,20")


def test_an_old_export_that_omits_a_file_is_refused(study):
    text = "Media file,Total length,Behavior,Behavior type,Start (s),Stop (s) / two.mp4,2100,s,STATE,120,125"
    with pytest.raises(InputError, match="lasts 2100 s but the files it names last 2000 s"):
        study.read(text)


def test_a_project(study, caplog):
    events = [[101.5, "a", "s", "m", ""], [104, "a", "s", "m", ""], [7, "", "p", "", ""]]
    project = {
        "behaviors_conf": {
            "0": {"code": "s", "type": "State event"},
            "1": {"code": "p", "type": "Point event"},
        },
        "observations": {
            "filmed": {"file": {"1": ["one.mp4", "two.mp4"]}, "time offset": 1, "events": events},
            "lost": {"file": {"1": ["gone.mp4"]}, "events": events},
            "live": {"file": [], "events": events},
        },
    }
    assert study.read(project, "study.boris") == [("one.mp4", 5, 7, "p"), ("two.mp4", 0.5, 3, "s")]
    assert "gone.mp4: no such file" in caplog.text and "observation without a video" in caplog.text
    assert study.read(project, "study.boris", subjects=("a",), modifiers=("m",)) == [("two.mp4", 0.5, 3, "s")]
    with pytest.raises(InputError, match="not a BORIS project"):
        study.read("[]", "study.boris")


def test_fscals_own_sheet_reads_back_as_its_hits(study):
    other = study.videos[Path(study.video("other.mp4"))]
    write(
        results_of({(other, "hug"): [(8, 13, 0.9), (16, 17, 0.7)], (other, "kick"): [(15, 18, 0.8)]}),
        study.folder,
    )
    sheet = study.folder / "other.xlsx"
    assert study.read(sheet) == [
        ("other.mp4", *hit) for hit in [(8, 13, "hug"), (15, 18, "kick"), (16, 17, "hug")]
    ]
    with pytest.raises(InputError):
        study.read(study.folder / "other.txt")
    with pytest.raises(InputError, match="gone: no such file"):
        study.read(sheet.rename(study.folder / "gone.xlsx"))


def test_another_sheet_for_boris_does_not_tell_states_from_points(study):
    text = "time,subject,code,modifier,comment / 8,,hug,, / 13,,hug,,"
    with pytest.raises(InputError, match="Add a column called status"):
        study.read(text)
    assert len(study.read(text.replace("comment", "comment,status").replace("hug,,", "hug,,,point"))) == 2
