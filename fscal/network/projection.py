"""From a frozen encoder's vectors to the network's non-negative features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fscal.network.layers import widened

_SHRINKAGE = 0.3  # of the mean variance, added to every direction before whitening
_FARTHEST = 10  # deviations; a channel that barely moved in training must not drown the others when it does


def _covariance(values: Tensor) -> Tensor:
    rows = values.flatten(0, -2)
    return rows.T @ rows / len(rows)


def _steady_axes(instances: Tensor) -> Tensor:
    """Axes [D, D], first those along which centred instances [N, P, D] differ most but change least."""
    # In float32 the solver may not converge where there are fewer instances than channels.
    dtype, instances = instances.dtype, instances.double()
    variances, directions = torch.linalg.eigh(_covariance(instances - instances.mean(1, keepdim=True)))
    whitening = directions * (variances.clamp(min=0) + _SHRINKAGE * variances.mean() + 1e-3).rsqrt()
    _, axes = torch.linalg.eigh(whitening.T @ _covariance(instances) @ whitening)
    return (whitening @ axes.flip(1)).T.to(dtype)


class Projection(nn.Module):
    """A learned projection is an affine layer and a ReLU. A fixed one keeps the encoder's geometry.

    Trained on a few classes, a layer keeps what tells those classes apart and forgets the rest. The fixed
    one needs no classes, and gives each sign its own channel, so that the ReLU loses nothing.
    """

    grid = 1
    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, channels: int, fixed: bool):
        super().__init__()
        self.fixed = fixed
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.linear = nn.Linear(inputs, channels // 2 if fixed else channels, bias=not fixed)
        self.linear.requires_grad_(not fixed)

    def _standardized(self, values: Tensor) -> Tensor:
        return ((values - self.mean) * self.scale).clamp(-_FARTHEST, _FARTHEST)

    @torch.no_grad()
    def fit(self, instances: Tensor) -> None:
        """Take the statistics from training instances [N, P, D]."""
        rows = instances.flatten(0, 1)
        spread = rows.std(0, correction=0)
        self.mean.copy_(rows.mean(0))
        # A channel that never moved in training must not be magnified when it does.
        self.scale.copy_(1 / torch.where(spread > 1e-6, spread, spread.max().clamp(min=1)))
        if self.fixed:
            axes = _steady_axes(self._standardized(instances))[: self.linear.out_features]
            self.linear.weight.zero_()[: len(axes)] = axes

    def forward(self, clips: Tensor) -> Tensor:
        """[N, T, D] -> [N, C, T, 1, 1]."""
        values = widened(self.linear(self._standardized(clips)))
        if self.fixed:
            values = functional.normalize(values, dim=-1) * values.shape[-1] ** 0.5
            values = torch.cat((values, -values), dim=-1)
        return values.relu().mT[..., None, None]
