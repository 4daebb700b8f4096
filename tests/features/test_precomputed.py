import json

import h5py
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fscal import Clip, InputError, evaluate, prepare, train
from fscal.features.precomputed import PrecomputedFeatures
from fscal.network.checkpoint import read_description
from fscal.network.models import MODELS
from fscal.video import write_video
from tests.feature_sets import TINY, write_feature_set

ROWS = np.arange(40, dtype=np.float32).reshape(20, 2)


def features(path, fps=16, stride=8, window=16):
    return PrecomputedFeatures(path, fps, stride, window, torch.device("cpu"))


@pytest.fixture(scope="module")
def ramp(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ramp")
    np.save(folder / "a.npy", np.arange(200)[:, None])
    return folder


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    options = write_feature_set(folder)
    counts = ["--validation-episodes", "6", "--testing-episodes", "24"]
    prepare.main([str(folder / "annotations.json"), "--out", str(folder / "prepared"), *counts])
    return folder / "prepared", options


def test_every_layout_gives_the_same_rows(tmp_path):
    for name in ("npy", "npz"):
        (tmp_path / name / "nested").mkdir(parents=True)
    np.save(tmp_path / "npy" / "nested" / "v_a.b.npy", ROWS.astype(np.float16))
    np.savez_compressed(tmp_path / "npz" / "a.b.npz", feats=ROWS.astype(">f8"))
    np.savez(tmp_path / "all.npz", **{"a.b": ROWS, "c": ROWS + 1})
    with h5py.File(tmp_path / "flat.h5", "w") as flat, h5py.File(tmp_path / "grouped.hdf5", "w") as grouped:
        flat["a.b"] = grouped["v_a.b/c3d_features"] = ROWS
    for path in tmp_path.iterdir():
        for video in ("a.b", "videos/a.b.mp4"):
            assert features(path).features(Clip(video, 0.25, 10.25)).values.tolist() == ROWS.tolist()


@given(
    st.sampled_from([3, 29.97]), st.integers(1, 16), st.integers(1, 64), st.floats(0, 1), st.floats(0.01, 1)
)
def test_a_step_is_centred_on_its_rows_frames(ramp, fps, stride, window, start, share):
    source = features(ramp, fps, stride, window)
    duration_s = source.describe("a").duration_s
    clip = Clip("a", 0.5 * start * duration_s, 0.5 * (start + share) * duration_s)
    found = source.features(clip)
    line, rows = found.timeline, found.values[:, 0].double().numpy()
    centres_s, inner = line.origin_s + (np.arange(len(rows)) + 0.5) * line.step_s, (rows > 0) & (rows < 199)
    np.testing.assert_allclose(centres_s[inner], (rows[inner] * stride + window / 2) / fps)
    assert (
        line.origin_s <= clip.start_s + 1e-3 and line.origin_s + len(rows) * line.step_s >= clip.end_s - 1e-3
    )


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda d: None, "no features for the video 'b'"),
        (lambda d: np.save(d / "b.npy", ROWS.T), "20 channels, but 'a' has 2"),
        (lambda d: np.save(d / "b.npy", ROWS[0]), r"expected numbers \[time, channels\]"),
        (lambda d: np.save(d / "b.npy", ROWS[:0]), r"expected numbers \[time, channels\]"),
        (lambda d: np.save(d / "b.npy", ROWS * np.nan), "not finite"),
        (lambda d: np.save(d / "b.npy", np.array([[{}]])), "not a readable"),
        (lambda d: (d / "b.npy").touch(), "not a readable"),
        (lambda d: (d / "b.npz").write_bytes(b"PK\x03\x04"), "not a readable"),
        (lambda d: np.savez(d / "b.npz", rgb=ROWS, flow=ROWS), r"holds \['rgb', 'flow'\]"),
        (lambda d: (np.save(d / "b.npy", ROWS), np.savez(d / "b.npz", ROWS)), r"could be .*b\.npy or"),
    ],
)
def test_bad_features_are_named(write, cause, tmp_path):
    np.save(tmp_path / "a.npy", ROWS)
    write(tmp_path)
    with pytest.raises(InputError, match=cause):
        features(tmp_path).describe("b")


def test_two_videos_never_share_features(ramp):
    source = features(ramp)
    source.describe("monday/a.mp4")
    with pytest.raises(InputError, match=r"could be those of monday/a\.mp4 or of tuesday/a\.mp4"):
        source.describe("tuesday/a.mp4")


def test_a_video_of_the_same_name_and_another_length_is_refused(ramp, tmp_path):
    write_video(tmp_path / "a.mp4", [np.zeros((32, 32, 3), np.uint8)] * 6, 3)
    with pytest.raises(InputError, match=r"cover 100\.0 s, but it lasts 2\.0 s"):
        features(ramp).describe(str(tmp_path / "a.mp4"))


def train_and_score(data, revision, run, capsys, *options):
    train.main(["--data", str(data[0] / revision), "--out", str(run), *data[1], *TINY, *options])
    capsys.readouterr()
    evaluate.main(
        ["--episodes", f"{data[0]}/{revision}/episodes_testing.json", "--checkpoint", str(run), "--json"]
    )
    return json.loads(capsys.readouterr().out)


def test_the_network_learns_from_features_without_videos(data, tmp_path, capsys):
    report = train_and_score(
        data,
        "multi_instance",
        tmp_path,
        capsys,
        *["--iterations", "300", "--channels", "32", "--head-channels", "64", "--learning-rate", "3e-3"],
    )
    assert report["method"]["ap"] > max(0.5, 2 * report["wrong_supports"]["ap"])


@pytest.mark.parametrize("model", MODELS)
def test_each_model_trains_and_is_scored_by_name(data, model, tmp_path, capsys):
    options = "--model", model, "--iterations", "3", "--no-still-supports"
    assert train_and_score(data, "common_instance", tmp_path, capsys, *options)["episodes"] == 24
    assert read_description(tmp_path).settings.network.model == model


@pytest.mark.parametrize("revision", ["multi_instance", "common_instance"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--feature-fps 25", "at 25 frames a second, stride 8 and window 16, the features of"),
        ("--feature-stride 16", "cover 23.0 s, but it lasts 12.0 s"),
        ("--feature-window None", "--features needs"),
        ("--still-supports", "takes the place of the frames"),
        ("--model sst --proposal-iterations 1", "no proposal stage"),
    ],
)
def test_a_mismatch_stops_training(data, revision, options, cause, tmp_path, capsys):
    with pytest.raises(SystemExit):
        train.main(["--data", str(data[0] / revision), "--out", str(tmp_path), *data[1], *options.split()])
    assert cause in capsys.readouterr().err
