"""Every model has the tensors that release 0.1.0 stored, and computes with them what that release did.

released_models.json holds `summary` as commit 6ebd2fa gives it. Never write it anew.
"""

import json
from pathlib import Path

import pytest

from tests.network.episodes import detections_of, losses_of, small_model

RELEASED = json.loads(Path(__file__).with_name("released_models.json").read_text())


def summary(name, preset):
    network = small_model(name, preset)
    losses = losses_of(network, preset)
    sum(losses.values()).backward()
    trained = {key: p for key, p in network.named_parameters() if p.requires_grad}
    return {
        "tensors": {key: list(tensor.shape) for key, tensor in network.state_dict().items()},
        "gradients": {key: 0 if p.grad is None else p.grad.norm().item() for key, p in trained.items()},
        "losses": {key: loss.item() for key, loss in losses.items()},
        "detections": detections_of(network).flatten().tolist(),
    }


@pytest.mark.parametrize("case", RELEASED)
def test_a_model_is_the_released_one(case):
    found, released = summary(*case.split()), RELEASED[case]
    assert found["tensors"] == released["tensors"]
    assert list(found["gradients"]) == list(released["gradients"])  # a state numbers Adam's moments so
    assert found["gradients"] == pytest.approx(released["gradients"], rel=1e-3, abs=1e-6)
    assert found["losses"] == pytest.approx(released["losses"], rel=1e-4)
    assert found["detections"] == pytest.approx(released["detections"], rel=1e-4, abs=1e-6)
