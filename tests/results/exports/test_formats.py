import csv
import json
import re

import pytest

from fscal.errors import InputError
from fscal.results import exports
from fscal.video import probe, read_frames
from tests.searches import LEVELS_PER_S, clock_video, info, results_of

LABEL = r"=1+1 {\b1}<i>a\Nb</i>"
RESULTS = results_of(
    {
        (info("day1/cage.mp4"), "groom"): [(15, 17, 0.9), (12.4, 15, 0.87), (30, 31, 0.1)],
        (info("day1/cage.mp4"), LABEL): [(14, 16, 0.6)],
        (info("day2/cage.mp4", 4000), "groom"): [(3601.5, 3602, 0.7)],
        (info("@é.mp4"), "groom"): [],
    },
    failures={"bad.mp4": "bad.mp4: not a video"},
)


@pytest.fixture
def written(tmp_path):
    def written(name, results=RESULTS):
        ((file, write),) = exports.writers([name]).items()
        write(results, tmp_path / file)
        return tmp_path / file

    return written


def rows_of(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def test_json_tells_nothing_found_from_not_searched(written):
    document = json.loads(written("json").read_text())
    assert document.keys() >= {"version", "results", "external_data"}
    assert document["results"]["day1/cage.mp4"] == [
        {"label": "groom", "score": 0.9, "segment": [15, 17]},
        {"label": "groom", "score": 0.87, "segment": [12.4, 15]},
        {"label": LABEL, "score": 0.6, "segment": [14, 16]},
    ]
    assert document["results"]["@é.mp4"] == []
    assert "bad.mp4" in document["fscal"]["not_searched"].keys() - document["results"].keys()


def test_csv(written):
    assert rows_of(written("csv"))[:3] == [
        ["video", "action", "start_s", "end_s", "duration_s", "score"],
        ["day1/cage.mp4", "groom", "12.400", "15.000", "2.600", "0.8700"],
        ["day1/cage.mp4", f"'{LABEL}", "14.000", "16.000", "2.000", "0.6000"],
    ]


def test_counts(written):
    path = written("counts")
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    rows = rows_of(path)
    assert rows[1] == ["day1/cage.mp4", "groom", "2", "4.600", "100.000", "", "100.000", ""]
    assert rows[4:] == [
        ["'@é.mp4", "groom", "0", "0.000", "100.000", "", "100.000", ""],
        ["bad.mp4", "", "", "", "", "bad.mp4: not a video", "0.000", ""],
    ]


def test_srt(written):
    folder = written("srt")
    assert sorted(path.name for path in folder.iterdir()) == ["day1_cage.srt", "day2_cage.srt"]
    assert (folder / "day2_cage.srt").read_text() == "1\n01:00:01,500 --> 01:00:02,000\ngroom 0.70\n\n"
    text = (folder / "day1_cage.srt").read_text("utf-8")
    assert f"\n{LABEL} 0.60\n" in text.replace("\u2060", "")
    assert not re.search(r"<[i/]|{\\|\\N", text)


def test_names_that_file_systems_confuse_stay_apart(written):
    paths = ["a.mp4", "A.mkv", "b:c.mp4", "b_c.mp4", "鼠" * 80 + ".mp4"]
    folder = written("srt", results_of({(info(path), "x"): [(0, 1, 1)] for path in paths}))
    assert len({path.name.casefold() for path in folder.iterdir()}) == len(paths)


def source_times_s(path, times_s):
    (frames,) = read_frames(probe(str(path)), times_s, (36, 64))
    return (frames[..., 0].float().mean((1, 2)) / LEVELS_PER_S).tolist()


def test_clips_and_the_reel_show_the_hits(written, tmp_path):
    video = probe(clock_video(tmp_path / "v.mp4"))
    results = results_of({(video, "../a"): [(7, 8, 0.9), (2, 4, 0.8)], (video, "b"): [(3, 5, 0.8)]})
    clips = sorted(written("clips", results).iterdir())
    assert [clip.name for clip in clips] == [
        "v_00h00m02.000s__a.mp4",
        "v_00h00m03.000s_b.mp4",
        "v_00h00m07.000s__a.mp4",
    ]
    assert [source_times_s(clip, [0])[0] for clip in clips] == pytest.approx([2, 3, 7], abs=0.25)
    reel = written("reel", results)
    assert probe(str(reel)).duration_s == pytest.approx(4)
    assert source_times_s(reel, [0, 2.5, 3.5]) == pytest.approx([2, 4.5, 7.5], abs=0.25)


def test_a_video_that_has_gone_does_not_cost_the_other_clips(written, tmp_path):
    video = probe(clock_video(tmp_path / "v.mp4"))
    with pytest.raises(InputError, match=r"gone\.mp4"):
        written("clips", results_of({(info("gone.mp4"), "a"): [(1, 2, 1)], (video, "a"): [(1, 2, 1)]}))
    assert len(list((tmp_path / "clips").iterdir())) == 1
