import gzip
import json

import numpy as np
import pytest

from fscal.errors import InputError
from fscal.video import write_video
from tests.annotations.study import prepared as read
from tests.samples import shared

EXPECTED = [("a", "jump", 1, 2.5), ("a", "sit down", 3, 4)]
ANNOTATIONS = [{"label": label, "segment": [start, end]} for _, label, start, end in EXPECTED]
TABLE = "video,start,end,action\na.mp4,1,2.5,jump\na.mp4,3,4,sit down\n"
FRAMES = ["SIL"] * 2 + ["jump"] * 3 + ["SIL"] + ["sit down"] * 2
BORIS = (
    "Media file,Behavior,Behavior type,Start (s),Stop (s)\na.mp4,jump,STATE,1,2.5\na.mp4,sit down,STATE,3,4\n"
)


def saved(folder, name, content):
    content = (content if isinstance(content, str) else json.dumps(content)).encode()
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
    return folder / name


def studio_answer(*ranges, **flags):
    values = [{"ranges": [{"start": s, "end": e}], "timelinelabels": [label]} for label, s, e in ranges]
    return {"result": [{"value": value} for value in values], **flags}


ANSWER = studio_answer(("jump", 3, 5), ("sit down", 7, 8))
UPLOAD = {"video": "/data/upload/3/0a1b2c3d-a.mp4", "rate": 2}
VIA = {
    "attribute": {"1": {"aname": "Action", "type": 3, "options": {"0": "jump", "1": "sit down"}}},
    "file": {"1": {"fname": "a.mp4"}},
    "view": {"1": {"fid_list": [1]}},
    "metadata": {
        "x": {"vid": "1", "z": [1, 2.5], "av": {"1": "0"}},
        "y": {"vid": "1", "z": [3, 4], "av": {"1": "1"}},
        "z": {"vid": "1", "z": [3], "av": {}},
    },
}


UNTIMED = {"behaviors_conf": {}, "observations": {"o": {"events": [[float("nan"), "", "p", ""]]}}}


def webhook(video_tag):
    return {"task": {"data": UPLOAD}, "annotation": ANSWER, "project": {"label_config": video_tag}}


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("x.json.gz", {"database": {"a": {"subset": "Test", "annotations": ANNOTATIONS}}}, {}),
        ("x.json", {"v_a": {"duration_second": 9, "annotations": ANNOTATIONS}}, {}),
        ("x.json", {"results": {"a.mp4": [each | {"score": 0.5} for each in ANNOTATIONS], "b.mp4": []}}, {}),
        ("x.csv", TABLE, {}),
        ("x.CSV", "Study\n\n" + TABLE.replace(",", ";").replace("2.5", "0:02,5"), {}),
        ("x.txt", TABLE.replace(",", "\t").replace("action", "Actions"), {}),
        ("x.csv", TABLE.replace("action", "What (coded)"), {"label_from": "what coded"}),
        ("x.csv", "video,in,length,label,verdict\na,1,1.5,jump,yes\na,3,1,sit down,y\na,0,1,jump,no", {}),
        ("x.csv", "id,actions,length\na,jump 1 2.50; sit down 3.00 4.5;,4\nb,,3\n", {}),
        ("x.csv", BORIS, {}),
        ("x.csv", "video;start;end;action;fps\na;1,000;2,500;jump;25,0\na;3,000;4,000;sit down;25,0", {}),
        ("a.txt", "\n".join(FRAMES), {"fps": 2}),
        ("a.txt", "\ufeff" + " \r\n".join([*FRAMES[:-1], "Sit down", "", ""]), {"fps": 2}),
        ("x.json", VIA, {}),
        ("x.json", [{"data": UPLOAD, "annotations": [studio_answer(("old", 1, 2)), ANSWER]}], {"fps": 2}),
        ("x.json", {"data": UPLOAD, "annotations": [ANSWER, studio_answer(was_cancelled=True)]}, {"fps": 2}),
        ("x.json", webhook('<View><Video frameRate="2"/></View>'), {}),
        ("x.json", webhook('<View><Video framerate="$rate"/></View>'), {}),
    ],
)
def test_every_format_gives_the_same_instances_and_examples(study, name, content, options):
    path = saved(study.folder, f"apart/{name}", content)
    assert read(path, **options)[0] == EXPECTED
    study.queries.append(study.video("a.mp4", 4, rate=2))
    examples = [row[:4] for row in study.read(path, **options) if row[4:] != (False,)]
    assert examples == [("a.mp4", start, end, label) for _, label, start, end in EXPECTED]


def test_whole_files_are_instances_where_their_length_is_known(tmp_path):
    saved(tmp_path, "1.csv", "video,duration\na,8\n")
    saved(tmp_path, "2.csv", "video,start,end,action\na.mp4,,,jump\nb.mp4,,,jump\n")
    found, left_out = read(tmp_path)
    assert (found, left_out["a whole video of unknown length"]) == ([("a", "jump", 0, 8)], 1)


def test_videos_nearby_count_only_if_one_is_annotated(tmp_path):
    (tmp_path / "holiday.mp4").touch()
    assert read(saved(tmp_path, "x.csv", TABLE))[0] == EXPECTED
    assert read(tmp_path / "x.csv", videos=tmp_path) == ([], {"missing video": 1})


def test_label_studio_counts_at_its_own_default_rate(tmp_path):
    found, _ = read(saved(tmp_path, "x.json", webhook("<View><Video/></View>")))
    assert found[0] == ("a", "jump", 2 / 24, 5 / 24)


def test_files_of_one_class_each(tmp_path):
    saved(tmp_path, "annotation_val/jump_val.txt", "a  1.0 2.5\n\na 9 10\n")
    saved(tmp_path, "annotation_val/sit down_val.txt", "a\t3,0\t4\r\n")
    saved(tmp_path, "annotation_val/Ambiguous_val.txt", "a 5 6")
    saved(tmp_path, "annotation_val/detclasslist.txt", "1 jump")
    saved(tmp_path, "video_info.csv", "video,duration\na,8")
    assert read(tmp_path) == (EXPECTED, {"marked Ambiguous": 1, "outside the video": 1})


def test_numbered_frame_labels_take_their_names_and_the_rate_of_their_video(tmp_path):
    saved(tmp_path, "mapping.txt", "0 SIL\n1 jump\n2 sit down\n")
    saved(tmp_path, "truth/a.txt", "\n".join("00111022"))
    saved(tmp_path, "truth/gone.txt", "1")
    write_video(tmp_path / "videos" / "a.mp4", np.zeros((8, 16, 16, 3), np.uint8), 2)
    found, left_out = read(tmp_path / "truth", videos=tmp_path / "videos")
    assert (found, left_out["missing video"]) == (EXPECTED, 1)
    with pytest.raises(InputError, match=r"line 1: 'Labels' is not in mapping\.txt"):
        read(saved(tmp_path, "truth/a.txt", "Labels\n1"), fps=2)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("x.pdf", "", "not an annotation file"),
        ("x.json", "{", "not valid JSON"),
        ("x.json", {"version": 1}, "database: Field required"),
        ("x.json", [{"data": UPLOAD, "annotations": [ANSWER]}], "task 1: .*give --fps"),
        ("x.json", [{"data": {"image": "a.png"}}], "names no video"),
        ("x.json", VIA | {"view": {}}, "has no file"),
        ("x.boris", UNTIMED, "event 1: expected a time"),
        ("x.eaf", "<a>", "not an ELAN document"),
        ("x.csv", "video,start,end\na,1,2\n", "no column called action"),
        ("x.csv", TABLE.replace("a.mp4,3", ",3"), "row 3: the video is empty"),
        ("x.csv", "id,actions\na,c1 2\n", "row 2: 'c1 2' is not a class, a start and an end"),
        ("x.csv", "video,start,end,action,split\na,1,2,b,spare\n", "row 2: 'spare' is not training"),
        ("x.csv", BORIS.replace("a.mp4,sit", "b.mp4,sit"), "without the length of a.mp4"),
        ("x_val.txt", "a 1 2\na 3\n", "line 2: expected a video"),
        ("x.txt", "jump\njump\n", "need the frame rate"),
    ],
)
def test_what_is_wrong_or_left_open_is_named(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(saved(tmp_path, name, content))


def test_an_empty_line_among_frames_is_ambiguous(tmp_path):
    with pytest.raises(InputError, match="line 2: empty"):
        read(saved(tmp_path, "a.txt", "jump\n\njump\n"), fps=2)


@pytest.mark.parametrize(
    ("names", "options", "instances", "reasons"),
    [
        (["formats/boris/events_tabular.csv"], {}, 4, {}),
        (["formats/elan/sample_2.8.eaf.gz"], {"label_from": "gestures"}, 1197, {}),
        (["formats/via/demo_video_project.json"], {}, 8, {"not a temporal segment": 5}),
        (["formats/label_studio"], {}, 2, {}),
        (["formats/charades"], {}, 1919, {"video without an action": 8}),
        (["formats/epic_kitchens"], {}, 240, {}),
        (["annotations/thumos14"], {}, 6335, {"outside the video": 30, "marked Ambiguous": 188}),
        (["annotations/thumos14/actionformer_thumos14.json.gz"], {}, 6335, {"outside the video": 30}),
        (["annotations/thumos14/opentad_thumos_14_anno.json.gz"], {}, 6328, {}),
        (["annotations/thumos14/gtad_thumos_gt.json"], {}, 6318, {}),
    ],
)
def test_files_that_others_wrote(names, options, instances, reasons):
    found, left_out = read(*map(shared, names), **options)
    assert (len(found), {reason: left_out[reason] for reason in reasons}) == (instances, reasons)


def test_both_layouts_of_activitynet_agree():
    official, left_out = read(shared("annotations/activitynet/activity_net.v1-3.rebuilt.json.gz"))
    assert (len(official), left_out["repeats another"], left_out["no length"]) == (23064 - 49 - 12, 49, 12)
    bsn, _ = read(shared("annotations/activitynet/bsn_anet_anno_action.json.gz"))
    assert {row[:2] for row in bsn} < {row[:2] for row in official}
