"""Cross-gated bilinear matching, from Feng et al., "Video Re-localization" (ECCV 2018)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fscal.network.base import Targets
from fscal.network.baselines.feng_matcher import Matcher
from fscal.network.baselines.sequence import SequenceModel, boundary_steps, pairs_of_steps, recur
from fscal.network.config import NetworkConfig

START, END, INSIDE, OUTSIDE = range(4)
_BOUNDARY_WEIGHT = 10.0


def label_steps(targets: Targets, steps: int) -> tuple[Tensor, Tensor]:
    """Each step's target [T, 4], uniform over the labels that hold for it, and its weight [T]."""
    index = torch.arange(steps, device=targets.segments.device)[:, None]
    first, last = boundary_steps(targets.wanted, steps)
    inside = ((index >= first) & (index <= last)).any(1)
    holds = torch.stack(((index == first).any(1), (index == last).any(1), inside, ~inside), 1).float()
    ignored = ((index + 0.5 > targets.ignored[:, 0]) & (index + 0.5 < targets.ignored[:, 1])).any(1)
    weights = torch.where(holds[:, :INSIDE].any(1), _BOUNDARY_WEIGHT, 1.0) * (inside | ~ignored)
    return holds / holds.sum(1, keepdim=True), weights


class Feng(SequenceModel):
    """It was made for one support. Several are encoded apart and attended to together."""

    def __init__(self, config: NetworkConfig, input_channels: int):
        super().__init__(config, input_channels)
        width = config.channels // 4
        self.encoder = nn.LSTM(config.channels, width, batch_first=True)
        self.matcher = Matcher(width)
        self.aggregator = nn.LSTM(2 * width, width)
        self.classify = nn.Linear(width, 4)

    def _log_probabilities(self, steps: Tensor, supports: Tensor) -> Tensor:
        query, support = (
            functional.dropout(recur(self.encoder, clips)[0].flatten(0, 1), 0.4, self.training)
            for clips in (steps[None], supports)
        )
        matched = functional.dropout(recur(self.matcher, query, support), 0.2, self.training)
        return self.classify(recur(self.aggregator, matched)[0]).log_softmax(1)

    def loss(self, steps: Tensor, supports: Tensor, targets: Targets) -> Tensor:
        wanted, weights = label_steps(targets, len(steps))
        return -((wanted * self._log_probabilities(steps, supports)).sum(1) * weights).mean()

    def spans(self, steps: Tensor, supports: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logs = self._log_probabilities(steps, supports).double()
        first, last = pairs_of_steps(len(steps), steps.device)
        sums = functional.pad(logs[:, INSIDE].cumsum(0), (1, 0))
        inside = (sums[last + 1] - sums[first]) / (last + 1 - first)
        return first, last, (logs[first, START] + logs[last, END] + inside).exp()
