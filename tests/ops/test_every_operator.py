"""What holds for all operators alike. The inputs are small, yet reach every CUDA kernel."""

import pytest
import torch

from fscal import ops
from tests.ops.inputs import detections, random_rois, value_and_gradients


def candidates(layout, count):
    return lambda: detections(layout, count)


def features(channels_last=False, count=30):
    values = torch.randn(2, 40, 50)
    return values.mT.contiguous().mT if channels_last else values, random_rois(count, 2, 50)


def vectors(rows, columns):
    return lambda: (torch.randn(rows, 20), torch.randn(columns, 20))


def grouped(select):
    return lambda segments, scores: select(segments, scores, (scores * 64).long() % 3)


# Each maps to its inputs, a call with a result of fixed shape, and how many inputs get a gradient.
CALLS = {
    "capped nms": (candidates("dense", 1500), lambda *x: ops.nms(*x, 0.7, 300, padded=True), 0),
    "nms": (candidates("staircase", 8300), lambda *x: ops.nms(*x, 0.3, padded=True), 0),
    "batched_nms": (candidates("dense", 8300), grouped(lambda *x: ops.batched_nms(*x, 0.5, padded=True)), 0),
    "soft_nms": (candidates("dense", 5000), lambda *x: ops.soft_nms(*x, max_output=20, padded=True)[0], 0),
    "grouped soft_nms": (
        candidates("sparse", 100),
        grouped(lambda s, x, groups: ops.soft_nms(s, x, method="linear", groups=groups, padded=True)[1]),
        0,
    ),
    "vote_boundaries": (candidates("dense", 200), lambda s, x: ops.vote_boundaries(s[:9], s, x, 0.5), 0),
    "segment_iou": (lambda: (detections("dense", 50)[0], detections("dense", 7)[0]), ops.segment_iou, 2),
    "roi_pool": (features, lambda *x: ops.roi_pool(*x, 3), 1),
    "roi_align": (lambda: features(channels_last=True), lambda *x: ops.roi_align(*x, 3), 1),
    "sorted roi_pool": (lambda: features(count=4100), lambda *x: ops.roi_pool(*x, 1), 1),
    "similarity": (vectors(100, 5), ops.matching_similarity, 2),
    "similarity by product": (vectors(260, 257), ops.matching_similarity, 2),
}
pytestmark = pytest.mark.parametrize("name", CALLS)


def run(name, inputs):
    _, call, trained = CALLS[name]
    if not trained:
        return [call(*inputs).cpu()]
    return value_and_gradients(lambda *leaves: call(*leaves, *inputs[trained:]), *inputs[:trained])


def make_inputs(name, device, dtype=torch.float32):
    return [tensor.to(device, dtype) for tensor in CALLS[name][0]()]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_is_float32_rounded_once(device, name, dtype):
    inputs = make_inputs(name, device, dtype)
    found, expected = run(name, inputs), run(name, [tensor.float() for tensor in inputs])
    for narrow, wide in zip(found, expected, strict=True):
        assert torch.equal(narrow, wide.to(narrow.dtype))


def test_autocast_changes_no_bit(device, name):
    inputs = make_inputs(name, device)
    with torch.autocast(device.type, torch.bfloat16):
        found = run(name, inputs)
    torch.testing.assert_close(found, run(name, inputs), rtol=0, atol=0)


def test_strides_of_inputs_and_gradients_do_not_matter(device, name):
    _, call, trained = CALLS[name]
    plain = make_inputs(name, device)
    strided = [torch.stack([x, x]).transpose(0, -1).contiguous().transpose(0, -1)[1] for x in plain]
    for tensor in plain[:trained] + strided[:trained]:
        tensor.requires_grad_()
    found, expected = call(*strided), call(*plain)
    torch.testing.assert_close(found, expected)
    if trained:
        torch.testing.assert_close(
            torch.autograd.grad(found.sum(), strided[:trained]),
            torch.autograd.grad(expected, plain[:trained], torch.ones_like(expected)),
        )


def test_same_bits_under_the_determinism_switch(device, name):
    """The switch also fills new tensors with NaN, which shows any part of a result left unwritten."""
    inputs = make_inputs(name, device)
    expected = run(name, inputs)
    torch.use_deterministic_algorithms(True)
    try:
        found = run(name, inputs)
    finally:
        torch.use_deterministic_algorithms(False)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_gpu_agrees_with_the_cpu(gpu, name, dtype):
    inputs = make_inputs(name, "cpu", dtype)
    tolerance = 0 if "nms" in name else 1e-4 if dtype == torch.float32 else 1e-10
    found = run(name, [tensor.to(gpu) for tensor in inputs])
    torch.testing.assert_close(found, run(name, inputs), rtol=tolerance, atol=tolerance)


def test_gpu_graph_replays_on_new_values(gpu, name):
    """Capturing fails if the host waits for the device, and misses any work on another stream."""
    call, graph = CALLS[name][1], torch.cuda.CUDAGraph()
    inputs, later = make_inputs(name, gpu), make_inputs(name, gpu)
    expected = call(*later)
    with torch.cuda.graph(graph):
        found = call(*inputs)
    for tensor, values in zip(inputs, later, strict=True):
        tensor.copy_(values)
    graph.replay()
    assert torch.equal(found, expected)
