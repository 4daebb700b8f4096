"""What only a real GPU can show."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from fscal import ops
from tests.ops.inputs import LAYOUTS, detections, random_rois


def python(script):
    """In a process of its own, since these failures spoil a process's later work on the GPU."""
    start = "import torch; from fscal.ops import *; x = torch.ones(1, 3, 3).cuda()\n"
    folder = Path(ops.__file__).parents[2]
    return subprocess.run([sys.executable, "-c", start + script], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_same_indices_as_the_cpu(gpu, layout):
    segments, scores = detections(layout, 200_000)
    for threshold in (0.1, 0.7):
        assert torch.equal(
            ops.nms(segments.to(gpu), scores.to(gpu), threshold).cpu(), ops.nms(segments, scores, threshold)
        )


def test_side_stream_on_the_last_device(gpu):
    last = torch.device("cuda", torch.cuda.device_count() - 1)
    segments, scores = detections("sparse", 5000)
    inputs, late = (segments.to(last), scores.to(last)), torch.zeros(5000, device=last)
    torch.cuda.synchronize(last)
    with torch.cuda.stream(torch.cuda.Stream(last)):
        ops.nms(*inputs, 0.5)  # loading kernels and taking new memory may wait for all streams
        torch.cuda._sleep(100_000_000)  # on another stream the kernels would read zeros
        late.copy_(inputs[1])
        with torch.cuda.device(0):
            found = ops.nms(inputs[0], late, 0.5).cpu()
    assert torch.equal(found, ops.nms(segments, scores, 0.5))


def test_a_wait_in_a_graph_is_refused_and_leaves_no_error_behind(gpu):
    result = python("""
candidates = x[0, :, :2].clone(), x[0, :, 0].clone(), 0.5
before = nms(*candidates)
try:
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        try:
            nms(*candidates)
        except RuntimeError as error:
            print(error)
except RuntimeError:
    pass
print("the same:", nms(*candidates).tolist() == before.tolist(), flush=True)
""")
    assert "padded=True" in result.stdout, result.stderr
    assert "the same: True" in result.stdout, result.stderr


def test_outputs_beyond_32_bits(gpu):
    if torch.cuda.get_device_properties(gpu).total_memory < 11e9:
        pytest.skip("no GPU with 12 GB")
    torch.cuda.empty_cache()
    segments, rois = detections("dense", 46_400)[0].to(gpu), random_rois(2**15 + 1, 1, 9).to(gpu)
    assert torch.equal(ops.segment_iou(segments, segments)[-1:], ops.segment_iou(segments[-1:], segments))
    features, rois[-1] = torch.randn(1, 2**14, 9, device=gpu), rois.new_tensor([0, 1, 8])
    assert torch.equal(ops.roi_pool(features, rois, 4)[-1:], ops.roi_pool(features, rois[-1:], 4))


def test_mixed_devices_are_refused(gpu):
    with pytest.raises(ValueError, match="one device"):
        ops.nms(torch.ones(1, 2, device=gpu), torch.ones(1), 0.5)


@pytest.mark.parametrize("call", ["nms(x[0, :, :2] / 0, x[0, :, 0], 0.5)", "roi_align(x, x[0], 2)"])
def test_bad_values_fail_an_assertion(gpu, call):
    result = python(f"print({call}.cpu())")
    assert result.returncode != 0
    assert "device-side assert" in result.stderr
