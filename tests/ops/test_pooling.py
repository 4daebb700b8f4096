import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fscal import ops
from tests.ops import references
from tests.ops.inputs import PRECISIONS, SEEDS, random_rois, value_and_gradients

LAYOUTS = {
    "contiguous": lambda features: features,
    "channels last": lambda features: features.mT.contiguous().mT,
    "strided": lambda features: features.repeat_interleave(2, 2)[:, :, ::2],
    "sliced": lambda features: torch.cat([features, features], 1).mT.contiguous().mT[:, : features.shape[1]],
    "broadcast": lambda features: features[:1].expand_as(features),
}
SHAPES = st.tuples(st.integers(1, 3), st.sampled_from([1, 5, 16, 37, 64, 131]), st.integers(1, 150))
both = pytest.mark.parametrize("pool", [ops.roi_pool, ops.roi_align])


def compare(pool, reference, backend, shape, layout, rois, *options):
    values = (torch.randn(shape, dtype=rois.dtype) * 2).round()  # coarse, so that maxima tie
    features = LAYOUTS[layout](values.to(backend))
    found = value_and_gradients(lambda x: pool(x, rois.to(backend), *options), features)
    expected = value_and_gradients(lambda x: reference(x, rois, *options), features.cpu())
    tolerance = 1e-4 if rois.dtype == torch.float32 else 1e-10
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)


@given(SHAPES, st.sampled_from(list(LAYOUTS)), st.integers(1, 20), st.integers(1, 19), PRECISIONS, SEEDS)
def test_roi_pool(backend, shape, layout, count, bins, dtype, seed):
    torch.manual_seed(seed)
    rois = random_rois(count, shape[0], shape[2], dtype, grid=1 + 7 * (seed % 2))
    compare(ops.roi_pool, references.roi_pool, backend, shape, layout, rois, bins)


@given(
    SHAPES,
    st.sampled_from(list(LAYOUTS)),
    st.integers(1, 30),
    st.integers(1, 19),
    st.sampled_from([0, 0, 1, 2, 7, 40]),
    PRECISIONS,
    SEEDS,
)
def test_roi_align(backend, shape, layout, count, bins, sampling_ratio, dtype, seed):
    torch.manual_seed(seed)
    rois = random_rois(count, shape[0], shape[2], dtype)
    rois[:, 1:] += 2**-9  # or rounding would decide whether a sample exactly one step outside counts
    compare(ops.roi_align, references.roi_align, backend, shape, layout, rois, bins, sampling_ratio)


@pytest.mark.parametrize("bins", [1, 3])
@pytest.mark.parametrize("name", ["roi_pool", "roi_align"])
def test_many_wide_rois_on_threads(backend, threads, name, bins):
    threads(3)
    rois = random_rois(250, 1, 200, grid=1)
    compare(getattr(ops, name), getattr(references, name), backend, (1, 70, 200), "contiguous", rois, bins)


@pytest.mark.parametrize("channels", [16, 83])
def test_every_number_of_bins_lands_in_its_place(backend, channels):
    features = torch.randn(1, channels, 50, device=backend)
    for bins in range(1, 51):
        rois = torch.tensor([[0.0, 0, bins], [0, 50 - bins, 50]], device=backend)
        pooled, grad = value_and_gradients(partial(ops.roi_align, rois=rois, bins=bins), features)
        expected = value_and_gradients(lambda x, n=bins: torch.cat([x[..., :n], x[..., -n:]]), features)
        torch.testing.assert_close([pooled, grad], expected)


@pytest.mark.parametrize("channels", [9, 68, 100])
@pytest.mark.parametrize("name", ["roi_pool", "roi_align"])
@pytest.mark.parametrize("last", [[1, 700, 1203], [1, 0, 1200]], ids=["with gaps", "without gaps"])
def test_few_rois_over_long_sequences(backend, threads, name, channels, last):
    threads(3)
    first = [[0.0, 0, 1200]] if last[1] == 0 else [[0.0, 3, 500], [0, 450, 450], [0, 800, 803]]
    rois, shape = torch.tensor([*first, [1, 20, 300], [1, 100, 320], last]), (2, channels, 1200)
    torch.full(shape, math.nan)  # so that memory which is left uncleared is not zero by chance
    compare(getattr(ops, name), getattr(references, name), backend, shape, "contiguous", rois, 4)


def test_gradient_of_a_wide_bin_goes_to_its_first_nan(backend):
    features = torch.ones(1, 1, 60, device=backend)
    features[0, 0, [10, 20, 30]] = torch.tensor([5, math.nan, math.nan], device=backend)
    rois = torch.tensor([[0.0, 2, 50]], device=backend)
    assert value_and_gradients(lambda x: ops.roi_pool(x, rois, 1), features)[1].nonzero().tolist() == [
        [0, 0, 20]
    ]


@pytest.mark.parametrize("sampling_ratio", [0, 2])
def test_roi_align_agrees_with_torchvision(device, sampling_ratio):
    vision = pytest.importorskip("torchvision.ops", exc_type=ImportError)
    features, rois = torch.randn(2, 3, 40, device=device), random_rois(300, 2, 40, grid=4096).to(device)
    boxes = torch.stack([rois[:, 0], rois[:, 1], rois[:, 1] * 0, rois[:, 2], rois[:, 1] * 0 + 1], 1)
    expected = vision.roi_align(features[:, :, None], boxes, (1, 5), 1, sampling_ratio, aligned=True)
    torch.testing.assert_close(
        ops.roi_align(features, rois, 5, sampling_ratio), expected[:, :, 0], atol=1e-4, rtol=0
    )


def test_whole_number_edges_are_exact(backend):
    ramp = torch.arange(100.0, device=backend).view(1, 1, -1)
    rois = torch.tensor([[0.0, 3, 3 + length] for length in range(1, 97)], device=backend)
    for bins in (3, 7, 11, 49):
        lasts = [[2 - (-(k + 1) * length // bins) for k in range(bins)] for length in range(1, 97)]
        firsts = [[3 + k * length // bins for k in range(bins)] for length in range(1, 97)]
        assert ops.roi_pool(ramp, rois, bins)[:, 0].tolist() == lasts
        assert (-ops.roi_pool(-ramp, rois, bins))[:, 0].tolist() == firsts


@both
def test_gradcheck(device, pool):
    features = torch.randn(2, 2, 12, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradcheck(partial(pool, rois=random_rois(6, 2, 12).to(device), bins=3), features)


@both
@pytest.mark.parametrize("shape", [(1, 300, 64), (9, 40, 64)])
def test_same_bits_on_any_number_of_threads(device, threads, pool, shape):
    features, rois = torch.randn(shape, device=device), random_rois(500, shape[0], 64).to(device)
    results = []
    for count in (1, 2, 5):
        threads(count)
        results.append(value_and_gradients(lambda x: pool(x, rois, 2), features))
    torch.testing.assert_close(results[1:], results[:1] * 2, rtol=0, atol=0)


@both
def test_nan_reaches_only_the_bins_that_read_it(backend, pool):
    features = torch.ones(1, 1, 300, device=backend)
    features[0, 0, 150] = math.nan
    rois = torch.tensor([[0.0, 0, 140], [0, 10, 290], [0, 160, 300]] * 100, device=backend)
    assert pool(features, rois, 1).isnan().flatten().tolist() == [False, True, False] * 100


def test_means_stay_precise_late_in_a_long_sequence(device):
    features = torch.full((1, 1, 1_000_000), 1000.1, device=device)
    rois = torch.tensor([[0, 0, 1e6]] * 50 + [[0, 999_990.5, 999_993]], device=device)
    torch.testing.assert_close(ops.roi_align(features, rois, 500)[-1], features[0, :, :500])


@both
@pytest.mark.parametrize(("shape", "count"), [((2, 3, 5), 0), ((0, 3, 5), 0), ((2, 0, 5), 4), ((2, 3, 0), 4)])
def test_empty_input(device, pool, shape, count):
    rois = random_rois(count, 2, 5).to(device)
    found = value_and_gradients(lambda x: pool(x, rois, 2), torch.ones(shape, device=device))
    torch.testing.assert_close(found, [torch.zeros(count, shape[1], 2), torch.zeros(shape)])


@both
def test_broadcast_gradient(device, pool):
    features, rois = torch.randn(2, 5, 9, device=device, requires_grad=True), random_rois(8, 2, 9).to(device)
    pooled = pool(features, rois.T.contiguous().T, 3)
    (expected,) = torch.autograd.grad(pool(features, rois, 3), features, torch.ones_like(pooled))
    pooled.sum().backward()
    assert pooled.is_contiguous()
    assert torch.equal(features.grad, expected)


@both
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_keeps_times_exact(device, pool, dtype):
    features = torch.randn(1, 3, 5000, device=device).to(dtype)
    rois = torch.tensor([[0, 4097.25, 4103.5]], device=device)
    found = value_and_gradients(lambda x: pool(x, rois, 2), features)
    torch.testing.assert_close(
        found, value_and_gradients(lambda x: pool(x.float(), rois, 2).to(dtype), features)
    )


@both
def test_offsets_beyond_32_bits(device, pool):
    # Untouched memory costs nothing on the CPU.
    if device.type == "cuda" and torch.cuda.get_device_properties(device).total_memory < 11e9:
        pytest.skip("no GPU with 12 GB")
    features = torch.empty(2**31 + 64, device=device).as_strided((2, 4, 8), (2**31, 8, 1))
    features.copy_(torch.randn(2, 4, 8))
    rois = torch.tensor([[1.0, 1, 7]], device=device)
    assert torch.equal(pool(features, rois, 2), pool(features.contiguous(), rois, 2))


@both
@pytest.mark.parametrize(
    ("roi", "cause"),
    [((batch, 0, 1), "batch index") for batch in (-1, 2, 0.5, math.nan, math.inf)]
    + [
        ((0, math.nan, 1), "NaN"),
        ((0, 0, math.inf), "infinite"),
        ((0, 2, 1), "ends before"),
        ((0, 0, 1e20), "further"),
    ],
)
def test_bad_rois_are_named(pool, roi, cause):
    with pytest.raises(ValueError, match=f"RoI 1 .*{cause}"):
        pool(torch.ones(2, 1, 4), torch.tensor([(0.0, 0, 1), roi]), 2)


@pytest.mark.parametrize(
    "change",
    [{"features": torch.ones(4, 4)}, {"rois": torch.ones(1, 5)}, {"bins": 0}, {"sampling_ratio": -1}],
)
def test_bad_arguments(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        ops.roi_align(**{"features": torch.ones(1, 1, 4), "rois": torch.zeros(1, 3), "bins": 1} | change)
