"""What release 0.1.0 (commit 6ebd2fa) stored must open in every later one. Never write these files anew.

They were made in the folder /tmp/study, from generated video, on a CPU with bfloat16:

    fscal train --data data --backbone motion ... --out run     # `interrupted` is it after iteration 3
    fscal prepare data --out prepared --validation-episodes 2 --shots 2
    fscal localize --support marks.csv --query long.mp4 --out results --preset fast --export counts \
        --min-score 0.1
    fscal localize --support data/videos/0.mp4@0.5-2.5 --query long.mp4 --checkpoint run --min-score 0 ...

The last one's table is run-segments.csv. The cache holds the features of both searches.

timm/ holds such a run, its search and their cache, with `--backbone mobilenetv4_conv_small --iterations 4`.
"""

import csv
import json
import os
import re
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from fscal.__main__ import main
from fscal.datasets.episodes import read_episodes
from fscal.features.backbones import Motion, TwoStream
from fscal.features.backbones.timm import Timm
from fscal.network.checkpoint import read_description

STORED = Path(__file__).parent / "0.1.0"
SEARCH = "localize --support marks.csv --query long.mp4 --preset fast --min-score 0.1 --device cpu"


@pytest.fixture(autouse=True)
def _study(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FSCAL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    for path in [*tmp_path.rglob("settings.toml"), *tmp_path.glob("prepared/*/*.json")]:
        path.write_text(path.read_text().replace("/tmp/study", tmp_path.as_posix()))
    for name, modified_ns in json.loads(Path("results-modified.json").read_text()).items():
        os.utime(Path("results", name), ns=(modified_ns, modified_ns))  # git keeps no file times


@pytest.fixture
def no_encoding(monkeypatch):
    for backbone in Motion, TwoStream:
        monkeypatch.setattr(backbone, "encode", lambda *_: pytest.fail("features were computed again"))


def assert_same_hits(path, stored):
    def hits(table):
        rows = csv.DictReader(Path(table).read_text().splitlines())
        return [float(row[column]) for row in rows for column in ("start_s", "end_s", "score")]

    assert hits(path) == pytest.approx(hits(STORED / stored), abs=0.003) != []


def test_the_cache_and_the_marks_give_the_same_hits(no_encoding):
    main([*SEARCH.split(), "--out", "new"])
    assert_same_hits("new/segments.csv", "results/segments.csv")


def test_the_results_folder_answers_without_a_search(capsys):
    main([*SEARCH.split(), "--out", "results", "--export", "counts"])
    assert "1 of 1 videos were already searched" in capsys.readouterr().err
    assert not Path("results/earlier-results").exists()
    assert Path("results/segments.csv").read_bytes() == (STORED / "results/segments.csv").read_bytes()


def test_another_search_keeps_the_stored_results(no_encoding):
    main([*SEARCH.split(), "--out", "results", "--pad", "1"])
    for name in "segments.json", "segments.csv", "counts.csv", "report.html":
        assert (
            Path("results/earlier-results/1", name).read_bytes() == (STORED / "results" / name).read_bytes()
        )


def test_the_checkpoint_gives_the_same_hits(no_encoding):
    search = "localize --support data/videos/0.mp4@0.5-2.5 --query long.mp4 --min-score 0 --device cpu"
    main([*search.split(), "--checkpoint", "run", "--out", "new"])
    assert_same_hits("new/segments.csv", "run-segments.csv")


def test_the_training_state_resumes(capsys):
    before = load_file("interrupted/state.safetensors")
    main(["train", "--out", "interrupted", "--resume", "--device", "cpu"])
    assert "resuming after iteration 3" in capsys.readouterr().err
    after = load_file("interrupted/state.safetensors")
    steps = [name for name in before if name.endswith(".step")]
    assert max(after[name] - before[name] for name in steps) == 5
    assert max(before[name] for name in steps) == 5  # with the two of the proposal stage


def test_the_prepared_episodes_are_read():
    episodes = read_episodes(Path("prepared/multi_instance/episodes_validation.json"))
    assert [(episode.label, len(episode.supports)) for episode in episodes] == [("left", 2)] * 2
    assert all(Path(episode.query.path).is_file() for episode in episodes)


@pytest.fixture
def timm_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FSCAL_CACHE", str(tmp_path / "timm/cache"))


def search_with_timm(out):
    search = "localize --support data/videos/0.mp4@0.5-2.5 --query long.mp4 --min-score 0 --device cpu"
    main([*search.split(), "--checkpoint", "timm/run", "--out", out])


def test_a_timm_checkpoint_and_its_cache_give_the_same_hits(timm_cache, monkeypatch, capsys):
    encode = Timm.encode
    # A blank frame is how the backbone learns its number of channels.
    monkeypatch.setattr(
        Timm, "encode", lambda b, x: pytest.fail("computed again") if x.any() else encode(b, x)
    )
    search_with_timm("new")
    assert_same_hits("new/segments.csv", "timm/segments.csv")
    assert "did not record a revision" in capsys.readouterr().err


def test_a_timm_training_state_resumes_twice(timm_cache, capsys):
    for done in 4, 6:
        resume = f"train --out timm/run --resume --backbone mobilenetv4_conv_small --iterations {done + 2}"
        main([*resume.split(), "--device", "cpu"])
        assert f"resuming after iteration {done}" in capsys.readouterr().err
    search_with_timm("new")
    main(["train", "--settings", "timm/run/settings.toml", "--out", "again", "--device", "cpu"])
    assert re.search("@[0-9a-f]{40} ", read_description(Path("again")).backbone_key)
