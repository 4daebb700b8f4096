import numpy as np
import pytest
import torch

from fscal.network.attention import AttentionBlock


@pytest.mark.parametrize("size", [1, 1e-6])  # of the values; at the second, the epsilon counts
def test_a_block_follows_the_authors_equations(size):
    torch.manual_seed(0)
    block, rows, context = AttentionBlock(16, 0.2).double().eval(), np.eye(5, 16), np.tri(9, 16)
    for parameter in block.value.parameters():
        parameter.data *= size
    weights = {name: tensor.numpy() for name, tensor in block.state_dict().items()}

    def affine(name, values):
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    shares = np.exp(affine("query", rows) @ affine("key", context).T / 4)
    h = shares / shares.sum(1, keepdims=True) @ affine("value", context)
    h = (h - h.mean(1, keepdims=True)) / (h.std(1, ddof=1, keepdims=True) + 1e-6)
    expected = rows + affine("output", h.clip(0))
    np.testing.assert_allclose(block(torch.tensor(rows), torch.tensor(context)).detach(), expected)
