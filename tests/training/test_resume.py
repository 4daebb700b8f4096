"""Kills, full disks and divergence."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fscal.network.checkpoint import load_checkpoint
from fscal.training import loading
from fscal.training.runs import open_run
from tests.feature_sets import TINY, write_feature_set
from tests.training.runs import metadata, refusal, run, saved

KILLED_IN_THE_THIRD_SAVE = """
import os, pathlib, signal, sys
from fscal import train

write, saves = pathlib.Path.write_bytes, []

def write_half(path, content):
    saves.extend([path] * (b"fscal-training-state" in content))
    if len(saves) == 3:
        write(path, content[: len(content) // 2])
        os.kill(os.getpid(), signal.SIGKILL)
    return write(path, content)

pathlib.Path.write_bytes = write_half
train.main(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def whole(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run(*flags, "--out", folder, "--tensorboard")
    return folder


def assert_same_run(folder, whole):
    torch.testing.assert_close(saved(folder), saved(whole), rtol=0, atol=0)
    assert metadata(folder) == metadata(whole)
    assert (folder / "report.json").read_text() == (whole / "report.json").read_text()
    assert not list(folder.glob(".*"))


def curves(folder):
    events = EventAccumulator(str(folder / "curves")).Reload()
    return {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.Tags()["scalars"]}


def test_a_process_killed_in_a_save_resumes_to_the_same_weights_and_curves(flags, whole, tmp_path, capsys):
    command = [sys.executable, "-c", KILLED_IN_THE_THIRD_SAVE, *flags, "--out", tmp_path, "--tensorboard"]
    threads = {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    killed = subprocess.run(command, cwd=Path(__file__).parents[2], env=os.environ | threads)
    assert killed.returncode == -signal.SIGKILL and list(tmp_path.glob(".partial-*"))
    run("--out", tmp_path, "--resume", "--device", "cpu")
    assert "resuming after iteration 3" in capsys.readouterr().err
    assert_same_run(tmp_path, whole)
    assert curves(tmp_path) == curves(whole)


@pytest.mark.parametrize("precision", ["float32", "float16"])
def test_the_folder_can_be_resumed_as_it_is_during_any_write(flags, tmp_path, monkeypatch, precision):
    flags, folder, moments, rename = [*flags, "--precision", precision], tmp_path / "run", [], Path.replace

    def photograph(scratch, target):
        if target.parent == folder:
            moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))
        return rename(scratch, target)

    monkeypatch.setattr(Path, "replace", photograph)
    run(*flags, "--out", folder)
    assert len(moments) >= 8
    assert bool(json.loads(metadata(folder)["state"]["progress"])["scaler"]) == (precision == "float16")
    for moment in moments if precision == "float32" else moments[3:4]:
        run(*flags, "--out", moment, "--resume")
        assert_same_run(moment, folder)


def test_curves_hold_the_losses_the_rate_and_the_validation(whole):
    found = curves(whole)
    assert [step for step, _ in found["validation/ap"]] == [6, 10]
    assert max(ap for _, ap in found["validation/ap"]) == pytest.approx(
        load_checkpoint(whole)[1].validation_ap
    )
    assert [rate for _, rate in found["learning_rate"]] == pytest.approx([1e-3] * 3 + [1e-4] * 2)
    terms = [points[-1][1] for tag, points in found.items() if tag.endswith(("_class", "_offset"))]
    assert len(terms) == 4 and sum(terms) == pytest.approx(found["loss/total"][-1][1])


def test_prefetching_changes_nothing(flags, whole, tmp_path):
    run(*flags, "--out", tmp_path, "--prefetch", 3)
    assert_same_run(tmp_path, whole)


@contextmanager
def files_limited_to(size):
    """The system then fails writes part of the way through, as on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(("nth", "name"), [(1, "state"), (3, "model"), (4, "state")])
def test_a_full_disk_stops_the_run_and_loses_nothing(flags, whole, tmp_path, capsys, monkeypatch, nth, name):
    write, before = Path.write_bytes, []

    def files():
        return {path.name: path.read_bytes() for path in tmp_path.glob("*.*") if path.name != ".training"}

    def write_little(path, content):
        before.append(files())
        with files_limited_to(1000 if len(before) == nth else len(content)):
            return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_little)
        line = refusal(capsys, *flags, "--out", tmp_path)
    assert f"{name}.safetensors: cannot be saved" in line and "--resume" in line
    assert files() == before[-1]
    run("--out", tmp_path, "--resume", "--device", "cpu")
    assert_same_run(tmp_path, whole)


def test_a_bad_episode_is_named_and_the_last_saves_stay(flags, whole, tmp_path, capsys, monkeypatch):
    draw = loading.draw_lesson

    def spoil_the_fifth(corpus, config, iteration, place):
        lesson = draw(corpus, config, iteration, place)
        spoilt = (
            replace(lesson, supports=lesson.supports * torch.nan, video="bad.mp4") if iteration > 0 else None
        )
        return spoilt if iteration == 5 else lesson

    with monkeypatch.context() as patch:
        patch.setattr(loading, "draw_lesson", spoil_the_fifth)
        line = refusal(capsys, *flags, "--out", tmp_path)
    assert "bad.mp4: training diverged" in line and "iteration 5" in line
    assert load_checkpoint(tmp_path)[1].iteration == 4
    run("--out", tmp_path, "--resume", "--device", "cpu")
    assert_same_run(tmp_path, whole)


def test_weights_that_the_last_step_ruined_replace_nothing(whole, tmp_path, capsys):
    folder = shutil.copytree(whole, tmp_path / "run")
    longer = ("--out", folder, "--resume", "--iterations", 9, "--device", "cpu")
    assert "diverged" in refusal(capsys, *longer, "--learning-rate", 1e30)
    assert metadata(folder) == metadata(whole)
    run(*longer, "--learning-rate", 1e-4)
    assert json.loads(metadata(folder)["state"]["progress"])["iteration"] == 9


def test_what_cannot_be_resumed_is_refused_and_left_alone(data, whole, tmp_path, capsys):
    folder = shutil.copytree(whole, tmp_path / "run")
    resume = ("--out", folder, "--resume")
    assert "needs --out" in refusal(capsys, "--resume")
    assert "or add --resume" in refusal(capsys, "--out", folder)
    assert "already exists" in refusal(capsys, "--out", data, "--resume")
    assert "started with --channels 16" in refusal(capsys, *resume, "--channels", 32)
    with open_run(folder, "", resume=True):
        assert "another run is using it" in refusal(capsys, *resume)
    moved = shutil.copytree(data, tmp_path / "data")
    run(*resume, "--data", moved, "--device", "cpu")
    listing = moved / "annotations.json"
    listing.write_text(listing.read_text().replace("2.5", "2.4"))
    assert "annotations or the features have changed" in refusal(capsys, *resume)
    assert_same_run(folder, whole)
    (folder / "state.safetensors").write_bytes((whole / "state.safetensors").read_bytes()[:-9])
    assert "state.safetensors: damaged" in refusal(capsys, *resume)


@pytest.fixture
def on_features(tmp_path):
    """A finished run on the features in `tmp_path`."""
    run("--data", tmp_path, *write_feature_set(tmp_path), *TINY, "--iterations", 2, "--out", tmp_path / "run")
    return tmp_path / "run"


def test_other_features_of_the_same_shape_are_refused(on_features, tmp_path, capsys):
    for file in (tmp_path / "features").iterdir():
        np.save(file, np.load(file)[:, ::-1])
    assert "the features have changed" in refusal(capsys, "--out", on_features, "--resume", "--iterations", 3)


def test_only_an_accepted_resume_changes_the_settings(on_features, tmp_path, capsys):
    resume, settings = ("--out", on_features, "--resume", "--iterations", 3), on_features / "settings.toml"
    before = settings.read_text()
    for typo in ("--data", "--features"):
        assert "typo" in refusal(capsys, *resume, typo, tmp_path / "typo")
        assert settings.read_text() == before
    run(*resume)
    assert settings.read_text() == before.replace("\niterations = 2", "\niterations = 3") != before


def test_the_kept_weights_follow_their_features(on_features, tmp_path):
    before, moved = saved(on_features), (tmp_path / "features").rename(tmp_path / "moved")
    run("--out", on_features, "--resume", "--features", moved)
    assert load_checkpoint(on_features)[1].settings.network.features == str(moved)
    torch.testing.assert_close(saved(on_features), before, rtol=0, atol=0)


def test_a_run_can_be_shortened_to_where_it_stands_and_no_further(on_features, capsys):
    resume = "--out", on_features, "--resume"
    assert "has already done 2" in refusal(capsys, *resume, "--iterations", 1)
    kept = saved(on_features)
    (on_features / "model.safetensors").unlink()  # as before its first validation
    run(*resume, "--iterations", 2)
    torch.testing.assert_close(saved(on_features), kept, rtol=0, atol=0)
