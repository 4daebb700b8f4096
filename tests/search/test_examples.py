from pathlib import Path

import pytest

from fscal import Clip, InputError, Localizer
from fscal.search.examples import gather_actions, parse_example
from tests.searches import Scripted, clock_video


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gathered(supports, counter_examples=()):
    for name in "a.mp4", "b.mp4", "set/groom/1.mp4", "set/groom/old/2.mp4", "set/rear/1.MP4":
        clock_video(name, 2)
    actions = gather_actions(supports, counter_examples, [], Localizer.from_method(Scripted()))
    return {
        action.name: [
            [str(each.clip) for each in group] for group in (action.supports, action.counter_examples)
        ]
        for action in actions
    }


@pytest.mark.parametrize("file", ["a.mp4", "me@home.mp4", "fps=25.mp4", "x@1-2", "[é 鼠] a=b@c.mp4"])
@pytest.mark.parametrize("name", ["", "rear up", "a=b"])
@pytest.mark.parametrize(
    ("times", "span"), [("", ()), ("@12.5-1:02", (12.5, 62)), ("@3-", (3,)), ("@-3", (0, 3))]
)
def test_any_file_name_takes_a_name_and_a_range(file, name, times, span):
    Path(file).touch()
    assert parse_example(f"{name}{'=' if name else ''}{file}{times}") == (name, Clip(file, *span))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gone.mp4@1-2", "no such file"),
        ("groom=", "no such file"),
        ("a.mp4@5", "VIDEO@START-END"),
        ("a.mp4@1-x", "'x' is not a time"),
        ("a.mp4@5-1", "end after its start"),
        (".@1-2", "only a video"),
    ],
)
def test_bad_examples(text, message):
    Path("a.mp4").touch()
    with pytest.raises(InputError, match=message):
        parse_example(text)


def test_subfolders_are_actions_unless_the_folder_is_named():
    groom, rear = ["set/groom/1.mp4@0-2", "set/groom/old/2.mp4@0-2"], ["set/rear/1.MP4@0-2"]
    assert gathered(["set"]) == {"groom": [groom, []], "rear": [rear, []]}
    assert gathered(["any=set"]) == {"any": [groom + rear, []]}


def test_counter_examples_count_against_their_action_or_against_all():
    assert gathered(["x=a.mp4", "y=b.mp4"], ["x=b.mp4@0-1", "a.mp4@1-2"]) == {
        "x": [["a.mp4@0-2"], ["b.mp4@0-1", "a.mp4@1-2"]],
        "y": [["b.mp4@0-2"], ["a.mp4@1-2"]],
    }


def test_the_latest_verdict_on_an_example_holds():
    Path("marks.csv").write_text("video,start,end,action,verdict\na.mp4,,,x,accept\nb.mp4,0,1,x,reject\n")
    assert gathered(["a.mp4", "b.mp4@0-1", "marks.csv"]) == {"x": [["a.mp4@0-2"], ["b.mp4@0-1"]]}


def test_a_name_means_one_action_in_any_case_and_from_any_source():
    Path("t.csv").write_text("video,start,end,action\nb.mp4,0,1,GROOM\n")
    assert gathered(["set", "Groom=a.mp4", "t.csv"], ["Rear=b.mp4@1-2"]) == {
        "groom": [["set/groom/1.mp4@0-2", "set/groom/old/2.mp4@0-2", "a.mp4@0-2", "b.mp4@0-1"], []],
        "rear": [["set/rear/1.MP4@0-2"], ["b.mp4@1-2"]],
    }


def test_a_boris_behavior_is_picked_in_any_case():
    header = "Observation id,Behavior,Behavior type,Start (s),Stop (s),Media file name"
    Path("events.csv").write_text(f"{header}\no,groom,STATE,0,1,a.mp4\no,rear,STATE,1,2,a.mp4\n")
    assert gathered(["Groom=events.csv"]) == {"groom": [["a.mp4@0-1"], []]}


def test_an_accepted_row_without_a_name_is_never_a_counter_example():
    Path("marks.csv").write_text("video,start,end,verdict\nb.mp4,0,1,accept\nb.mp4,1,2,reject\n")
    assert gathered(["a.mp4"], ["marks.csv"]) == {"action": [["a.mp4@0-2", "b.mp4@0-1"], ["b.mp4@1-2"]]}
    with pytest.raises(InputError, match="row 2: an example of which action"):
        gathered(["x=a.mp4", "y=a.mp4"], ["marks.csv"])


def test_refusals():
    Path("t.csv").write_text("video,start,end\na.mp4,0,1\na.mp4,50,60\n")
    for supports, counter_examples, message in [
        (["x=a.mp4", "y=a.mp4", "b.mp4"], [], "b.mp4: an example of which action"),
        (["a.mp4"], ["a.mp4"], "only counter-examples"),
        (["t.csv"], [], r"t.csv, row 3: a.mp4@50-60"),
    ]:
        with pytest.raises(InputError, match=message):
            gathered(supports, counter_examples)


def test_the_command_chooses_among_marks_and_the_report_does_not_repeat_the_choice(method, localize):
    Path("t.csv").write_text(
        "video,start,end,first,second,subject,modifier\n"
        "a.mp4,0,1,hug,near,Ann,soft\na.mp4,0.5,1,kick,far,Bob,soft\na.mp4,0,0.5,push,apart,Bob,hard\n"
    )
    choices = "--label-from", "second", "--subject", "bob", "--modifier", "soft"
    run = localize("--support", "t.csv", "--query", "a.mp4", "--out", "out", *choices)
    assert (run.status, "1 example: far (1)" in run.err) == (0, True), run.err
    assert not any(option in Path("out/report.html").read_text("utf-8") for option in choices[::2])
