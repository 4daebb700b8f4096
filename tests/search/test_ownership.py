"""No saved answer or export comes from other content than the run began with, whatever goes wrong."""

import errno
import os
import shutil
from pathlib import Path

import pytest
import torch

from fscal import Localizer
from fscal.__main__ import main
from fscal.errors import FatalError
from fscal.results import exports
from fscal.search import batch
from fscal.search import default_method as default
from fscal.search.workers import ignore
from tests.searches import BASIC, clock_video, listed, segments

REAL = "--query", "videos", "--preset", "fast", "--min-score", "0"


def test_a_run_keeps_the_examples_that_it_began_with(tmp_path, monkeypatch, localize):
    monkeypatch.chdir(tmp_path)
    for blue, name in enumerate(["a.mp4", "videos/v1.mp4", "videos/w2.mp4"]):
        clock_video(name, 4, blue=60 * blue)
    localize("--support", "a.mp4@1-2", *REAL, "--out", "undisturbed")
    search = Localizer.search

    def search_then_replace(*arguments):
        results = search(*arguments)
        clock_video("a.mp4", 4, blue=255)
        return results

    monkeypatch.setattr(Localizer, "search", search_then_replace)
    assert localize("--support", "a.mp4@1-2", *REAL, "--out", "out", "--thumbnails", "1").status == 0
    assert Path("out/segments.json").read_text() == Path("undisturbed/segments.json").read_text()
    assert "already searched" not in localize("--support", "a.mp4@1-2", *REAL, "--out", "out").err
    assert Path("out/segments.json").read_text() != Path("undisturbed/segments.json").read_text()


def test_an_example_that_changes_while_it_is_read_stops_the_run(method, localize, monkeypatch):
    prepare = method.prepare
    monkeypatch.setattr(method, "prepare", lambda *given: clock_video("a.mp4", blue=255) and prepare(*given))
    run = localize(*BASIC)
    assert (run.status, run.err) == (1, "error: a.mp4: the file changed while it was being read\n")


def test_a_worker_with_other_examples_under_the_same_name_stops(method):
    with pytest.raises(FatalError, match=r"the examples that the run began with \(a.mp4: changed"):
        batch._Search([], {"a.mp4": "another digest"})(Localizer.from_method(method), None, ignore)


@pytest.mark.parametrize("name", ["clips", "reel"])
def test_nothing_is_cut_from_a_query_that_was_replaced(method, localize, monkeypatch, name):
    write = exports.writers(["csv"])["segments.csv"]
    monkeypatch.setattr(
        "fscal.results.exports.csv.write",
        lambda *given: write(*given) or clock_video("videos/v2.mp4", blue=255),
    )
    run = localize(*BASIC, "--export", name)
    assert run.status == 1
    assert "videos/v2.mp4: changed during the search" in run.err
    if name == "clips":
        assert [clip[:4] for clip in listed("out/clips")] == ["v10_", "v10_"]
    else:
        assert method.describe("out/reel.mp4").duration_s == 3.5


def test_another_decoder_is_another_search(method, localize, monkeypatch):
    for decoder in "pyav", "dali", "pyav":
        monkeypatch.setenv("FSCAL_DECODER", decoder)
        localize(*BASIC)
    assert len(method.calls) == 4


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError(
            "CUDA error: an illegal memory access was encountered\nCUDA kernel errors might be late"
        ),
        RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"),
        torch.AcceleratorError("unspecified launch failure"),
    ],
)
def test_a_failed_device_stops_the_batch_and_blames_no_video(method, localize, error):
    clock_video("videos/v11.mp4", blue=255)
    method.trouble["v10.mp4"] = error
    run = localize(*BASIC)
    assert (run.status, run.err.splitlines()[-1]) == (
        1,
        f"error: device cpu failed: {str(error).splitlines()[0]}",
    )
    assert "v1" not in run.err
    method.trouble.clear()
    assert "1 of 3 videos were already searched" in localize(*BASIC).err


def full_disk(monkeypatch, after=0):
    calls, fsync = [], os.fsync

    def fail(descriptor):
        calls.append(descriptor)
        if len(calls) > after:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", fail)


@pytest.mark.parametrize("after", [0, 3])
def test_filling_a_full_cache_stops_and_names_the_folder(tmp_path, monkeypatch, capsys, after):
    videos = [clock_video(tmp_path / f"{name}.mp4", 1, blue) for blue, name in enumerate("abcd")]
    monkeypatch.setenv("FSCAL_CACHE", str(tmp_path / "cache"))
    full_disk(monkeypatch, after)
    with pytest.raises(SystemExit, match="1"):
        main(["cache", "fill", *videos, "--preset", "fast"])
    out, err = capsys.readouterr()
    assert err.endswith(f"error: {tmp_path / 'cache'}: cannot write to the cache (No space left on device)\n")
    assert "Videos" not in out


def test_a_disk_that_fills_during_a_search_is_named(method, localize, monkeypatch):
    search = method.search
    monkeypatch.setattr(method, "search", lambda *given: full_disk(monkeypatch) or search(*given))
    run = localize(*BASIC)
    assert run.status == 1
    assert run.err.splitlines()[-1].startswith("error: out/.fscal/")
    assert run.err.endswith(".json: No space left on device\n")


def test_the_next_run_clears_what_a_kill_left(method, localize):
    localize(*BASIC, "--export", "clips")
    for folder in "out", "out/clips", "out/.fscal", "out/.fscal/finished":
        Path(folder, f".partial-{'0' * 32}.mp4").write_text("half")
    Path("out/.partial-notes").write_text("mine")
    localize(*BASIC, "--export", "clips")
    assert list(Path("out").rglob(".partial-*")) == [Path("out/.partial-notes")]
    assert "earlier-results" not in listed()


def test_a_cut_off_manifest_is_named(method, localize):
    localize(*BASIC)
    manifest = Path("out/.fscal/manifest.json")
    manifest.write_text(manifest.read_text()[:20])
    assert localize(*BASIC).err.startswith("error: out/.fscal/manifest.json: damaged")
    Path("old").mkdir()
    for name in listed():
        shutil.move(f"out/{name}", "old")
    assert "2 of 2 videos were already searched" in localize(*BASIC).err
    assert len(segments()) == 2


def test_each_action_is_read_once_however_many_there_are(tmp_path, monkeypatch, localize):
    monkeypatch.chdir(tmp_path)
    for blue, name in enumerate(["a.mp4", "videos/v.mp4", "videos/w.mp4"]):
        clock_video(name, 4, blue=60 * blue)
    read, question = [], default.Question
    monkeypatch.setattr(default, "Question", lambda *given: read.append(1) or question(*given))
    monkeypatch.setattr(default, "_REMEMBERED_QUESTIONS", 2)
    assert (
        localize("--support", *(f"{at}=a.mp4@{at / 2}-4" for at in range(5)), *REAL, "--out", "out").status
        == 0
    )
    assert len(read) == 5


@pytest.mark.parametrize("command", [["localize", *BASIC], ["cache", "fill", "videos"]])
def test_a_second_crop_is_refused(capsys, command):
    with pytest.raises(SystemExit, match="2"):
        main([*command, *["--crop", "0", "0", "8", "8", "--crop", "8", "0", "8", "8"]])
    assert "only one is allowed" in capsys.readouterr().err
