import pytest

from fscal.errors import InputError
from tests.annotations.study import HUG, KICK


def found(study, name):
    return study.read(f"video,start,end / {name},8,13", "cage.csv")[0][0]


@pytest.mark.parametrize(
    "name",
    ["c3", "C3.MP4", "day1/c3.mp4", r"day1\c3", "videos/day1/c3", "D:/study/day1/c3.mp4", "/mnt/gone/c3.mp4"],
)
def test_a_video_is_found_by_the_end_of_its_path(study, caplog, name):
    study.queries.append(path := study.video("videos/day1/c3.mp4"))
    assert found(study, name) == "videos/day1/c3.mp4"
    assert f"taking {path} for {name}" in caplog.text


def test_a_bare_name_means_the_video_and_not_what_is_kept_beside_it(study):
    study.queries = []
    study.video("cage.jpg", 1, is_still=True)
    for name in "cage.srt", "cage.log", "cage/notes":
        (study.folder / name).parent.mkdir(exist_ok=True)
        (study.folder / name).touch()
    assert found(study, "cage") == "cage.mp4"
    (study.folder / "cage.mp4").unlink()
    study.video("cage.seq")
    assert found(study, "cage") == "cage.seq"


def test_frames_count_as_a_video(study):
    study.queries += [study.video("frames/cam1_*.png"), study.video("videos/raw.264")]
    for number in 1, 2:
        (study.folder / f"frames/cam1_{number}.png").touch()
    study.videos[study.folder / "frames"] = study.describe(study.queries[0])
    for name in "frames", "frames/", "frames/cam1_*.png":
        assert found(study, name) == name.rstrip("/")
    assert found(study, "cam1_*.png") == "frames/cam1_*.png" and found(study, "raw") == "videos/raw.264"


def test_composed_and_decomposed_accents_are_one_name(study):
    study.video("é a.mp4")
    assert found(study, "e\u0301 a.mp4") == found(study, "é\xa0a") == "é a.mp4"


def test_it_stops_where_two_fit(study):
    study.queries = [study.video(f"{day}/c3.mp4") for day in ("day1", "day2")]
    assert found(study, "D:/study/day2/c3.mp4") == "day2/c3.mp4"
    study.video("cage.avi")
    for name in "c3", "c3.mp4", "D:/c3.mp4", "cage":
        with pytest.raises(InputError, match=f"row 2: {name}: could be .* or "):
            found(study, name)


@pytest.mark.parametrize(
    "name", ["day2/cage.mp4", "cage.avi", "https://example.invalid/cage.mp4", "x" * 5000, "/"]
)
def test_a_near_miss_is_no_match(study, name):
    with pytest.raises(InputError, match=r"row 2: .*(no such file|not a video)"):
        found(study, name)


def test_two_videos_of_another_computer_that_meet_in_one_file(study, caplog):
    study.read("video,start,end / D:/day1/cage.mp4,1,2 / D:/day2/cage.mp4,1,2")
    assert "D:/day1/cage.mp4 and D:/day2/cage.mp4 are both taken to be" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "Name,start,end / hug,8,13 / kick,15,18",
        "mouse,start,end,action / M1,8,13,hug / M2,15,18,kick",
        "start,end,action / 8,13,hug / 15,18,kick",
    ],
)
def test_a_folder_without_frames_is_no_video(study, text):
    for name in "hug", "kick", "M1", "M2", "marks":
        (study.folder / name).mkdir()
    study.video("hug/1.mp4")
    assert study.read(text, "marks.csv") == [HUG, KICK]


def test_a_name_that_is_not_utf_8_is_found_as_fscal_wrote_it(study):
    study.video(name := "caf\udce9.mp4")
    assert found(study, name.encode(errors="backslashreplace").decode()) == name
