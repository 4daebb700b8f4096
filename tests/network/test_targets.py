from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fscal.network.base import Targets
from fscal.network.targets import label_anchors, sample_anchors, sample_rois
from fscal.training.presets import PRESETS

PAPER = PRESETS["paper"].training
ANCHORS = [(i + 0.5 - k / 2, i + 0.5 + k / 2) for i in range(24) for k in (1, 2, 3, 5, 8, 12)]
spans = st.tuples(st.integers(0, 12), st.integers(1, 8)).map(lambda s: (s[0], s[0] + s[1]))


def tensor(segments):
    return torch.tensor(segments, dtype=torch.float32).reshape(-1, 2)


def targets(sought, others=(), ignored=(), negative=False):
    wanted = torch.tensor([True] * len(sought) + [False] * len(others))
    return Targets(tensor([*sought, *others]), wanted, tensor(ignored), negative)


def iou(a, b):
    shared = max(0, min(a[1], b[1]) - max(a[0], b[0]))
    return shared / (a[1] - a[0] + b[1] - b[0] - shared)


@given(st.lists(spans, min_size=1, max_size=3), st.lists(spans, max_size=1))
def test_anchor_labels_follow_the_rules(actions, ignored):
    usable = [a for a in ANCHORS if a[0] >= 0 and a[1] <= 24 and sum(a) / 2 < 20]
    closest = {a for t in actions for a in usable if iou(a, t) == max(iou(b, t) for b in usable)}
    positive = {a for a in usable if max(iou(a, t) for t in actions) >= 0.7} | closest
    negative = {a for a in usable if max(iou(a, t) for t in actions + ignored) < 0.3} - positive
    masks = label_anchors(tensor(ANCHORS), targets(actions[:1], actions[1:], ignored), length=20, limit=24)
    assert masks[0].tolist() == [a in positive for a in ANCHORS]
    assert masks[1].tolist() == [a in negative for a in ANCHORS]


def test_anchors_are_drawn_once_and_at_most_half_are_positive():
    drawn = sample_anchors(tensor(ANCHORS), targets([(2, 7), (9, 17)]), 24, 24, count=4)
    assert len(set(drawn.index.tolist())) == 4
    assert drawn.positive.sum() == 2


def test_too_few_usable_anchors_are_each_counted_once():
    known = targets([(0, 2)])
    positive, negative, _ = label_anchors(tensor(ANCHORS), known, 3, 24)
    drawn = sample_anchors(tensor(ANCHORS), known, 3, 24, count=64)
    assert sorted(drawn.index[drawn.counted].tolist()) == (positive | negative).nonzero()[:, 0].tolist()
    assert sorted(drawn.index[drawn.positive].tolist()) == positive.nonzero()[:, 0].tolist()


ROIS = tensor([(0, 10), (0, 6), (0, 3), (20, 30), (40, 50), (60, 70), (0, 9)])
USABLE = torch.arange(7) < 6
KNOWN = targets([(0, 10)], others=[(20, 30)], ignored=[(60, 70)])


@pytest.mark.parametrize(("background_from", "background"), [(0, {2, 3, 4}), (0.1, {2})])
def test_other_classes_and_distant_rois_are_background(background_from, background):
    torch.manual_seed(0)
    drawn = sample_rois(ROIS, USABLE, KNOWN, replace(PAPER, background_from=background_from))
    assert len(drawn.index) == 128
    assert sorted(drawn.index[drawn.positive].tolist()) == [0, 1]
    assert set(drawn.index[~drawn.positive].tolist()) == background


def test_a_negative_episode_draws_the_same_rois_as_background():
    drawn = sample_rois(ROIS, USABLE, replace(KNOWN, negative=True), PAPER)
    assert {0, 1} <= set(drawn.index.tolist())
    assert not drawn.positive.any()


def test_without_background_the_foreground_is_repeated():
    assert sample_rois(ROIS, torch.arange(7) < 2, KNOWN, PAPER).positive.tolist() == [True] * 128
