"""A stand-in for Zhang et al.'s localization by an image (IJCAI 2019). The design is ours, not theirs."""

import torch
from torch import Tensor, nn

from fscal.network.base import Targets
from fscal.network.baselines.sequence import SequenceModel, boundary_steps, pairs_of_steps, recur
from fscal.network.config import NetworkConfig

_REACH_STEPS = 8
_HEADS = 4


def _sinusoids(steps: Tensor) -> Tensor:
    count, width = steps.shape
    rates = 1e-4 ** (torch.arange(0, width, 2, device=steps.device) / width)
    angles = torch.arange(count, device=steps.device)[:, None] * rates
    return torch.cat((angles.sin(), angles.cos()), 1)


class ZhangStyle(SequenceModel):
    def __init__(self, config: NetworkConfig, input_channels: int):
        super().__init__(config, input_channels)
        width = config.channels // 2
        self.region, self.step = (nn.Linear(config.channels, width) for _ in range(2))
        self.places = nn.Parameter(0.02 * torch.randn(self.stem.grid**2, width))
        self.relate = nn.TransformerEncoderLayer(width, _HEADS, 4 * width, batch_first=True)
        self.layers = nn.ModuleList(nn.TransformerDecoderLayer(width, _HEADS, 4 * width) for _ in range(2))
        self.forwards, self.backwards = (nn.GRU(width, width) for _ in range(2))
        self.start, self.end = (nn.Linear(width, 1, bias=False) for _ in range(2))

    def embed_supports(self, supports: Tensor) -> Tensor:
        """The cells [S, H W, C] of each support's map, averaged over time. A frozen encoder has one."""
        return self.stem(supports).mean(2).flatten(2).mT

    def _log_probabilities(self, steps: Tensor, supports: Tensor) -> tuple[Tensor, Tensor]:
        """Over the steps: that the action starts there, and that it ends there."""
        regions, hidden = self.relate(self.region(supports) + self.places).flatten(0, 1), self.step(steps)
        hidden, index = hidden + _sinusoids(hidden), torch.arange(len(steps), device=steps.device)
        too_far = (index[:, None] - index).abs() > _REACH_STEPS
        for layer in self.layers:
            hidden = layer(hidden, regions, tgt_mask=too_far)
        forwards = recur(self.forwards, hidden)[0]
        backwards = recur(self.backwards, hidden.flip(0))[0].flip(0)
        return self.start(forwards)[:, 0].log_softmax(0), self.end(backwards)[:, 0].log_softmax(0)

    def loss(self, steps: Tensor, supports: Tensor, targets: Targets) -> Tensor:
        """Several instances share the probability. With none, every step does."""
        starts, ends = self._log_probabilities(steps, supports)
        if not targets.negative:
            first, last = boundary_steps(targets.wanted, len(steps))
            starts, ends = starts[first], ends[last]
        return -starts.mean() - ends.mean()

    def spans(self, steps: Tensor, supports: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        starts, ends = self._log_probabilities(steps, supports)
        first, last = pairs_of_steps(len(steps), steps.device)
        return first, last, (starts[first] + ends[last]).exp()
