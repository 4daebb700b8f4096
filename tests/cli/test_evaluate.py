import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fscal import evaluate, train
from fscal.annotations import unpacking
from fscal.evaluation import metrics
from fscal.evaluation.metrics import Labelled, class_average_precisions
from tests.feature_sets import TINY, write_feature_set
from tests.samples import shared

JUMP = {"label": "jump", "segment": [0, 10]}
TRUTH = {
    "a": {"subset": "validation", "annotations": [JUMP, {"label": "sit", "segment": ["20", "30"]}]},
    "c": {"subset": "Validation", "annotations": []},
    "b": {"subset": "training", "annotations": [JUMP | {"label": "run"}, JUMP | {"label": "Jump"}]},
}
rows = st.tuples(
    st.integers(0, 1), st.integers(0, 1), st.integers(0, 10), st.integers(-1, 8), st.integers(0, 3)
)


def reference_ap(found, truth, overlap):
    """One class, a detection at a time."""

    def iou(a, b):
        shared = max(0, min(a[2] + a[3], b[2] + b[3]) - max(a[2], b[2]))
        return shared / (a[3] + b[3] - shared) if shared and a[1] == b[1] else 0

    free, hits = list(truth), []
    for row in sorted(found, key=lambda row: -row[4]):
        best = max(free, key=lambda target: iou(row, target), default=None)
        hits.append(best is not None and iou(row, best) >= overlap)
        if hits[-1]:
            free.remove(best)
    precisions = [sum(hits[: n + 1]) / (n + 1) for n in range(len(hits))]
    return sum(max(precisions[n:]) for n, hit in enumerate(hits) if hit) / len(truth)


@pytest.mark.parametrize("batch", [2, 1000])
@given(st.lists(rows, min_size=15, max_size=40), st.lists(rows, min_size=8, max_size=20))
def test_class_ap_equals_a_sequential_reference(batch, found, truth):
    def labelled(rows):
        classes, videos, starts, lengths, _ = np.array(rows).T
        return Labelled(np.stack([starts, starts + lengths], axis=1) * 1.0, videos, classes)

    overlaps, scores = (0.1, 0.5, 1), np.array([row[4] for row in found], float)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "_PAIRS_AT_ONCE", batch)
        table = class_average_precisions(labelled(found), scores, labelled(truth), overlaps)
    for column, label in enumerate(sorted({row[0] for row in truth})):
        own = [[row for row in rows if row[0] == label] for rows in (found, truth)]
        assert table[:, column] == pytest.approx([reference_ap(*own, overlap) for overlap in overlaps])


@pytest.fixture
def score(tmp_path, capsys):
    (tmp_path / "truth.json").write_text(json.dumps({"database": TRUTH}), "utf-8-sig")

    def score(results, *options):
        text = results if isinstance(results, str) else json.dumps({"results": results})
        (tmp_path / "found.json.gz").write_bytes(gzip.compress(text.encode()))
        files = [
            "--ground-truth",
            str(tmp_path / "truth.json"),
            "--predictions",
            str(tmp_path / "found.json.gz"),
        ]
        evaluate.main([*files, "--json", "--overlaps", "0.5", *options])
        return json.loads(capsys.readouterr().out)["mAP"][0]

    return score


HIT, REVERSED = JUMP | {"score": 1}, JUMP | {"score": 1, "segment": [10, 0]}


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ({}, 0),
        ({"a": [HIT]}, 0.5),
        ({"a": [HIT, REVERSED]}, 0.5),
        ({"a": [REVERSED, HIT]}, 0.25),
        ({"b": [HIT], "a": [HIT]}, 0.25),
        ({"a": [HIT | {"label": "run"}, HIT | {"label": " Jump", "score": "-3"}]}, 0.5),
        (f'{{"results": {{"a": [{json.dumps(HIT)}], "a": []}}}}', 0.5),
    ],
)
def test_worked_examples(score, results, expected):
    assert score(results) == expected


@pytest.mark.parametrize(
    ("results", "options", "cause"),
    [
        ("{", [], "found.json.gz: not in ActivityNet's layout"),
        ({"a": [JUMP]}, [], "missing required field `score`"),
        ({"a": [HIT | {"score": "nan"}]}, [], "not a finite number"),
        ({"a": [HIT | {"label": "hop"}]}, [], "'hop' is not a class"),
        ({"v_a": [HIT]}, [], "none of its videos, such as 'v_a'"),
        ({}, ["--subset", "test"], "only in: training, validation"),
        ({}, ["0"], "--overlaps takes"),
        ({}, ["--overlap", "0.3"], "give --overlaps"),
        ({}, ["--episodes", "e.json"], "give either"),
    ],
)
def test_bad_input_is_named(score, capsys, results, options, cause):
    with pytest.raises(SystemExit, match="1"):
        score(results, *options)
    assert cause in capsys.readouterr().err


def test_the_limit_holds_for_the_unpacked_content(score, capsys, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 1000)
    with pytest.raises(SystemExit):
        score({"a": [HIT] * 100})
    assert "MB at most" in capsys.readouterr().err


def test_scoring_predictions_loads_no_heavy_library(score, tmp_path):
    score({"a": [HIT]})
    files = ["--ground-truth", tmp_path / "truth.json", "--predictions", tmp_path / "found.json.gz"]
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fscal.evaluate", *files], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "Mean of 0.5 to 0.95: 50.00" in run.stdout
    assert "numpy" in loaded and not loaded & {"torch", "av"}


@pytest.mark.parametrize(
    ("name", "key", "tolerance"),
    [
        ("mmaction2_tiny", "mAP", 1e-9),
        ("thumos14_rc3d", "mAP_ties_in_file_order", 1e-9),
        ("thumos14_stpn", "mAP_tiou_ties_first_segment", 1e-9),
        ("activitynet_sample", "mAP", 1e-3),  # three segments have no length
    ],
)
def test_the_official_evaluator_agrees(capsys, name, key, tolerance):
    folder = shared(f"oracles/{name}")
    expected = json.loads((folder / "expected.json").read_text())
    truth, found = (str(next(folder.glob(pattern))) for pattern in ("ground_truth.*", "predictions.*"))
    evaluate.main(["--ground-truth", truth, "--predictions", found, "--subset", expected["subset"], "--json"])
    assert json.loads(capsys.readouterr().out) == {
        "tiou_thresholds": expected["tiou_thresholds"],
        "mAP": pytest.approx(expected[key], abs=tolerance),
    }


def test_the_whole_clip_guess_on_the_official_episodes(capsys):
    file = shared("splits/activitynet13_official_test_episodes.json")
    evaluate.main(["--episodes", str(file), "--whole-clip", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert (report["episodes"], report["clean"]["episodes"]) == (1000, 896)
    assert (report["method"]["top1"], round(report["method"]["ap"], 3)) == (0.644, 0.415)


def test_the_overlap_and_supports_from_the_query_are_stated(tmp_path, capsys):
    run, file = str(tmp_path / "run"), tmp_path / "episodes.json"
    train.main(
        ["--data", str(tmp_path), "--out", run, *write_feature_set(tmp_path), *TINY, "--iterations", "1"]
    )
    supports = [{"video": "testing0", "segment": [1, 3]}]
    episode = {"label": "a", "query": "testing0", "clip": [0, 5], "supports": supports, "targets": [[1, 3]]}
    file.write_text(json.dumps({"version": 1, "episodes": [episode]}))
    for method in (["--whole-clip"], ["--checkpoint", run]):
        capsys.readouterr()
        evaluate.main(["--episodes", str(file), *method, "--overlap", "0.3", "--json"])
        report = json.loads(capsys.readouterr().out)
        assert (report["own_video_episodes"], report["method"]["overlap"]) == (1, 0.3)
        assert (report["whole_clip"]["ap"], report["whole_clip"]["ap_by_overlap"]["0.5"]) == (1, 0)
    evaluate.main(["--episodes", str(file), "--whole-clip", "--overlap", "0.3"])
    table = " ".join(capsys.readouterr().out.split())
    assert "AP at overlap 0.3 100.0" in table and "AP at overlap 0.5 0.0" in table
    assert "Error of counts 0.0" in table and "In 1 of them, a support comes from the query's own" in table


def test_episodes_with_few_supports_need_no_shots_option(tmp_path, capsys):
    run, file = str(tmp_path / "run"), tmp_path / "episodes.json"
    train.main(
        ["--data", str(tmp_path), "--out", run, *write_feature_set(tmp_path), *TINY, "--iterations", "1"]
    )
    supports = [{"video": f"testing{number}", "segment": [1, 3]} for number in (1, 2)]
    episode = {"label": "a", "query": "testing0", "supports": supports, "targets": [[1, 3]]}
    file.write_text(json.dumps({"version": 1, "episodes": [episode]}))
    capsys.readouterr()
    evaluate.main(["--episodes", str(file), "--checkpoint", run, "--json"])
    assert json.loads(capsys.readouterr().out)["shots"] == 2
    with pytest.raises(SystemExit):
        evaluate.main(["--episodes", str(file), "--checkpoint", run, "--shots", "5"])
    assert "allow 1 to 2" in capsys.readouterr().err


def test_classes_that_the_checkpoint_has_seen_are_named(tmp_path, capsys):
    run, file = str(tmp_path / "run"), tmp_path / "episodes.json"
    train.main(
        ["--data", str(tmp_path), "--out", run, *write_feature_set(tmp_path), *TINY, "--iterations", "1"]
    )
    episode = {
        "query": "testing0",
        "supports": [{"video": "testing1", "segment": [1, 3]}],
        "targets": [[1, 3]],
    }
    for label, uses in {"Training  0": ["trained"], "validation 1": ["chosen"], "testing 0": []}.items():
        file.write_text(json.dumps({"version": 1, "episodes": [episode | {"label": label}]}))
        capsys.readouterr()
        evaluate.main(["--episodes", str(file), "--checkpoint", run])
        warnings = capsys.readouterr().err
        assert [use for use in ("trained", "chosen") if f"{use} on 1 of" in warnings] == uses
