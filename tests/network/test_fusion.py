import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from fscal.network.config import NetworkConfig
from fscal.network.fusion import Fusion
from fscal.training.presets import PRESETS

WIDTH = 16
shapes = st.tuples(st.integers(1, 9), st.integers(1, 6), st.integers(1, 4))


def fusion(**switches):
    torch.manual_seed(0)
    return Fusion(NetworkConfig(channels=WIDTH, **switches)).eval()


def features(proposals, shots, parts):
    return torch.rand(proposals, WIDTH), torch.rand(shots, parts, WIDTH)


def reference_block(block, x, y):
    h = torch.softmax(block.query(x) @ block.key(y).T / WIDTH**0.5, dim=1) @ block.value(y)
    return x + block.output(torch.relu((h - h.mean(1, keepdim=True)) / (h.std(1, keepdim=True) + 1e-6)))


@pytest.mark.parametrize("count", [7, 20])  # fewer and more proposals than parts
@pytest.mark.parametrize(("enhance", "align", "match"), list(itertools.product([True, False], repeat=3)))
def test_every_combination_of_modules_follows_the_equations(enhance, align, match, count):
    module = fusion(enhance=enhance, align=align, match=match)
    proposals, supports = features(count, 3, 4)
    z, e_s = proposals, supports.reshape(12, WIDTH)
    if enhance:
        z, e_s = reference_block(module.enhance[0], z, e_s), reference_block(module.enhance[1], e_s, z)
    if align:
        for k in range(3):
            z = reference_block(module.align[k], z, e_s)
    else:
        z = z + e_s.mean(0)
    if match:
        f, p = proposals[:, None], supports.mean(1)[None]
        m = functional.cosine_similarity(f, p, dim=2) * torch.sigmoid(-0.01 * (f - p).norm(dim=2))
        z = z * m.mean(1)[:, None]
    torch.testing.assert_close(module(proposals, supports), z)


@given(shapes)
def test_one_set_of_weights_takes_any_shape_and_any_order(shape):
    module = fusion()
    proposals, supports = features(*shape)
    fused, order = module(proposals, supports), torch.randperm(shape[0])
    assert fused.shape == proposals.shape
    torch.testing.assert_close(module(proposals, supports[torch.randperm(shape[1])]), fused)
    torch.testing.assert_close(module(proposals[order], supports), fused[order])


@given(shapes)
def test_matching_weighs_non_negative_features_by_at_most_a_half(shape):
    proposals, supports = features(*shape)
    weights = fusion()(proposals, supports) / fusion(match=False)(proposals, supports)
    assert weights.min() >= 0 and weights.max() <= 0.5 + 1e-6


def test_the_papers_fusion_has_five_blocks_of_its_size():
    with torch.device("meta"):
        module = Fusion(PRESETS["paper"].network)
    assert sum(parameter.numel() for parameter in module.parameters()) == 5 * 1_050_624


def test_gradients_stay_finite_when_a_block_gathers_a_constant():
    module = fusion()
    for block in module.align:
        torch.nn.init.zeros_(block.value.weight), torch.nn.init.zeros_(block.value.bias)
    module(*features(3, 2, 2)).sum().backward()
    assert all(p.grad.isfinite().all() for p in module.parameters())
