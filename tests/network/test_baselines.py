import math
import random
from dataclasses import replace
from typing import get_args

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fscal import ops
from fscal.network.base import Targets, Window
from fscal.network.baselines.feng import label_steps
from fscal.network.baselines.feng_matcher import Matcher
from fscal.network.baselines.hu import GraphLayer, HuFusion
from fscal.network.baselines.sequence import crop
from fscal.network.config import ModelName, NetworkConfig
from fscal.network.models import MODELS
from fscal.training.config import TrainingConfig
from fscal.training.presets import PRESETS, starting_settings

BASELINES = [name for name in MODELS if name != "common"]
SMALL = NetworkConfig(channels=48, proposal_channels=16, head_channels=32, anchors=(3,), window_steps=10)
TRAINING = TrainingConfig(shuffle_channels=False, rois=16, training_proposals=8)
CLASSES = 2


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def targets(sought, others=(), ignored=(), negative=False):
    def tensor(segments):
        return torch.tensor(segments, dtype=torch.float32).reshape(-1, 2)

    wanted = torch.tensor([True] * len(sought) + [False] * len(others))
    return Targets(tensor([*sought, *others]), wanted, tensor(ignored), negative)


def episode(choose):
    """A query with two actions, and for each its segment and two supports."""
    looks, query, actions = torch.eye(CLASSES + 1), torch.zeros(10, CLASSES + 1), []
    query[:] = looks[CLASSES]
    for label, start in zip(choose.sample(range(CLASSES), 2), (0, 5), strict=True):
        start += choose.randrange(3)
        query[start : start + 3] = looks[label]
        actions.append(((start, start + 3), looks[label] + 0.05 * torch.randn(2, 2, CLASSES + 1)))
    return Window(query + 0.05 * torch.randn_like(query), 10), choose.sample(actions, 2)


def test_every_name_has_a_model():
    assert set(MODELS) == set(get_args(ModelName))


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_learns_to_pick_the_action_that_its_supports_show(name):
    """Each query is asked for both of its actions, so ignoring the supports gets half of them at best."""
    config = replace(SMALL, channels=128) if name == "feng" else SMALL  # it keeps a quarter of them
    network, choose = MODELS[name](config, CLASSES + 1), random.Random(0)
    optimizer = torch.optim.Adam(network.parameters(), 3e-3, fused=True)

    @torch.no_grad()
    def share_found():
        network.eval()
        hits, fixed = [], random.Random(1)
        for query, actions in (episode(fixed) for _ in range(10)):
            for segment, supports in actions:
                found = network.detect(query, network.embed_supports(supports))
                best = found.segments[found.scores.argmax()][None]
                hits.append(float(ops.segment_iou(best, torch.tensor([segment]).float())) >= 0.5)
        network.train()
        return sum(hits) / len(hits)

    assert share_found() < 0.7
    for iteration in range(1, 301):
        query, actions = episode(choose)
        optimizer.zero_grad()
        for (sought, supports), (other, _) in (actions, actions[::-1]):
            sum(network(query, supports, targets([sought], [other]), TRAINING).values()).backward()
        optimizer.step()
        if iteration % 25 == 0 and share_found() >= 0.9:
            return
    pytest.fail(f"it finds only {share_found():.0%}")


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize("length", [0.01, 1, 6.3])
def test_detections_lie_in_the_query_whatever_the_order_of_the_supports(name, length):
    network = MODELS[name](SMALL, 5).eval().requires_grad_(False)
    query, supports = Window(torch.randn(math.ceil(length), 5), length), torch.randn(3, 2, 5)
    found, again = (network.detect(query, network.embed_supports(s)) for s in (supports, supports.flip(0)))
    assert len(found.scores) and found.segments.min() >= 0 and found.segments.max() <= length + 1e-6
    assert ((found.scores >= 0) & (found.scores <= 1)).all()
    torch.testing.assert_close(found.scores, again.scores)


@pytest.mark.parametrize("name", BASELINES)
def test_an_absent_action_gives_a_finite_loss(name):
    absent = targets([(1, 3)], ignored=[(4, 6)], negative=True)
    losses = MODELS[name](SMALL, 5)(
        Window(torch.randn(8, 5), 8), torch.randn(1, 2, 5), absent, TrainingConfig()
    )
    assert 0 < sum(losses.values()) < math.inf


def test_the_widths_are_the_published_ones_in_the_papers_preset():
    config = replace(PRESETS["paper"].network, anchors=(1,))
    with torch.device("meta"):
        feng, sst, hu, zhang = (MODELS[name](config, 3) for name in ("feng", "sst", "hu", "zhang-style"))
    assert (feng.encoder.hidden_size, feng.matcher.factors.out_features) == (128, 128 * 8)
    assert [layer.hidden_size for layer in sst.encoder] == [512, 512]
    assert hu.fusion.similarity.query.out_features == 256
    assert zhang.places.shape == (49, 256)
    assert not any(p.requires_grad for model in (feng, sst, zhang) for p in model.stem.parameters())


@pytest.mark.parametrize(("name", "rate"), [("hu", 1e-5), ("feng", 1e-3), ("sst", 1e-3)])
def test_what_was_tuned_on_a_frozen_encoder_stays_out_of_the_papers_preset(name, rate):
    training = starting_settings("paper", name).training
    assert (training.learning_rate, training.iterations, training.shuffle_channels) == (rate, 40_000, False)


@given(st.integers(0, 99))
def test_a_crop_keeps_one_instance_whole_and_moves_the_labels_along(seed):
    torch.manual_seed(seed)
    spans = [(2.5, 6), (12, 15.5), (7, 11)]
    steps, kept = crop(torch.arange(20.0), targets(spans[:2], spans[2:]))
    first, stop = int(steps[0]), int(steps[-1]) + 1
    whole = [span for span in spans if first <= span[0] and span[1] <= stop]
    assert list(map(tuple, (kept.segments + first).tolist())) == whole and len(kept.wanted)
    assert kept.sought.tolist() == [span != spans[2] for span in whole]
    assert len(kept.ignored) == 3 - len(whole)


def assert_same_with_gradients(found, expected, leaves):
    weights = torch.randn_like(expected)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, leaves, weights) for each in (found, expected)))


@pytest.mark.parametrize("length", [1, 7])
def test_fengs_matcher_and_its_gradients_follow_its_equations_in_each_direction(length):
    m, (steps, support) = Matcher(4), (torch.randn(rows, 4, requires_grad=True) for rows in (length, 3))
    m.state.weight.data *= 10  # so that the attention depends clearly on the last state

    def run(cell, sequence):
        state, outputs = (torch.zeros(4), torch.zeros(4)), []
        for h in sequence:
            logits = torch.cat(
                [m.attend(torch.tanh(m.key(u) + m.step(h) + m.state(state[0]))) for u in support]
            )
            u = logits.softmax(0) @ support
            u, h = u * m.support_gate(h).sigmoid(), h * m.step_gate(u).sigmoid()
            factors = zip(m.factors.weight.split(8), m.factors.bias.split(8), strict=True)
            state = cell(torch.stack([(w @ h + b) @ (w @ u + b) for w, b in factors]), state)
            outputs.append(state[0])
        return torch.stack(outputs)

    expected = torch.cat((run(m.cells[0], steps), run(m.cells[1], steps.flip(0)).flip(0)), 1)
    assert_same_with_gradients(m(steps, support), expected, [steps, support, *m.parameters()])


def test_fengs_labels_share_a_step_and_weigh_the_boundaries():
    wanted, weights = label_steps(targets([(1, 4)], [(4, 5)], ignored=[(5, 6)]), 6)
    outside = [0, 0, 0, 1]
    assert wanted.tolist() == [outside, [0.5, 0, 0.5, 0], [0, 0, 1, 0], [0, 0.5, 0.5, 0], outside, outside]
    assert weights.tolist() == [1, 10, 1, 10, 1, 0]


def test_feng_scores_a_pair_by_its_start_its_end_and_its_mean_inside():
    network, steps, supports = MODELS["feng"](SMALL, 5).eval(), torch.rand(6, 48), torch.rand(1, 2, 48)
    logs, spans = network._log_probabilities(steps, supports).detach(), network.spans(steps, supports)
    expected = {
        (a, b): math.exp(logs[a, 0] + logs[b, 1] + logs[a : b + 1, 2].mean())
        for b in range(6)
        for a in range(b + 1)
    }
    found = {(a, b): score for a, b, score in zip(*(part.tolist() for part in spans), strict=True)}
    assert found == pytest.approx(expected, rel=1e-5)


def test_sst_scores_every_run_of_up_to_96_steps_inside_the_query():
    first, last, _ = MODELS["sst"](SMALL, 5).spans(torch.rand(100, 48), torch.rand(1, 2, 48))
    expected = [(a, b) for a in range(100) for b in range(a, min(a + 96, 100))]
    assert sorted(zip(first.tolist(), last.tolist(), strict=True)) == expected


def test_hus_similarity_starts_as_the_identity_and_attends_to_each_support_alone():
    block = HuFusion(NetworkConfig(channels=8)).similarity.eval()
    proposals, supports = torch.rand(5, 8), torch.rand(3, 2, 8)
    assert torch.equal(block(proposals, supports), proposals.expand(3, -1, -1))
    block.output.reset_parameters()
    for support, result in zip(supports, block(proposals, supports), strict=True):
        h = torch.softmax(block.query(proposals) @ block.key(support).T / 2, 1) @ block.value(support)
        normal = (h - h.mean(1, keepdim=True)) / (h.std(1, keepdim=True) + 1e-6)
        torch.testing.assert_close(result, proposals + block.output(normal.relu()))


def test_hus_graph_reads_only_the_other_supports_and_a_lone_one_is_not_weighed():
    layer, nodes = GraphLayer(4, 3).eval(), torch.rand(2, 4)
    torch.testing.assert_close(layer(nodes), layer.update(torch.cat((nodes, nodes.flip(0)), 1)))
    fusion, proposals = HuFusion(NetworkConfig(channels=8)).eval(), torch.rand(5, 8)
    torch.testing.assert_close(fusion(proposals, torch.rand(1, 2, 8)), fusion.output(proposals).relu())
