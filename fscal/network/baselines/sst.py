"""SST (Buch et al., CVPR 2017), with the fusion layer that the paper adds so that it reads supports."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fscal import ops
from fscal.network.base import Targets
from fscal.network.baselines.sequence import SequenceModel, recur
from fscal.network.config import NetworkConfig

_LONGEST_STEPS = 96
_POSITIVE, _CLEAR = 0.5, 0.3  # overlaps


class SST(SequenceModel):
    def __init__(self, config: NetworkConfig, input_channels: int):
        super().__init__(config, input_channels)
        width = config.channels
        self.encoder = nn.ModuleList(nn.GRU(width, width) for _ in range(2))
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, _LONGEST_STEPS))

    def _encode(self, steps: Tensor) -> Tensor:
        for layer in self.encoder:
            steps = recur(layer, steps)[0]
        return steps

    def _logits(self, steps: Tensor, supports: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Output k of a step is for the k + 1 steps that end with it, unless they start before the query."""
        query = self._encode(steps)
        support = self._encode(supports.transpose(0, 1)).mean((0, 1)).expand_as(query)
        logits = self.head(torch.cat((query, support, query * support), 1))
        last, extra = torch.tril_indices(*logits.shape, device=steps.device)
        return last - extra, last, logits[last, extra]

    def loss(self, steps: Tensor, supports: Tensor, targets: Targets) -> Tensor:
        first, last, logits = self._logits(steps, supports)
        segments = torch.stack((first, last + 1), 1).float()
        positive = (ops.segment_iou(segments, targets.wanted) >= _POSITIVE).any(1)
        negative = ~positive & (ops.segment_iou(segments, targets.ignored) < _CLEAR).all(1)
        weights = sum(group / group.sum().clamp(min=1) for group in (positive, negative)) / 2
        errors = functional.binary_cross_entropy_with_logits(logits, positive.float(), reduction="none")
        return (errors * weights).sum()

    def spans(self, steps: Tensor, supports: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first, last, logits = self._logits(steps, supports)
        return first, last, logits.sigmoid()
