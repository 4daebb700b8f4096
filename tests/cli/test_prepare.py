import json
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import torch

from fscal import InputError, evaluate, prepare
from fscal.datasets.annotated import read_annotations
from fscal.datasets.episodes import read_episodes
from fscal.datasets.flipping import without_flips
from fscal.datasets.sampling import labels_of, split_classes
from fscal.files import atomic_folder
from fscal.training.corpus import open_corpus
from fscal.training.presets import PRESETS
from fscal.video import write_video
from tests.samples import shared

REVISIONS = ["common_instance", "multi_instance"]
FEW = ["--shots", "2", "--validation-episodes", "6", "--testing-episodes", "12"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Twelve videos of ten seconds, each with two of four classes; three videos share a source."""
    folder = tmp_path_factory.mktemp("study")
    write_video(folder / "videos" / "day" / "0.mp4", np.zeros((20, 16, 16, 3), np.uint8), 2)
    rows = ["video,start,end,action,source", "gone.mp4,1,2,a,x", "broken.mp4,1,2,a,x", "0,11,12,a,x"]
    for n in range(12):
        if n:
            shutil.copy(folder / "videos" / "day" / "0.mp4", folder / "videos" / "day" / f"{n}.mp4")
        rows += [f"C:\\lab\\{n}.mp4,1,3,{'abcd'[n % 4]},p{n // 3}", f"{n},6,10.4,{'bcda'[n % 4]},p{n // 3}"]
    (folder / "videos" / "broken.mp4").write_text("no video")
    (folder / "marks.csv").write_text("\n".join(rows))
    prepare.main([str(folder / "marks.csv"), "--out", str(folder / "out"), *FEW])
    return folder


@pytest.mark.parametrize("revision", REVISIONS)
def test_subsets_share_no_class_and_training_takes_them_as_they_are(study, revision):
    videos = read_annotations(study / "out" / revision)
    classes = {
        s: labels_of([v for v in videos if v.subset == s]) for s in ("training", "validation", "testing")
    }
    assert [len(labels) for labels in classes.values()] == [2, 1, 1]
    assert set.union(*classes.values()) == set("abcd")
    training, validation = split_classes(videos, "file")
    assert (set(training.labels), set(validation.labels)) == (classes["training"], classes["validation"])
    ignored = {i.action for v in videos if v.subset == "training" for i in v.instances if i.ignored}
    assert ignored == (classes["validation"] | classes["testing"] if revision == "multi_instance" else set())


@pytest.mark.parametrize("revision", REVISIONS)
def test_episodes_point_at_the_original_videos_and_do_not_leak(study, revision):
    episodes = read_episodes(study / "out" / revision / "episodes_testing.json")
    assert list(Counter(episode.query for episode in episodes).values()) == [2] * 6
    for episode in episodes:
        numbers = [int(clip.path.rpartition("/")[2][:-4]) for clip in (episode.query, *episode.supports)]
        assert len({number // 3 for number in numbers}) == 3
        assert episode.query.path.startswith(str(study / "videos"))
        ranges = {((1, 3),): (0, 6), ((6, 10),): (3, 10)}[episode.targets]
        assert (episode.query.start_s, episode.query.end_s) == (ranges if "common" in revision else (0, None))
    assert {path.suffix for path in (study / "out").rglob("*") if not path.is_dir()} == {".json"}


def test_each_exclusion_is_listed(study):
    listed = json.loads((study / "out" / "exclusions.json").read_text())["both"]
    reasons = Counter(row["reason"].split(";")[0] for row in listed)
    assert reasons == {
        "missing video": 1,
        "unreadable video": 1,
        "outside the video": 1,
        "the part outside the video": 12,
    }
    assert [row["video"] for row in listed if row["reason"] == "missing video"] == ["gone.mp4"]


def test_only_the_seed_changes_the_result(study, tmp_path):
    def episodes(out):
        return (out / "multi_instance" / "episodes_testing.json").read_text()

    for seed in "01":
        prepare.main([str(study / "marks.csv"), "--out", str(tmp_path / seed), "--seed", seed, *FEW])
    assert episodes(study / "out") == episodes(tmp_path / "0") != episodes(tmp_path / "1")


def test_the_whole_clip_guess_on_prepared_ranges(study, capsys):
    file = study / "out" / "common_instance" / "episodes_testing.json"
    evaluate.main(["--episodes", str(file), "--whole-clip", "--json"])
    assert json.loads(capsys.readouterr().out)["method"]["top1"] == 0.5  # 2 of 6 s miss, and 4 of 7 s hit


def classes_of(tmp_path, rows, *options):
    lines = [
        f"{subset}{n},1,2,{label},{subset}"
        for subset, labels in rows.items()
        for label in labels
        for n in range(3)
    ]
    (tmp_path / "x.csv").write_text("\n".join(["video,start,end,action,subset", *lines]))
    prepare.main([str(tmp_path / "x.csv"), "--out", str(tmp_path / "out"), *FEW, *options])
    classes = json.loads((tmp_path / "out" / "statistics.json").read_text())["classes"]
    return ["".join(c for c in classes if classes[c] == s) for s in ("training", "validation", "testing")]


def test_subsets_that_divide_the_classes_are_kept(tmp_path):
    assert classes_of(tmp_path, {"train": "ab", "val": "cd", "test": "def"}) == ["ab", "cd", "ef"]


def test_subsets_that_share_their_classes_are_pooled(tmp_path):
    split = classes_of(tmp_path, {"train": "abcdefghij", "val": "abcdefghi"})
    assert list(map(len, split)) == [8, 1, 1]


@pytest.mark.parametrize("seed", "012")
def test_both_kinds_of_dive_stay_in_training(tmp_path, seed):
    split = classes_of(
        tmp_path, {"train": ["Diving", "CliffDiving", *"abc"]}, "--rules", "thumos14", "--seed", seed
    )
    assert split[0].startswith("CliffDivingDiving") and all(split)


def test_given_classes_outrank_the_subsets(tmp_path):
    (tmp_path / "c.json").write_text('{"train": ["C"], "val": ["a"], "test": ["b"]}')
    assert classes_of(tmp_path, {"train": "ab", "val": "cd"}, "--classes", str(tmp_path / "c.json")) == list(
        "cab"
    )
    assert "its class is in no subset" in (tmp_path / "out" / "exclusions.json").read_text()


@pytest.mark.parametrize(
    ("source", "out", "options", "cause"),
    [
        ("marks.csv", "videos", [], "already exists"),
        ("none.csv", "new", [], "no such file"),
        ("out/multi_instance", "new", [], "already prepared"),
        ("marks.csv", "new", ["--shots", "0"], "must be positive"),
        ("marks.csv", "new", ["--background", *"abcd"], "no usable annotation; background"),
    ],
)
def test_bad_input_writes_nothing(study, capsys, source, out, options, cause):
    before = sorted(study.rglob("*"))
    with pytest.raises(SystemExit, match="1"):
        prepare.main([str(study / source), "--out", str(study / out), *options])
    assert cause in capsys.readouterr().err and sorted(study.rglob("*")) == before


def test_activitynet_yields_the_clips_of_the_official_episodes(tmp_path):
    source, classes = (
        shared("annotations/activitynet/activity_net.v1-3.rebuilt.json.gz"),
        shared("splits/activitynet13_classes.json"),
    )
    prepare.main([str(source), "--classes", str(classes), "--out", str(tmp_path / "out")])
    folder = tmp_path / "out" / "common_instance"
    episodes = read_episodes(folder / "episodes_testing.json", ids_only=True)
    assert Counter(e.label for e in episodes) == dict.fromkeys(json.loads(classes.read_text())["test"], 50)
    ours = json.loads((folder / "annotations.json").read_text())["database"].values()
    ours = [(entry["video"], *entry["clip"]) for entry in ours if entry["subset"] == "testing"]
    official = read_episodes(shared("splits/activitynet13_official_test_episodes.json"), ids_only=True)
    queries = {episode.query for episode in without_flips(official)}
    same = [
        q
        for q in queries
        if any(v == q.path and max(abs(s - q.start_s), abs(e - q.end_s)) < 1 for v, s, e in ours)
    ]
    assert (len(same), len(queries)) == (533, 535)


def test_training_reads_only_the_range_of_a_common_instance_query(study):
    corpus = open_corpus(study / "out" / "common_instance", PRESETS["demo"].network, torch.device("cpu"))
    timelines = [
        corpus.query(query).timeline for group in corpus.training.queries.values() for query in group
    ]
    assert {(timeline.start_s, timeline.end_s) for timeline in timelines} == {(0, 6), (3, 10)}


def test_a_folder_appears_whole_and_clears_what_a_killed_run_left(tmp_path):
    script = (
        "import os, sys, pathlib, fscal.files as f\nwith f.atomic_folder(pathlib.Path(sys.argv[1])) as d:"
    )
    subprocess.run(
        [sys.executable, "-c", f"{script} (d / 'old').touch(); os._exit(0)", tmp_path / "out"], check=True
    )
    assert [path.name for path in tmp_path.iterdir()] == [".partial-out"]
    with atomic_folder(tmp_path / "out") as folder:
        (folder / "new").touch()
        with pytest.raises(InputError, match="another run is writing"), atomic_folder(tmp_path / "out"):
            pass
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "out", tmp_path / "out" / "new"]
