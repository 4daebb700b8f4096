import json

import numpy as np
import pytest
import torch

from fscal.network.config import NetworkConfig
from fscal.training.config import TrainingConfig
from fscal.training.corpus import open_corpus
from fscal.training.loading import draw_lesson
from fscal.video import write_video

RATES = (5, 12, 30)


@pytest.fixture(scope="module")
def mixed_rates(tmp_path_factory):
    """At each frame rate, black videos that flicker from 2 s to 4 s."""
    folder, rng, database = tmp_path_factory.mktemp("rates"), np.random.default_rng(0), {}
    for label, subset in (("a", "training"), ("b", "validation")):
        for rate in RATES:
            frames = np.zeros((6 * rate, 32, 32, 3), np.uint8)
            frames[2 * rate : 4 * rate] = rng.integers(256, size=(2 * rate, 32, 32, 3))
            write_video(folder / "videos" / f"{label}{rate}.mp4", frames, rate)
            database[f"{label}{rate}"] = {
                "subset": subset,
                "annotations": [{"label": label, "segment": [2, 4]}],
            }
    (folder / "annotations.json").write_text(json.dumps({"database": database}))
    return folder


@pytest.mark.parametrize("backbone", ["motion", "c3d"])
def test_targets_lie_on_the_action_at_any_frame_rate(mixed_rates, backbone):
    corpus = open_corpus(
        mixed_rates, NetworkConfig(backbone=backbone, step_s=0.5, support_parts=1), torch.device("cpu")
    )
    lessons = {
        lesson.video: lesson
        for n in range(8)
        for lesson in [draw_lesson(corpus, TrainingConfig(shots=1), 1, n)]
    }
    assert len(lessons) == len(RATES)
    for lesson in lessons.values():
        inputs = lesson.query.inputs.float().unflatten(0, (round(lesson.query.length), -1)).flatten(1)
        activity = (inputs - inputs[0]).abs().mean(1)
        active = (activity > activity.max() / 2).nonzero()[:, 0].tolist()
        assert lesson.targets.segments[0].tolist() == pytest.approx([active[0], active[-1] + 1], abs=1)
