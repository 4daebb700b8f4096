"""Inputs that several test files share."""

import torch
from hypothesis import strategies as st

PRECISIONS = st.sampled_from([torch.float32, torch.float64])
SEEDS = st.integers(0, 2**31)
THRESHOLDS = st.sampled_from([0, 1e-4, 0.1, 1 / 3, 0.5, 0.7, 0.9, 1])
LAYOUTS = ["dense", "sparse", "ties", "staircase", "outlier", "spanning", "identical", "late", "near ties"]


def detections(layout, count, dtype=torch.float32):
    starts, lengths, scores = torch.rand(3, count, dtype=dtype)
    starts, lengths = starts * (100 if layout == "dense" else 2 * count) - 20, 60**lengths
    if layout == "ties":
        starts, lengths, scores = (starts / 8).round(), (lengths / 4).floor(), (scores * 3).round()
    elif layout == "staircase":
        starts = torch.arange(count, dtype=dtype)
        lengths, scores = torch.full_like(starts, 2), 1 - starts / count
    elif layout == "outlier":
        starts[:1], lengths[:1] = 1e30, 1e29
    elif layout == "spanning":
        starts[:1], lengths[:1], scores[:1] = -100, 3 * count + 200, 0.01
    elif layout == "identical":
        starts, lengths, scores = torch.ones(3, count, dtype=dtype)
    elif layout == "late":
        starts += 2**23  # where float32 has only whole numbers
    elif layout == "near ties":
        scores = 0.5 + scores * 1e-4
        scores[:1] = 1e-30
    return torch.stack([starts, starts + lengths], 1), scores


def random_rois(count, batches, steps, dtype=torch.float32, grid=8):
    """RoIs on a grid of 1/`grid` steps; some are empty, and some reach or lie outside."""
    starts = torch.rand(count, dtype=dtype) * (steps + 6) - 4
    bounds = torch.stack([starts, starts + torch.rand(count) ** 2 * (steps + 4)], 1)
    return torch.cat([torch.randint(batches, (count, 1)), (bounds * grid).round() / grid], 1)


def value_and_gradients(function, *inputs):
    """The output and the gradients under a fixed random weighting, on the CPU."""
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function(*leaves)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1))
    weights = weights.half().bfloat16().to(output)  # the same numbers in every precision
    return [tensor.detach().cpu() for tensor in (output, *torch.autograd.grad(output, leaves, weights))]
