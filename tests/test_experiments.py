import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from fscal import Clip, prepare
from fscal.datasets.records import Episode
from fscal.evaluation import Pool
from fscal.results.records import Detection
from fscal.training.presets import Settings
from fscal.video import write_video
from tests.feature_sets import TINY, write_feature_set

for needed in ("matplotlib", "sklearn"):
    pytest.importorskip(needed, reason="the experiments need the bench extra")

from benchmarks.experiments import runner  # noqa: E402
from benchmarks.experiments.__main__ import main  # noqa: E402
from benchmarks.experiments.figures import Figure  # noqa: E402
from benchmarks.experiments.studies import STUDIES  # noqa: E402
from benchmarks.experiments.supports import with_images, with_noise  # noqa: E402
from benchmarks.experiments.tuning import changed, chosen, search  # noqa: E402

EPISODES = [
    Episode(tuple(Clip(f"{label}{n}", 0, 1) for n in range(5)), Clip(f"{other}{q}"), ((0, 1),), label)
    for label, other in ("ab", "bc", "ca")
    for q in range(4)
]


def test_every_study_runs_and_a_second_run_repeats_no_work(tmp_path, monkeypatch):
    features, data, out = write_feature_set(tmp_path), tmp_path / "data", tmp_path / "out"
    counts = ["--validation-episodes", "6", "--testing-episodes", "6"]
    prepare.main([str(tmp_path / "annotations.json"), "--out", str(data), *counts])
    options = "--revisions multi_instance --seeds 1 --rates 0.001 --longer 2 --iterations 1"
    places = ["--data", str(data), "--out", str(out)]
    other = ["--transfer", str(data / "multi_instance" / "episodes_validation.json")]
    main(arguments := [*options.split(), *places, *other, *features, *TINY])
    tables = {path.stem: path.read_text() for path in out.glob("*.md")}
    assert tables.keys() == STUDIES.keys()
    assert [name for name, text in tables.items() if not re.search(r"\| \d", text)] == ["images"]
    assert {path.stem for path in out.glob("*.png")} == {
        "tsne",
        "shots",
        "support-length",
        "proportion",
        "timelines",
    }

    for name in ("train", "run_episodes"):
        monkeypatch.setattr(runner, name, lambda *_, **__: pytest.fail("finished work was done again"))
    (out / "five-shots.md").unlink()
    main([*arguments, "--only", "five-shots"])
    assert (out / "five-shots.md").read_text() == tables["five-shots"]
    with pytest.raises(pytest.fail.Exception):
        main([*arguments, "--only", "five-shots", "--iterations", "3"])


@pytest.mark.parametrize("groups", [(1,), (1, 1), (2,)])
def test_noise_comes_from_other_classes_and_other_videos(groups):
    for clean, noisy in zip(EPISODES, with_noise(EPISODES, groups), strict=True):
        kept, wrong = noisy.supports[: 5 - sum(groups)], noisy.supports[5 - sum(groups) :]
        assert kept == clean.supports[: len(kept)] and len(set(noisy.supports)) == 5
        assert len({clip.path[0] for clip in wrong} - {clean.label}) == len(groups)
        assert all(clip.path != clean.query.path for clip in wrong)


def test_seeds_are_averaged_and_differences_are_paired():
    def pool(right):
        return Pool(EPISODES, [[Detection(0, 1, 1)] * (n < right) for n in range(12)])

    half = Figure([pool(3), pool(9)])
    assert half.ap() == pytest.approx(50) and half.interval()[0] < 40 < 60 < half.interval()[1]
    assert half.against(Figure([pool(3), pool(9)])) == "+0.0 (+0.0 to +0.0)"
    assert Figure([pool(0), pool(12)]).interval().tolist() == [0, 100]  # every video agrees, but no seed


@pytest.mark.parametrize(("peak", "tried"), [(1, [1, 2, 3, 4]), (3, [2, 3, 4]), (5, [3, 4, 5, 6])])
@pytest.mark.parametrize("gain", [0.01, 0.05])
def test_the_search_passes_the_best_rate_and_trains_longer_only_for_a_clear_gain(peak, tried, gain):
    def score(settings):
        t = settings.training
        return 0.5 - 0.1 * abs(t.learning_rate - peak) + 0.1 * t.shuffle_channels + gain * (t.iterations > 10)

    trials = search(changed(Settings(), iterations=10), [6, 5, 4, 3, 2, 1], 3, score)
    assert sorted({settings.training.learning_rate for settings in trials}) == tried
    assert len(trials) == len(tried) + 3
    assert chosen(trials) == changed(Settings(), learning_rate=peak, iterations=30 if gain > 0.02 else 10)


def test_an_outer_rate_that_wins_by_a_hair_is_not_taken():
    aps = {1: 0.1, 2: 0.5, 3: 0.9, 4: 0.91}
    trials = search(Settings(), list(aps), 1, lambda settings: aps[settings.training.learning_rate])
    assert chosen(trials).training.learning_rate == 3


def test_a_change_to_the_default_method_renews_its_detections_and_no_others(tmp_path, monkeypatch):
    default, network = SimpleNamespace(key="default"), SimpleNamespace(key="network")
    running = runner.Runner(tmp_path, tmp_path, Settings(), [], 1, [], 1, [], True, "cpu", {}, default)
    asked = []
    monkeypatch.setattr(runner, "run_episodes", lambda localizer, _: asked.append(localizer.key) or [])
    for source in ("old", "old", "new"):
        monkeypatch.setattr(runner, "_default_method_source", lambda source=source: source)
        for localizer in (default, network):
            running.find(localizer, [])
    assert asked == ["default", "network", "default"]


def test_an_image_support_is_the_middle_frame(tmp_path):
    write_video(tmp_path / "ramp.mp4", (np.full((32, 32, 3), 20 * n, np.uint8) for n in range(12)), 3)
    episode = Episode((Clip(tmp_path / "ramp.mp4", 1, 4),), Clip("query"), ((0, 1),), "a")
    ((image,),) = (each.supports for each in with_images([episode], tmp_path / "images"))
    assert np.asarray(Image.open(image.path)).mean() == pytest.approx(20 * 7, abs=4)
