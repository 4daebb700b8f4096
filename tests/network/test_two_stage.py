import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from fscal import ops
from fscal.network.base import Targets, Window
from fscal.network.c3d import C3DStem, prepare
from fscal.network.config import ACTIVITYNET_ANCHORS, NetworkConfig
from fscal.network.layers import stage_losses
from fscal.network.projection import Projection
from fscal.network.proposals import ProposalSubnet, ScoredAnchors, self_similarity
from fscal.network.two_stage import TwoStage, pool_rois
from fscal.training.config import TrainingConfig
from fscal.training.presets import PRESETS

SMALL = NetworkConfig(channels=16, proposal_channels=8, head_channels=32, anchors=(2, 4), window_steps=16)
PAPER = replace(PRESETS["paper"].network, anchors=ACTIVITYNET_ANCHORS)
TARGETS = Targets(torch.tensor([[0.2, 1.6]]), torch.tensor([True]), torch.empty(0, 2))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@given(st.floats(-2, 12), st.floats(0, 8), st.integers(1, 4), st.sampled_from([1, 7]))
def test_pooling_averages_the_maxima_of_whole_cells(start, length, bins, grid):
    features, roi = torch.randn(3, 10, grid, grid), torch.tensor([[start, start + length]])
    first = min(max(math.floor(roi[0, 0]), 0), 9)
    cells = features[:, first : max(min(math.ceil(roi[0, 1]), 10), first + 1)]
    expected = functional.adaptive_max_pool3d(cells, (bins, min(grid, 4), min(grid, 4))).mean((1, 2, 3))
    torch.testing.assert_close(pool_rois(features, roi, bins)[0], expected)


@given(st.integers(1, 9), st.integers(1, 5))
def test_self_similarity_is_a_band_of_cosines(steps, reach):
    values = torch.rand(4, steps)
    expected = torch.zeros(2 * reach + 1, steps)
    for t in range(steps):
        for u in range(max(t - reach, 0), min(t + reach + 1, steps)):
            expected[u - t + reach, t] = functional.cosine_similarity(values[:, t], values[:, u], dim=0)
    torch.testing.assert_close(self_similarity(values, reach), expected * 2 - 1)


def test_the_papers_window_has_3552_anchors_centred_on_its_steps():
    subnet = ProposalSubnet(replace(PAPER, channels=8, proposal_channels=8), grid=7)
    scored = subnet(torch.rand(8, 96, 7, 7))
    assert scored.anchors.shape == scored.logits.shape == scored.offsets.shape == (3552, 2)
    assert (scored.anchors[37 * 5 + 4] * 8).tolist() == [44 - 8, 44 + 8]


def test_proposals_are_clipped_and_thinned():
    anchors = torch.tensor([[0, 4], [0.1, 4], [5, 9], [7, 9], [4, 5]])
    logits = torch.tensor([[0.0, score] for score in (4, 5, 3, 9, 1)])
    found = ScoredAnchors(anchors, logits, torch.zeros(5, 2)).propose(6.5, ranked=3, overlap=0.7, count=300)
    torch.testing.assert_close(found.segments[found.scores >= 0], torch.tensor([[0.1, 4], [5, 6.5]]))


def test_both_terms_are_divided_by_all_samples():
    offsets, positive = torch.tensor([[0.05, 2.0], [9.0, 9.0]]), torch.tensor([True, False])
    losses = stage_losses("x", torch.zeros(2, 2), offsets, positive, torch.zeros(2, 2), beta=0.1)
    assert float(losses["x_class"]) == pytest.approx(math.log(2))
    assert float(losses["x_offset"]) == pytest.approx((0.05**2 / 0.2 + 2 - 0.05) / 2)


def test_the_fixed_projection_does_not_depend_on_the_scale_of_a_channel():
    instances, scales = torch.randn(40, 4, 6), torch.logspace(-2, 3, 6)
    cosines = []
    for values in (instances, instances * scales + 5):
        projection = Projection(6, 8, fixed=True)
        projection.fit(values)
        steps = projection(values[:1])[0, :, :, 0, 0]
        assert steps.min() >= 0
        cosines.append(self_similarity(steps, 3))
    torch.testing.assert_close(*cosines, atol=1e-3, rtol=0)


@pytest.mark.parametrize("projection", ["fixed", "learned"])
@pytest.mark.parametrize("reach", [0, 3])
def test_every_trained_weight_gets_a_gradient(projection, reach):
    network = TwoStage(replace(SMALL, projection=projection, similarity_reach=reach), 5)
    losses = network(Window(torch.randn(12, 5), 11.5), torch.randn(2, 3, 5), TARGETS, TrainingConfig())
    assert set(losses) == {"proposal_class", "proposal_offset", "head_class", "head_offset"}
    sum(losses.values()).backward()
    idle = [
        name
        for name, p in network.named_parameters()
        if p.requires_grad and "key.bias" not in name and not p.grad.any()
    ]
    assert idle == []  # the keys' bias aside, since a softmax ignores a common shift


def test_without_supports_only_the_proposal_losses_remain():
    losses = TwoStage(SMALL, 5)(Window(torch.randn(12, 5), 12), None, TARGETS, TrainingConfig())
    assert set(losses) == {"proposal_class", "proposal_offset"}


@pytest.mark.parametrize("length", [0.01, 0.5, 6.3])
def test_detections_lie_inside_the_true_length(length):
    network = TwoStage(SMALL, 5).eval()
    supports = network.embed_supports(torch.randn(2, 3, 5))
    found = network.detect(Window(torch.randn(math.ceil(length), 5), length), supports)
    assert len(found.scores) and found.segments.min() >= 0 and found.segments.max() <= length + 1e-6
    assert ((found.scores >= 0) & (found.scores <= 1)).all()


def test_the_proposal_threshold_can_leave_nothing():
    network = TwoStage(replace(SMALL, proposal_threshold=0.7), 5).eval()
    assert network.detect(Window(torch.randn(8, 5), 8), torch.rand(1, 2, 16)).segments.shape == (0, 2)


def test_disjoint_segments_all_survive_nms_once():
    segments = torch.tensor([[0, 1], [2, 3], [4, 5]], dtype=torch.float64)
    assert ops.nms(segments, torch.tensor([0.2, 0.9, 0.5], dtype=torch.float64), 0.4).tolist() == [1, 2, 0]


def test_c3d_has_the_published_convolutions_with_two_frozen():
    with torch.device("meta"):
        stem = C3DStem(512)
    assert sum(p.numel() for p in stem.parameters()) == 27_655_936
    frozen = {name.split(".")[1] for name, p in stem.named_parameters() if not p.requires_grad}
    assert frozen == {"conv1", "conv2"}


def test_c3d_input_is_a_centred_bgr_crop():
    frames = torch.randint(256, (2, 128, 171, 3), dtype=torch.uint8)
    pixels = prepare(frames, augment=False)
    assert pixels.shape == (3, 2, 112, 112)
    red, green, blue = frames[1, 8, 29].tolist()
    assert pixels[:, 1, 0, 0].tolist() == [blue - 90, green - 98, red - 102]


def test_c3d_is_trained_end_to_end():
    network = TwoStage(replace(PAPER, channels=16, proposal_channels=8, head_channels=8), 3)
    frames = torch.randint(256, (24, 128, 171, 3), dtype=torch.uint8)
    assert network.stem(frames[None, :16]).shape == (1, 16, 2, 7, 7)
    losses = network(Window(frames[:16], 1.75), frames[None, 16:], TARGETS, PRESETS["paper"].training)
    losses["head_class"].backward()
    assert network.stem.layers.conv3a.weight.grad.any()
    assert network.stem.layers.conv2.weight.grad is None
