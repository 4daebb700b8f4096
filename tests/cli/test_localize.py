import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

import fscal
from fscal.video import write_video
from tests.searches import BASIC, clock_video, listed, segments


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "fscal", "localize", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, cwd=Path(__file__).parents[2])
    assert "--support" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tyro" in imported
    assert not imported & {"torch", "av", "numpy"}


def test_the_basic_command(method, localize):
    Image.new("RGB", (32, 32)).save("photo.jpg")
    odd = clock_video("./[bold] é=1@2 鼠.mp4", blue=200)
    method.odd_supports = (1,)
    run = localize(
        *("--support", "a.mp4", f"{odd}@2.5-0:07", "--support", "photo.jpg"),
        *("--query", odd, "videos/", "videos/v2.mp4", "--out", "out"),
    )
    assert run.status == 0
    assert method.calls[0][0] == [
        fscal.Clip("a.mp4", 0, 10),
        fscal.Clip(odd, 2.5, 7),
        fscal.Clip("photo.jpg", 0, 1),
    ]
    assert list(segments().items()) == [
        (v, [[6, 8], [1, 2.5]]) for v in (odd, "videos/v2.mp4", "videos/v10.mp4")
    ]
    assert listed() == ["report.html", "segments.csv", "segments.json"]
    assert all(
        text in run.out for text in ["[bold]", "0:00:06.0", "6 hits lasting 0:00:10.5, in 3 of 3 videos"]
    )
    assert f"{odd}@2.5-7 does not look like" in run.err


def test_threshold_merging_length_and_padding(method, localize):
    localize(*BASIC, "--min-score", "0", "--merge-gap", "0.5", "--min-length", "2.5", "--pad", "2", "0.25")
    assert segments()["videos/v2.mp4"] == [[0, 4.25]]


def test_nothing_found_is_an_answer(method, localize):
    run = localize(*BASIC, "--min-score", "0.95", "--export", "srt", "clips", "reel")
    assert (run.status, segments()) == (0, {"videos/v2.mp4": [], "videos/v10.mp4": []})
    assert "nothing found in 2 videos at scores of 0.95 or more (the best candidate scores 0.9)" in run.out


def test_several_actions(method, localize):
    localize("--support", "x=a.mp4@0-1", "y=a.mp4@1-2", "--query", "videos/v2.mp4", "--out", "out")
    assert [call[0] for call in method.calls] == [[fscal.Clip("a.mp4", 0, 1)], [fscal.Clip("a.mp4", 1, 2)]]
    hits = json.loads(Path("out/segments.json").read_text())["results"]["videos/v2.mp4"]
    assert [hit["label"] for hit in hits] == ["x", "y", "x", "y"]


def test_bad_files_are_named_and_the_others_written(method, localize):
    Path("videos/empty.mp4").touch()
    Path("videos/._v2.mp4").write_text("what macOS leaves beside a file")
    Path("none").mkdir()
    method.trouble["v2.mp4"] = RuntimeError("decoder fault")
    run = localize(*BASIC, "--query", "gone.mp4", "none")
    assert (run.status, list(segments())) == (1, ["videos/v10.mp4"])
    assert (
        run.err.splitlines()[-1] == "error: could not search none, videos/empty.mp4, gone.mp4, videos/v2.mp4"
    )
    assert "decoder fault" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--support gone.mp4 --query videos --out out", "gone.mp4"),
        ("--support a.mp4@50-60 --query videos --out out", "a.mp4"),
        ("--support a.mp4 --query gone.mp4 --out out", "gone.mp4"),
        ("--support a.mp4 --out out", "--query"),
        ("--support a.mp4 --query videos --out a.mp4", "must be a folder"),
        ("--support a.mp4 --query videos --out a.mp4/out", "a.mp4/out: cannot write the results there"),
        ("--support a.mp4 --query videos/v2.mp4@1-5 --out out", "only examples can have a range"),
        ("--support a.mp4 --query videos --out out --thumbnails -1", "--thumbnails"),
        ("--support a.mp4 --query videos --out out --min-score 50", "--min-score"),
        ("--support a.mp4 --query videos --out out --pad 1 2 3", "--pad"),
        ("--support a.mp4 --query videos --out out --crop 0 0 0 9", "--crop"),
        ("--support out/segments.csv --query videos --out out", "would replace it"),
    ],
)
def test_bad_input_gives_one_line_and_leaves_the_results_alone(method, localize, arguments, named):
    localize(*BASIC)
    run = localize(*arguments.split())
    errors = [line for line in run.err.splitlines() if line.startswith("error: ")]
    assert (run.status, len(errors)) == (1, 1)
    assert named in errors[0]
    assert ("out still holds the results of an earlier search" in run.err) == ("--out out" in arguments)
    assert listed() == ["report.html", "segments.csv", "segments.json"]


def test_an_example_that_fails_to_decode_is_not_blamed_on_the_queries(method, localize):
    method.trouble["a.mp4"] = fscal.InputError("a.mp4: damaged")
    run = localize(*BASIC)
    assert (run.status, run.err, Path("out").exists()) == (1, "error: a.mp4: damaged\n", False)


def test_a_video_that_grows_while_it_waits_is_not_answered_by_its_old_length(method, localize, monkeypatch):
    search = method.search

    def search_while_recording(*arguments):
        clock_video("videos/v10.mp4", 11)
        return search(*arguments)

    monkeypatch.setattr(method, "search", search_while_recording)
    run = localize(*BASIC)
    assert (run.status, list(segments())) == (1, ["videos/v2.mp4"])
    assert "v10.mp4: changed during the search" in run.err


def test_an_interrupted_run_goes_on(method, localize):
    localize(*BASIC, "--not", "a.mp4@0-1")
    method.calls, method.trouble["v10.mp4"] = [], KeyboardInterrupt()
    assert localize(*BASIC).status == 130
    assert listed() == ["earlier-results"]
    method.trouble.clear()
    assert localize(*BASIC).status == 0
    assert [call[2] for call in method.calls] == ["videos/v2.mp4", "videos/v10.mp4"]
    assert len(segments()) == 2


@pytest.mark.parametrize("change", ["model", "range", "example", "counter-example", "video", "stored format"])
def test_old_hits_never_answer_a_new_question(method, localize, change):
    localize(*BASIC)
    method.found, extra = [(4.0, 5.0, 0.8)], []
    match change:
        case "model":
            method.key = "another"
        case "range":
            extra = ["--support", "a.mp4@1-2"]
        case "example":
            clock_video("a.mp4", blue=255)
        case "counter-example":
            extra = ["--not", "a.mp4@1-2"]
        case "video":
            clock_video("videos/v2.mp4", blue=255)
        case "stored format":
            for path in Path("out/.fscal/finished").iterdir():
                path.write_text(path.read_text().replace('"format":2', '"format":0'))
    localize(*BASIC, *extra)
    assert segments()["videos/v2.mp4"] == [[4, 5]]


def test_earlier_results_are_moved_aside_whole(method, localize):
    localize(*BASIC, "--export", "srt")
    localize(*BASIC, "--export", "counts")
    assert listed() == ["counts.csv", "report.html", "segments.csv", "segments.json", "srt"]
    Path("out/notes.txt").write_text("mine")
    run = localize(*BASIC, "--min-score", "0.8")
    assert len(method.calls) == 2
    assert "moved the earlier results to out/earlier-results/1" in run.err
    assert listed() == ["earlier-results", "notes.txt", "report.html", "segments.csv", "segments.json"]
    assert listed("out/earlier-results/1/srt") == ["v10.srt", "v2.srt"]
    assert [len(segments(folder)["videos/v2.mp4"]) for folder in ("out", "out/earlier-results/1")] == [1, 2]


def test_an_edited_result_survives_the_same_command(method, localize):
    localize(*BASIC)
    Path("out/segments.csv").write_text("my notes")
    localize(*BASIC)
    assert Path("out/earlier-results/1/segments.csv").read_text() == "my notes"


def test_files_that_are_not_fscals_are_not_touched(method, localize):
    clock_video("out/clips/mine.mp4")
    run = localize(*BASIC, "--export", "clips")
    assert (run.status, method.calls, listed(), listed("out/clips")) == (1, [], ["clips"], ["mine.mp4"])


def test_one_search_at_a_time_writes_to_a_folder(method, localize):
    localize(*BASIC)
    with FileLock("out/.fscal/lock"):
        assert "another search is writing" in localize(*BASIC, "--min-score", "0").err


@pytest.mark.parametrize("out", ["videos", "videos/out"])
def test_exported_videos_are_not_searched(method, localize, out):
    for score in "0.8", "0.85", "0.86":
        localize(*BASIC, "--out", out, "--export", "clips", "reel", "--min-score", score)
    assert list(segments(out)) == ["videos/v2.mp4", "videos/v10.mp4"]


def test_a_rejected_hit_becomes_a_counter_example_and_does_not_return(method, localize):
    localize(*BASIC, "--support", "=x=a.mp4")
    header, *rows = Path("out/segments.csv").read_text().splitlines()
    Path("marks.csv").write_text(f"{header},verdict\n{rows[0]},accept\n{rows[1]},reject\n")
    localize(*BASIC, "--support", "marks.csv")
    assert method.calls[-1][:2] == (
        [fscal.Clip("a.mp4", 0, 10), fscal.Clip("videos/v2.mp4", 1, 2.5)],
        [fscal.Clip("videos/v2.mp4", 6, 8)],
    )
    assert segments() == {"videos/v2.mp4": [[1, 2.5]], "videos/v10.mp4": [[6, 8], [1, 2.5]]}
    assert json.loads(Path("out/segments.json").read_text())["results"]["videos/v2.mp4"][0]["label"] == "=x"


def test_the_real_method_finds_a_moving_square(tmp_path, monkeypatch, localize):
    monkeypatch.chdir(tmp_path)
    ground = np.random.default_rng(0).integers(0, 90, (12, 16, 3), np.uint8).repeat(8, 0).repeat(8, 1)

    def frames(seconds, start_s, end_s):
        for at in range(10 * seconds):
            frame = ground.copy()
            if start_s <= at / 10 < end_s:
                left = 4 * (at - 10 * start_s)
                frame[30:66, left : left + 36] = 255, 220, 0
            yield frame

    write_video("example.mp4", frames(4, 1, 3), 10)
    write_video("long.mp4", frames(12, 7, 9), 10)
    run = localize(
        "--support",
        "example.mp4@1-3",
        "--query",
        "long.mp4",
        "--out",
        "out",
        "--preset=fast",
        "--min-score=0",
    )
    assert run.status == 0, run.err
    assert segments()["long.mp4"][0] == pytest.approx([7, 9], abs=0.75)
