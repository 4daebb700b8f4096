import json

import pytest

from fscal.annotations.marks import Mark
from fscal.datasets.annotated import AnnotatedVideo, read_annotations
from fscal.datasets.episodes import read_episodes, write_episodes
from fscal.datasets.flipping import FlippedClip
from fscal.datasets.records import Episode
from fscal.errors import InputError
from fscal.video.records import Clip

JUMP = {"label": "jump", "segment": [1, 2.5]}
SUPPORT = {"video": "b", "segment": [1, 2]}
EPISODE = {"label": "jump", "query": "a", "supports": [SUPPORT], "targets": [[3, 4]]}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "videos").mkdir()
    for name in ("a.mp4", "a.srt", "v_b.MKV", "twice.mp4", "twice.avi"):
        (tmp_path / "videos" / name).touch()
    return tmp_path


def database(*annotations, name="a", subset="training"):
    return json.dumps({"database": {name: {"subset": subset, "annotations": annotations}}})


def annotated(folder, text, encoding="utf-8"):
    (folder / "annotations.json").write_text(text, encoding)
    return read_annotations(folder)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (database(JUMP), "utf-8"),
        (database(JUMP), "utf-8-sig"),
        (database(JUMP), "utf-16"),
        (database(JUMP, name="a.mp4", subset=" Train"), "utf-8"),
        (database({"label": "jump ", "segment": ["1", "2.5"], "label_id": 3}), "utf-8"),
        (database(JUMP, JUMP, {"label": "JUMP", "segment": [7, 7]}), "utf-8"),
    ],
)
def test_annotations_read_the_same_however_they_were_saved(folder, text, encoding):
    path = str(folder / "videos" / "a.mp4")
    expected = AnnotatedVideo(path, "training", (Mark(path, "jump", 1, 2.5, source=path),))
    assert annotated(folder, text, encoding) == [expected]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("[]", "expected an object"),
        ("{}", "database: Field required"),
        ('{"database": {"a": {"annotations": []}, "a": {}}}', "'a' appears twice"),
        (database(), "no video has an annotation"),
        (database(JUMP, subset="spare"), "'spare' is not training"),
        (database(JUMP, name="gone"), "gone: no such file"),
        (database(JUMP, name="../annotations.json"), "no video file"),
        (database(JUMP, name="twice"), "could be .*twice.avi or .*twice.mp4"),
        (database({"segment": [1, 2]}), r"database\.a\.annotations\.0\.label"),
        (database(JUMP | {"segment": [3, 2]}), "ends before it starts"),
        (database(JUMP | {"segment": [1, float("nan")]}), "finite"),
        (database(JUMP | {"segment": ["N/A", 2]}), "valid number"),
        (database(JUMP | {"segment": [1]}), "segment"),
    ],
)
def test_malformed_annotations_are_named_in_one_line(folder, text, cause):
    with pytest.raises(InputError, match=cause) as raised:
        annotated(folder, text)
    assert str(folder) in str(raised.value) and "\n" not in str(raised.value)


def test_spellings_of_a_label_are_one_class(folder):
    spellings = ["Café visit", "cafe\u0301\xa0visit", "CAFÉ  VISIT"]
    entries = [{"label": label, "segment": [n, n + 1]} for n, label in enumerate(spellings)]
    (video,) = annotated(folder, database(*entries))
    assert [instance.action for instance in video.instances] == ["Café visit"] * 3


def test_labels_past_the_end_are_cut_or_listed(folder, caplog):
    (video,) = annotated(folder, database(JUMP, JUMP | {"segment": [5, 6]}))
    assert [(i.start_s, i.end_s) for i in video.within(2).instances] == [(1, 2)]
    assert "'jump' at 5-6 s: the video ends at 2 s" in caplog.text


def test_ids_can_stand_for_videos_that_are_not_there(tmp_path):
    (tmp_path / "annotations.json").write_text(
        json.dumps({"database": {"a": {"duration": 9, "annotations": [JUMP]}}})
    )
    (tmp_path / "e.json").write_text(json.dumps({"version": 1, "episodes": [EPISODE]}))
    assert [(v.path, v.duration_s) for v in read_annotations(tmp_path, ids_only=True)] == [("a", 9)]
    assert read_episodes(tmp_path / "e.json", ids_only=True)[0].supports == (Clip("b", 1, 2),)


def test_episodes_survive_writing(folder):
    support, query = Clip(folder / "videos" / "v_b.MKV", 1, 2), Clip(folder / "videos" / "a.mp4")
    episodes = [Episode((support,), query, ((3, 4),), "jump")]
    write_episodes(folder / "elsewhere" / "episodes.json", episodes)
    assert read_episodes(folder / "elsewhere" / "episodes.json", folder / "videos") == episodes


@pytest.mark.parametrize(
    ("version", "change", "cause"),
    [
        (2, {}, "version"),
        (1, {"supports": [SUPPORT, SUPPORT]}, "listed twice"),
        (1, {"supports": []}, "at least 1"),
        (1, {"targets": [[3, 3]]}, "end after its start"),
        (1, {"targets": []}, "nothing to score"),
        (1, {"clip": [3.5, 9]}, "outside the clip"),
    ],
)
def test_malformed_episodes_are_refused(folder, version, change, cause):
    (folder / "e.json").write_text(json.dumps({"version": version, "episodes": [EPISODE | change]}))
    with pytest.raises(InputError, match=cause):
        read_episodes(folder / "e.json")


def test_a_support_from_the_query_is_kept_with_a_warning(folder, caplog):
    (folder / "e.json").write_text(json.dumps({"version": 1, "episodes": [EPISODE]}))
    read_episodes(folder / "e.json")
    assert not caplog.text
    (folder / "e.json").write_text(
        json.dumps({"version": 1, "episodes": [EPISODE, EPISODE | {"query": "v_b"}]})
    )
    _, own = read_episodes(folder / "e.json")
    assert own.supports[0].path == own.query.path
    assert "in 1 of 2 episodes, such as episodes.1, a support comes from the query's own" in caplog.text


def test_official_episodes_count_frames_from_their_clip_and_keep_their_leaks(folder):
    query = {"video": "b", "clip": [3, 30], "target": [6, 12], "flipped": False}
    episode = {"label": "jump", "query": query, "supports": [["b", 9, 15, True]]}
    (folder / "e.json").write_text(json.dumps({"fps": 3, "support_fields": [], "episodes": [episode]}))
    path = folder / "videos" / "v_b.MKV"
    assert read_episodes(folder / "e.json") == [
        Episode((FlippedClip(path, 3, 5),), Clip(path, 1, 10), ((3, 5),), "jump")
    ]


def test_a_near_miss_of_the_data_folder_is_named(tmp_path):
    for revision in ("common_instance", "multi_instance"):
        (tmp_path / revision).mkdir()
        (tmp_path / revision / "annotations.json").touch()
    with pytest.raises(InputError, match=r"is it .*common_instance or .*multi_instance\?"):
        read_annotations(tmp_path)
    with pytest.raises(InputError, match="a file, where the folder"):
        read_annotations(tmp_path / "multi_instance" / "annotations.json")
