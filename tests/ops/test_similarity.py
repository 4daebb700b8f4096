import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fscal import ops
from tests.ops import references
from tests.ops.inputs import PRECISIONS, SEEDS, value_and_gradients


def compare(backend, proposals, supports, scale, tolerance):
    found = value_and_gradients(
        lambda *x: ops.matching_similarity(*x, scale), proposals.to(backend), supports.to(backend)
    )
    expected = value_and_gradients(
        lambda *x: references.matching_similarity(*x, scale), proposals.double(), supports.double()
    )
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance, check_dtype=False)


@given(
    st.integers(0, 80),
    st.integers(0, 80),
    st.integers(2, 140),
    st.sampled_from([0, 0.01, 2]),
    PRECISIONS,
    SEEDS,
)
def test_matches_the_definition(backend, rows, columns, channels, scale, dtype, seed):
    torch.manual_seed(seed)
    proposals, supports = (
        torch.randn(channels, rows, dtype=dtype).T,
        torch.randn(columns, channels, dtype=dtype),
    )
    compare(backend, proposals, supports, scale, 1e-4 if dtype == torch.float32 else 1e-11)


def test_many_pairs_on_threads(backend, threads):
    threads(3)
    compare(backend, torch.randn(301, 37), torch.randn(259, 37), 0.01, 1e-5)


@pytest.mark.parametrize("gap", [0, 1e-4, 1e-2, 1])
@pytest.mark.parametrize("count", [6, 200])  # a GPU takes many pairs by a matrix product
def test_near_equal_vectors_do_not_cancel(backend, gap, count):
    supports = torch.randn(count, 512) * 10
    compare(backend, supports + gap * torch.randn(count, 512), supports, 1, 1e-5)


@pytest.mark.parametrize("gap", [0, 1e-2, 1])
def test_allowing_tf32_costs_only_its_own_rounding(gpu, gap):
    supports = torch.randn(200, 512) * 10
    torch.set_float32_matmul_precision("high")
    try:
        compare(gpu, supports + gap * torch.randn(200, 512), supports, 0.01, 1e-3)
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_zero_vectors_score_zero_and_get_no_gradient(backend, dtype):
    vectors = torch.tensor([[0, 0, 0], [1, 2, 3]], dtype=dtype, device=backend)
    scores, *gradients = value_and_gradients(ops.matching_similarity, vectors, vectors)
    torch.testing.assert_close(scores, torch.tensor([[0, 0], [0, 0.5]], dtype=dtype))
    torch.testing.assert_close(gradients, [torch.zeros(2, 3, dtype=dtype)] * 2)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_does_not_overflow(device, dtype):
    vectors = torch.full((1, 512), 300, dtype=dtype, device=device)
    torch.testing.assert_close(ops.matching_similarity(vectors, vectors), vectors.new_full((1, 1), 0.5))


def test_nan_stays_in_its_row(backend):
    proposals = torch.ones(3, 20, device=backend)
    proposals[1, 7] = math.nan
    assert ops.matching_similarity(proposals, proposals[:1]).isnan().flatten().tolist() == [
        False,
        True,
        False,
    ]


def test_gradcheck(device):
    inputs = [
        torch.randn(count, 5, dtype=torch.float64, device=device, requires_grad=True) for count in (4, 3)
    ]
    assert torch.autograd.gradcheck(lambda *x: ops.matching_similarity(*x, 0.3), inputs)


def test_bad_input():
    with pytest.raises(ValueError, match=r"not \[2, 3\] and \[2, 4\]"):
        ops.matching_similarity(torch.ones(2, 3), torch.ones(2, 4))
    with pytest.raises(ValueError, match="distance_scale"):
        ops.matching_similarity(torch.ones(2, 3), torch.ones(2, 3), -1)
