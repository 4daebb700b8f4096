"""The commands and the training loop, on the generated videos."""

import json
import random
import subprocess
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from fscal import Clip, InputError, Localizer, evaluate, train
from fscal.cli.console import stdout
from fscal.cli.train_options import parse
from fscal.datasets.episodes import read_episodes
from fscal.network.checkpoint import WEIGHTS_FILE, load_checkpoint, save_checkpoint
from fscal.network.inputs import FrameInputs
from fscal.training import loop
from fscal.training.corpus import covering_anchors, open_corpus
from fscal.training.examples import cut_example
from fscal.training.presets import PRESETS
from fscal.training.runs import open_run
from fscal.video import write_video

CPU = torch.device("cpu")
BRIEF = replace(PRESETS["demo"].training, iterations=6, validations=3, validation_episodes=4)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The folder in which the command ran with no arguments, and what it printed."""
    folder = tmp_path_factory.mktemp("demo")
    with chdir(folder), stdout.capture() as printed:
        train.main([])
    return folder, printed.get()


@pytest.fixture(scope="module")
def run(demo):
    return demo[0] / "runs" / "demo-1"


@pytest.fixture(scope="module")
def episode(run):
    return read_episodes(run / "data" / "episodes_testing.json")[0]


@pytest.fixture(scope="module")
def corpus(run):
    return open_corpus(run / "data", PRESETS["demo"].network, CPU)


def failure(capsys, command, *arguments):
    with pytest.raises(SystemExit) as raised:
        command.main([str(argument) for argument in arguments])
    assert raised.value.code == 1
    (line,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("error: ")]
    return line


def test_the_demo_finds_unseen_actions_by_their_supports(demo, run):
    report = json.loads((run / "report.json").read_text())
    ap = report["method"]["ap"]
    assert ap >= max(0.5, 2 * report["whole_clip"]["ap"], 2 * report["wrong_supports"]["ap"])
    assert f"{100 * ap:.1f}" in demo[1]


def test_the_demo_ends_by_finding_the_action_and_names_its_report(demo, run, episode):
    assert (demo[0] / demo[1].splitlines()[-1].split()[1]).samefile(run / "found" / "report.html")
    (found,) = json.loads((run / "found" / "segments.json").read_text())["results"].values()
    assert found[0]["segment"] == pytest.approx(episode.targets[0], abs=0.75)


def test_evaluate_repeats_the_runs_own_report(run, capsys):
    evaluate.main(["--episodes", f"{run}/data/episodes_testing.json", "--checkpoint", str(run), "--json"])
    assert json.loads(capsys.readouterr().out) == json.loads((run / "report.json").read_text())


def test_a_range_of_the_query_is_searched_in_the_videos_own_time(run, episode):
    start_s, end_s = episode.targets[0]
    query = Clip(episode.query.path, start_s - 0.9, end_s + 0.9)
    found = Localizer(run).find(episode.supports, query, min_score=0).detections
    assert (found[0].start_s, found[0].end_s) == pytest.approx((start_s, end_s), abs=0.75)
    assert all(query.start_s <= d.start_s < d.end_s <= query.end_s for d in found)


def test_short_windows_find_the_same_action(run, episode, tmp_path):
    network, description = load_checkpoint(run)
    settings = replace(description.settings, network=replace(network.config, window_steps=36))
    save_checkpoint(tmp_path / WEIGHTS_FILE, network, replace(description, settings=settings))
    best = Localizer(tmp_path).find(episode.supports, episode.query).detections[0]
    assert (best.start_s, best.end_s) == pytest.approx(episode.targets[0], abs=0.75)


def test_a_still_is_a_support_and_a_counter_example_is_refused(run, episode, tmp_path):
    Image.new("RGB", (64, 48), "teal").save(tmp_path / "still.png")
    localizer = Localizer(run)
    assert localizer.find([tmp_path / "still.png"], episode.query, min_score=0).detections
    with pytest.raises(InputError, match="cannot use counter-examples"):
        localizer.find(episode.supports, episode.query, counter_examples=[tmp_path / "still.png"])


def test_a_checkpoint_of_other_features_is_refused(run, tmp_path):
    network, description = load_checkpoint(run)
    save_checkpoint(tmp_path / WEIGHTS_FILE, network, replace(description, backbone_key="older"))
    with pytest.raises(InputError, match="trained on the features 'older'"):
        Localizer(tmp_path)


def test_a_run_is_never_overwritten(demo, run, capsys):
    before = (run / WEIGHTS_FILE).read_bytes()
    assert "already exists" in failure(capsys, train, "--out", run)
    assert (run / WEIGHTS_FILE).read_bytes() == before
    with chdir(demo[0]), open_run(None, "demo") as second, open_run(None, "demo") as third:
        assert (second, third) == (Path("runs/demo-2"), Path("runs/demo-3"))


def test_bad_input_gives_one_line_and_leaves_no_run(run, tmp_path, capsys):
    out = ("--out", tmp_path / "run")
    assert "annotations.json: no such file" in failure(capsys, train, "--data", tmp_path, *out)
    assert "--channels 7" in failure(capsys, train, "--channels", 7, *out)
    for option in ("--step-s", "--anchors", "--distance-scale"):
        assert f"{option} 1e+300" in failure(capsys, train, option, 1e300, *out)
    too_long = ("--data", run / "data", "--preset", "demo", "--anchors", 500, "--window-steps", 16)
    assert "the shortest anchor, 500, does not fit" in failure(capsys, train, *too_long, *out)
    (tmp_path / "a.mp4").write_text("not a video")
    entry = {"annotations": [{"label": "x", "segment": [0, 1]}]}
    (tmp_path / "annotations.json").write_text(json.dumps({"database": {"a": entry}}))
    assert "a.mp4" in failure(capsys, train, "--data", tmp_path, *out)
    assert not (tmp_path / "run").exists()
    episodes = ("--episodes", run / "data" / "episodes_testing.json")
    assert "no such checkpoint" in failure(capsys, evaluate, *episodes, "--checkpoint", tmp_path)
    assert "7 shots" in failure(capsys, evaluate, *episodes, "--shots", 7)


def test_options_override_a_preset():
    options = parse(["--preset", "paper", "--no-match", "--seed", "3"])
    assert options.network == replace(PRESETS["paper"].network, match=False)
    assert options.training == replace(PRESETS["paper"].training, seed=3)


def test_help_loads_no_torch():
    code = "import sys, fscal.train, fscal.evaluate; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[2]).returncode == 0


def test_the_best_iteration_on_validation_classes_is_kept(corpus, tmp_path, monkeypatch):
    aps, labels, validate = [0.5, 0.9, 0.1], set(), loop.validate

    def scripted(network, corpus, episodes, processes):
        labels.update(episode.label for episode in episodes)
        pool = validate(network, corpus, episodes, processes)
        pool.ap = aps.pop
        return pool

    monkeypatch.setattr(loop, "validate", scripted)
    loop.train(corpus, BRIEF, tmp_path / WEIGHTS_FILE, CPU)
    kept = load_checkpoint(tmp_path)[1]
    assert kept.iteration == 4
    assert labels == set(corpus.validation.labels) == set(kept.validation_classes)
    assert labels.isdisjoint(corpus.training.labels) and list(kept.training_classes) == corpus.training.labels


def test_a_seed_decides_the_weights(corpus, tmp_path):
    weights = []
    for seed in (0, 0, 1):
        loop.train(corpus, replace(BRIEF, seed=seed, proposal_iterations=2), tmp_path / WEIGHTS_FILE, CPU)
        weights.append(load_checkpoint(tmp_path)[0].classify.weight)
    assert torch.equal(weights[0], weights[1]) and not torch.equal(weights[0], weights[2])


def test_divergence_names_the_episode_and_saves_nothing(corpus, tmp_path):
    with pytest.raises(InputError, match=r"training_\d+\.mp4: training diverged"):
        loop.train(corpus, replace(BRIEF, learning_rate=1e30), tmp_path / WEIGHTS_FILE, CPU)
    assert not any(tmp_path.iterdir())


def test_a_window_ignores_cut_and_held_out_instances(corpus):
    draw, step_s = corpus.training.draw(random.Random(0), 2, 0), corpus.config.step_s
    other = next(label for label in corpus.training.labels if label != draw.label)
    spans = [(1, 4, draw.label), (5, 7, corpus.validation.labels[0]), (13, 17, other), (14, 20, draw.label)]
    instances = [
        draw.query.instances[0]._replace(start_s=start * step_s, end_s=end * step_s, action=label)
        for start, end, label in spans
    ]
    draw = replace(draw, query=replace(draw.query, instances=tuple(instances)))
    tiled = replace(corpus, config=replace(corpus.config, window_steps=16, window_stride=1))
    example = cut_example(tiled, draw, random.Random(0))
    assert example.targets.segments.tolist() == [[1, 4], [13, 16]]
    assert example.targets.sought.tolist() == [True, False]
    assert example.targets.ignored.tolist() == [[5, 7], [14, 16]]
    assert torch.equal(example.supports[1], corpus.inputs.support(draw.supports[1].clip))


def test_anchors_cover_the_training_lengths():
    anchors = np.array(covering_anchors([3, 7, 30]))
    assert (anchors[0], anchors[-1]) == (3, 30) and (anchors[1:] / anchors[:-1]).max() <= 1.26
    assert covering_anchors([0.2]) == (1,)


def test_c3d_resamples_supports_evenly_and_pads_queries_with_the_last_frame(tmp_path):
    write_video(tmp_path / "ramp.mp4", (np.full((32, 32, 3), 20 * n, np.uint8) for n in range(12)), 3)
    inputs, clip = FrameInputs(8 / 3, 1, CPU, None), Clip(tmp_path / "ramp.mp4", 0, 4)

    def numbers(frames):
        return (frames.float().mean((1, 2, 3)) / 20).round().tolist()

    assert numbers(inputs.support(clip)) == [0, 2, 3, 5, 6, 8, 9, 11]
    window = inputs.query(clip, lambda _: None).window(range(2))
    assert numbers(window.inputs) == [*range(12), 11, 11, 11, 11]
    assert window.length == 1.5


def test_c3d_trains_and_searches_from_the_command(run, episode, tmp_path):
    narrow = "--channels 8 --proposal-channels 8 --head-channels 8 --support-parts 1 --step-s 8 --shots 1"
    brief = "--iterations 2 --proposal-iterations 1 --validations 1 --validation-episodes 2"
    folders = ["--data", str(run / "data"), "--out", str(tmp_path / "run")]
    train.main([*folders, "--preset", "paper", *narrow.split(), *brief.split()])
    result = Localizer(tmp_path / "run").find(episode.supports[:1], episode.query, min_score=0)
    assert result.detections
    assert all(0 <= d.start_s < d.end_s <= result.video.duration_s for d in result.detections)
