"""Small models and an episode whose numbers depend on no version of torch."""

from dataclasses import replace
from zlib import crc32

import numpy as np
import torch

from fscal.network.base import Targets, Window
from fscal.network.models import MODELS
from fscal.training.presets import PRESETS

STEPS, INPUTS = 12, 6
NARROW = {
    "channels": 16,
    "proposal_channels": 8,
    "head_channels": 8,
    "anchors": (1, 3, 7),
    "window_steps": 16,
}


def numbers(name, *shape):
    return torch.tensor(np.random.RandomState(crc32(name.encode())).standard_normal(shape)).float()


def small_model(name, preset="recommended"):
    """Without dropout. Its weights are larger than a new one's, whose scores differ only by rounding."""
    network = MODELS[name](replace(PRESETS[preset].network, backbone="motion", **NARROW), INPUTS).eval()
    for key, parameter in network.named_parameters():
        parameter.data = numbers(key, *parameter.shape) * 0.7 / parameter.shape[-1] ** 0.5
    return network


def episode():
    """A query, its supports and its targets."""
    spans = torch.tensor([[0.6, 3.2], [4.8, 7.4], [8.4, 10.9]])
    query = Window(numbers("query", STEPS, INPUTS), STEPS - 0.3)
    return (
        query,
        numbers("supports", 3, 2, INPUTS),
        Targets(spans[:2], torch.tensor([False, True]), spans[2:]),
    )


def losses_of(network, preset="recommended"):
    torch.manual_seed(0)
    return network(*episode(), PRESETS[preset].training)


def detections_of(network):
    """Rows of a start, an end and a score. Scores may tie, so their place decides the order."""
    query, supports, _ = episode()
    found = network.detect(query, network.embed_supports(supports))
    order = (found.segments @ torch.tensor([torch.pi, 1.0])).argsort()
    return torch.cat((found.segments, found.scores[:, None]), 1)[order]
