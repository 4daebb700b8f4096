import pytest
import torch
from torch.nn import functional

from fscal.network.projection import Projection


@pytest.mark.parametrize("noise", [0, 1e-5])
def test_a_channel_that_was_idle_in_training_does_not_drown_the_others(noise):
    torch.manual_seed(0)
    instances = torch.randn(100, 1, 256) + 0.3 * torch.randn(100, 4, 256)
    instances[..., 0] *= noise
    projection, woken = Projection(256, 64, fixed=True), instances.clone()
    projection.fit(instances)
    woken[..., 0] = 1
    assert functional.cosine_similarity(projection(instances), projection(woken)).mean() > 0.8
