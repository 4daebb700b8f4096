"""Every column is used, named, or the cause of a refusal."""

import pytest

from fscal.errors import InputError
from tests.annotations.study import CLEAN, HUG, KICK, prepared


def test_one_line_says_what_was_understood(study, caplog):
    study.read(
        "Movie;Onset (ms);Offset (ms);Name;cage / cage.mp4;8000;13000;hug;A / cage.mp4;15000;18000;kick;A"
    )
    assert caplog.messages == [
        f"{study.folder}/table.csv: columns 'Movie' as video, 'Onset (ms)' as start, 'Offset (ms)' as end,"
        " 'Name' as action; not used: 'cage'; times in milliseconds; 2 examples: hug (1), kick (1)"
    ]


@pytest.mark.parametrize(
    "header",
    [
        *(
            f"video,start,end,{name}"
            for name in ["Name", "Behaviors", "tier", "type", "Description", "何", ""]
        ),
        "Datei,Startzeit,Endzeit,Verhalten",
        "Vidéo,Heure de début,Heure de fin,Comportement",
        "Archivo,Inicio (seg),Fin (seg),Conducta",
        "视频,开始时间,结束时间,行为",
        "Файл,Начало,Конец,Поведение",
        "videoName,startTime,endTime,behaviorName",
        "source,t_start,t_end,category",
        "anything,Bout start [s],Bout end [s],event type",
    ],
)
def test_other_headings(study, header):
    text = CLEAN.replace("video,start,end,action", header)
    assert study.read(text) == [HUG, KICK]
    assert prepared(study.save(text), videos=None)[1] == {"unreadable video": 1}


def test_several_columns_of_names_need_a_choice(study):
    text = "video,start,end,kind,place,observer / cage.mp4,8,13,hug,left,AB / cage.mp4,15,18,kick,left,CD"
    with pytest.raises(InputError, match=r"which of 'kind', 'place' holds the actions.*--label-from"):
        study.read(text)
    assert study.read(text, label_from="Kind") == study.read(text.replace("place", "note")) == [HUG, KICK]
    with pytest.raises(InputError, match="no column called sort"):
        study.read(text, label_from="sort")


@pytest.mark.parametrize("heading", ["Movie", "Stimulus", "id", "comment"])
@pytest.mark.parametrize("name", ["other.mp4", "other", r"D:\lab\OTHER.MP4"])
def test_a_column_of_files_is_never_passed_over(study, heading, name):
    text = f"{heading},start,end,action / {name},8,13,hug"
    if "." in name:
        with pytest.raises(InputError, match=r"row 2: .*no such file"):
            study.read(text)
    study.video("other.mp4")
    assert study.read(text) == [("other.mp4", 8, 13, "hug")]


def test_a_table_without_videos(study):
    study.video("other.mp4")
    text = "start,end,action / 8,13,hug"
    assert study.read(text) == study.read(text, "cage.csv") == [HUG]
    for title in "Video file,C:\\lab\\other.mp4", "Video: other.mp4", "# other.mp4":
        assert study.read(f"{title} / {text}") == [("other.mp4", 8, 13, "hug")]
    with pytest.raises(InputError, match=r"is it of .*other\.mp4 or of the query"):
        study.read(text, "other.csv")
    with pytest.raises(InputError, match="several observations"):
        study.read("observation,start,end,action / a,8,13,hug / b,8,13,hug")
    study.queries.append(study.video("third.mp4"))
    assert study.read(text, "other.csv") == [("other.mp4", 8, 13, "hug")]
    with pytest.raises(InputError, match="no video column"):
        study.read(text)


def test_a_column_of_folders(study):
    study.video("day2/cage.mp4")
    assert study.read("folder,file,start,end,action / day2,cage.mp4,8,13,hug")[0][0] == "day2/cage.mp4"


def judged(heading, yes, no):
    return f"video,start,end,action,{heading} / cage.mp4,8,13,hug,{yes} / cage.mp4,15,18,hug,{no}"


@pytest.mark.parametrize(
    "words",
    ["correct yes no", "Valid? TRUE FALSE", "keep 1 0", "richtig ja nein", "OK ✓ ✗", "QC accepted rejected"],
)
def test_verdicts_under_other_headings(study, words):
    assert study.read(judged(*words.split())) == [(*HUG, True), ("cage.mp4", 15, 18, "hug", False)]


@pytest.mark.parametrize("words", ["exclude no yes", "seen oui non", "flag 0 1", "blurry  x", "score 1 0"])
def test_any_other_yes_or_no_is_asked_about(study, words):
    heading, yes, no = words.split(" ")
    with pytest.raises(InputError, match=f"is '{heading}' the verdict"):
        study.read(judged(heading, yes, no))
    assert len(study.read(judged("note", yes, no))) == 2


@pytest.mark.parametrize("heading", ["Duration", "Dauer", "length (s)", "dur"])
def test_a_time_with_a_duration(study, heading):
    text = f"video,Time,{heading},action / cage.mp4,8,5,hug / cage.mp4,15,3,kick / cage.mp4,2,NA,peck"
    assert study.read(text) == [HUG, KICK, ("cage.mp4", 1, 3, "peck")]


def test_numbers_beside_a_lone_time_may_be_durations(study):
    with pytest.raises(InputError, match="numbers under 'how long'"):
        study.read("video,time,how long,action / cage.mp4,8,5,hug")
    assert study.read("video,time,trial,action / cage.mp4,8,5,hug") == [("cage.mp4", 7, 9, "hug")]


@pytest.mark.parametrize(
    ("heading", "start", "stop"),
    [
        ("Event_Type", "State start", "State stop"),
        ("status", "START", "STOP"),
        ("Event", "on", "off"),
        ("Phase", "Anfang", "Ende"),
        ("key", "pressed", "released"),
        ("state", "1", "0"),
        ("edge", "▶", "■"),
    ],
)
def test_starts_and_stops_pair_whatever_they_are_called(study, heading, start, stop):
    study.video("other.mp4")
    rows = [f"cage.mp4,8,hug,{start}", f"other.mp4,9,hug,{start}", f"cage.mp4,13,hug,{stop}"]
    rows += [f"cage.mp4,15,kick,{start}", f"cage.mp4,18,kick,{stop}", f"other.mp4,10,hug,{stop}"]
    for order in rows, rows[::-1]:
        found = study.read(" / ".join([f"video,Time,Behavior,{heading}", *order]))
        assert sorted(found) == [HUG, KICK, ("other.mp4", 9, 10, "hug")]


def test_a_start_or_stop_in_the_name_of_the_action(study):
    assert study.read("time,event / 8,hug start / 13,hug_stop / 15,Start kick / 18,End kick") == [HUG, KICK]


def test_bouts_that_touch_and_one_that_never_stops(study, caplog):
    text = "time,action,type / 1,hug,start / 8,hug,start / 8,hug,stop / 13,hug,stop / 15,kick,start"
    assert study.read(text) == [("cage.mp4", 1, 8, "hug"), HUG]
    assert "row 6: left out 'kick': its start and stop do not pair" in caplog.text


def test_two_words_that_do_not_take_turns_are_not_edges(study, caplog):
    assert len(study.read("time,action,paw / 2,tap,left / 5,tap,left / 8,tap,right / 11,tap,right")) == 4
    assert "not used: 'paw'" in caplog.text


def test_the_observers_event_log(study):
    header = (
        "Time_Absolute_hms,Time_Relative_hmsf,Time_Relative_f,Duration_sf,Observation,Behavior,Event_Type"
    )
    start, stop = (
        "10:00:08,00:00:08.000,0,5,cage,hug,State start",
        "10:00:13,00:00:13.000,0,0,cage,hug,State stop",
    )
    assert study.read(f"{header} / {start} / {stop}") == study.read(f"{header} / {start}") == [HUG]


def test_ethovisions_manual_scoring(study):
    def log(recording_s):
        return study.workbook(
            log=[
                ["Number of header lines:", 6],
                ["Start time", "24/07/2024 10:00:05"],
                ["Video file", r"C:\study\cage.mp4"],
                [],
                ["Trial time", "Recording time", "Subject", "Behavior", "Event"],
                ["s", "s"],
                [8, recording_s, "Subject 1", "hug", "state start"],
                [13, recording_s + 5, "Subject 1", "hug", "state stop"],
                [16, recording_s + 8, "Subject 1", "peck", "point event"],
            ]
        )

    study.queries = []
    assert study.read(log(8)) == [HUG, ("cage.mp4", 15, 17, "peck")]
    with pytest.raises(InputError, match="'Trial time' is 8 and 'Recording time' is 6"):
        study.read(log(6))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("cage.mp4,1,2", "no header row"),
        ("cage,8,13,hug", "no header row"),
        ("video,start,end", "no examples"),
        (CLEAN.replace(",8,", ",soon,"), "row 2: 'soon' is not a time"),
        (CLEAN.replace(",8,", ",,"), "row 2: the start is empty"),
        (CLEAN.replace(",13,", ",,"), "row 2: the end is empty"),
        (CLEAN.replace(",8,", ",14,"), "row 2: .*end after its start"),
        (CLEAN.replace("18", "28"), r"row 3: .*cage.mp4@15-28: .*outside the video"),
        (CLEAN.replace("18", '"1,070"'), "row 3: '1,070' could be"),
        (CLEAN.replace("hug", '"hug'), "row 2: a quotation mark"),
        (judged("verdict", "yes", "maybe"), "row 3: the verdict is 'maybe'"),
        (judged("correct", "yes", "maybe"), "row 3: the verdict is 'maybe'"),
        ("video,start,end / cage.mp4,12,5,17", "row 2: more cells than headings"),
        ("video,start,end,start / cage.mp4,1,5,2", "two columns are called 'start'"),
        ("video,start / cage.mp4,12", "no column called end"),
        ("video,time,offset / cage.mp4,1,2", "no column called start"),
        ("video,start (mm.ss),end (mm.ss) / cage.mp4,0.08,0.13", r"numbers under 'start \(mm.ss\)'"),
        ("video,when,duration,action / cage.mp4,8,5,hug", "numbers under 'when'"),
        ("video,range / cage.mp4,8-13", "numbers under 'range'"),
        ("a,b,start,end / cage.mp4,other.mp4,1,2", "which of 'a', 'b' holds the video"),
        ("frame,label / 1,hug / 2,hug / ,hug", "row 4: the time is empty"),
        ("time,action,type / ,hug,start / 3,hug,stop", "row 2: the time is empty"),
        ("time,action,type / 1,hug,start / 2,hug,pause / 3,hug,stop", "row 3: 'pause' is not start"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(study, text, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        study.read(text)


@pytest.mark.parametrize(
    "words",
    [
        "ignore//1",
        "unsure//1",
        "QC/pass/fail",
        "result/hit/miss",
        "delete//DELETE",
        "todo//DELETE",
        "skip//too dark",
        "status/confirmed/false alarm",
        "review/AB/declined",
    ],
)
def test_a_column_that_may_reject_a_row_is_asked_about(study, words):
    heading, yes, no = words.split("/")
    text = judged(heading, yes, no)
    for table in text, f"{text} / cage.mp4,1,3,hug,{no}", text.replace(",action", "").replace(",hug", ""):
        if "AB" not in table or "action" in table:
            with pytest.raises(InputError, match=f"is '{heading}' the verdict"):
                study.read(table)


@pytest.mark.parametrize(
    "words",
    [
        "QC/pass/pass",
        "ignore/0/0",
        "take/1/1",
        "take/1/2",
        "failed frames/3/0",
        "next/walk/skip",
        "comment//wrong",
        "why//the wrong paw is hidden",
    ],
)
def test_a_column_that_rejects_no_row_is_harmless(study, words):
    assert len(study.read(judged(*words.split("/")))) == 2


def test_a_column_beside_the_verdict_may_explain_it_but_not_contradict_it(study):
    assert len(study.read(judged("verdict,why", "accept,", "reject,duplicate"))) == 2
    for table in judged("verdict,ignore", "accept,", "accept,1"), judged("verdict,ignore", ",", ",1"):
        with pytest.raises(InputError, match="is 'ignore' the verdict"):
            study.read(table)


def labelled(headings, first, second):
    return f"video,start,end,{headings} / cage.mp4,8,13,{first} / cage.mp4,15,18,{second}"


@pytest.mark.parametrize(
    "headings", ["annotation_id,category", "event_id,name", "Event #,type", "class_id,name"]
)
def test_numbers_give_way_to_the_names_of_actions(study, headings):
    assert study.read(labelled(headings, "1,hug", "2,kick")) == [HUG, KICK]


@pytest.mark.parametrize("heading", ["class_id", "Class ID", "ClassName", "classes", "label_id", "event"])
def test_actions_may_be_numbered(study, heading):
    assert [entry[3] for entry in study.read(labelled(heading, 1, 2))] == ["1", "2"]


def test_the_numbers_of_rows_are_no_actions(study):
    assert [entry[3] for entry in study.read(labelled("annotation_id", "a1", "a2"))] == ["", ""]
    assert [entry[3] for entry in study.read(labelled("event_id,name", "1,hug", "2,hug"))] == ["hug"] * 2
    assert study.read(labelled("event_id", "hug", "kick")) == [HUG, KICK]
    assert study.read(labelled("event_id", 1, 2), label_from="event_id")[1][3] == "2"
    for heading in "event", "action_id":
        with pytest.raises(InputError, match=f"which of '{heading}', 'type' holds the actions"):
            study.read(labelled(f"{heading},type", "1,hug", "2,hug"))


@pytest.mark.parametrize(
    "names",
    ["{} on,{} off", "{}Start,{}End", "{}_ON,{}_OFF", "start{},stop{}", "{} Anfang,{} Ende", "{}开始,{}结束"],
)
def test_other_edges_in_the_name_of_the_action(study, names):
    start, stop = names.split(",")
    rows = [(8, start, "hug"), (13, stop, "hug"), (15, start, "kick"), (18, stop, "kick"), (20, "{}", "bend")]
    text = " / ".join(f"{time},{name.format(action)}" for time, name, action in rows)
    assert study.read(f"time,action / {text}") == [HUG, KICK, ("cage.mp4", 19, 21, "bend")]


def test_names_that_only_look_like_edges(study):
    names = ["zoom in", "zoom out", "hold on", "enter nest", "exit nest"]
    found = study.read(" / ".join(["time,action", *(f"{n + 2},{name}" for n, name in enumerate(names))]))
    assert [entry[3] for entry in found] == names


def pokes(heading, words):
    return " / ".join(
        [f"time,action,{heading}", *(f"{2 + 3 * n},poke,{w}" for n, w in enumerate(words.split()))]
    )


@pytest.mark.parametrize(
    "words", ["down up down", "up down up down down", "down up click", "go halt go halt go", "A B A B"]
)
def test_words_that_may_be_edges_are_asked_about(study, words):
    with pytest.raises(InputError, match="does 'key' tell starts from stops"):
        study.read(pokes("key", words))


@pytest.mark.parametrize(
    ("heading", "words"),
    [("side", "left right"), ("where", "L R"), ("side", "A B"), ("mouse", "Tom Jerry"), ("by", "M1 M2")],
)
def test_sides_and_animals_that_take_turns_are_no_edges(study, heading, words):
    assert study.read(pokes(heading, f"{words} {words}")) == [
        ("cage.mp4", n, n + 2, "poke") for n in (1, 4, 7, 10)
    ]


@pytest.mark.parametrize("words", ["mouse A B", "rat_id A B", "rat_id 1 2", "performer Ann Bob"])
def test_the_subject_that_was_asked_for_is_found_under_any_heading(study, words):
    heading, first, second = words.split()
    assert study.read(judged(heading, first, second), subjects=(first,)) == [HUG]
    assert study.read(judged(f"subject,{heading}", f",{first}", f",{second}"), subjects=(first,)) == [HUG]


def test_a_table_of_other_animals_is_not_kept_whole(study):
    with pytest.raises(InputError, match="no examples"):
        study.read(judged("mouse", "B", "C"), subjects=("A",))
    assert len(study.read(judged("note", "A", "B"), subjects=("A",))) == 2


def test_the_modifier_that_was_asked_for_is_found_under_any_heading(study):
    assert study.read(judged("paw", "left|front", "right"), modifiers=("Left",)) == [HUG]


@pytest.mark.parametrize("words", ["cage A B", "take 1 2", "giver,taker A,B B,A"])
def test_a_name_that_may_be_of_something_else_is_asked_about(study, words):
    heading, first, second = words.split()
    for choice in "subject", "modifier":
        with pytest.raises(InputError, match=f"does '.*' hold the {choice} that was asked for"):
            study.read(judged(heading, first, second), **{f"{choice}s": (first[0],)})


@pytest.mark.parametrize(
    "title", ["Video,{}", "Video: {}", "Movie:,{}", "# video: {}", "Recording,day 1 / Video,{}"]
)
def test_a_title_may_name_a_video_without_its_suffix(study, title):
    text = title.format("other") + " / start,end,action / 8,13,hug"
    with pytest.raises(InputError, match="other: no such file"):
        study.read(text)
    study.video("other.mp4")
    assert study.read(text) == [("other.mp4", 8, 13, "hug")]


def test_a_title_that_names_no_video(study):
    assert study.read("Recording: day 1 / File: marks.csv / start,end,action / 8,13,hug") == [HUG]


@pytest.mark.parametrize(
    "name", ["other_annotations", "other-marks v2", "2024 other", "otherMarks", "cage_2_marks"]
)
def test_a_table_that_is_named_after_another_video(study, name):
    text = "start,end,action / 8,13,hug"
    study.video("marks.png", is_still=True)
    assert study.read(text, f"{name}.csv") == [HUG]
    for video in "other.mp4", "cage_2.mp4":
        study.video(video)
    assert study.read(text, "cage_not_other.csv") == [HUG]
    for path in study.save(text, f"{name}.csv"), study.workbook(**{name: text}):
        with pytest.raises(InputError, match=r"is it of .*(other|cage_2)\.mp4 or of the query"):
            study.read(path)


def test_a_table_that_is_named_after_a_missing_video(study):
    text = "start,end,action / 8,13,hug"
    with pytest.raises(InputError, match=r"gone\.mp4: no such file"):
        study.read(study.workbook(**{"gone.mp4": text}))
    for path in study.save(text, "gone.mp4.csv"), study.workbook(cage=text, gone=text):
        with pytest.raises(InputError, match="add a column called video"):
            study.read(path)


def test_actions_may_sound_like_verdicts(study):
    assert [entry[3] for entry in study.read(labelled("Name", "pass", "hit"))] == ["pass", "hit"]
    with pytest.raises(InputError, match="is 'result' the verdict"):
        study.read(judged("result", "hit", "miss") + " / cage.mp4,1,3,hug,partial")
