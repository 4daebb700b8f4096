"""What the baselines without proposals share: they read one frozen vector a step and score runs of steps."""

import math
from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from fscal import ops
from fscal.network.base import Candidates, Model, Targets, Window
from fscal.network.config import LossConfig, NetworkConfig
from fscal.network.layers import widened

_KEPT_SPANS = 100
_CROPPED_SHARE = 0.9  # of training queries, so that an action's position says nothing


def recur(layer: nn.Module, *inputs: Tensor) -> Any:
    """Call a recurrent layer outside autocast.

    On CUDA, autocast runs cuDNN's recurrent layers in float16 even when asked for bfloat16, whose loss is
    not scaled. On a CPU it hands an LSTM to oneDNN, which fails if the processor lacks the type.
    """
    with torch.autocast(inputs[0].device.type, enabled=False):
        return layer(*map(widened, inputs))


def boundary_steps(segments: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The first and the last step of each segment, which has at least one."""
    first = segments[:, 0].round().long().clamp(0, steps - 1)
    return first, (segments[:, 1].round().long() - 1).clamp(max=steps - 1).maximum(first)


def pairs_of_steps(steps: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Every first and last step with first <= last."""
    first, last = torch.triu_indices(steps, steps, device=device)
    return first, last


def crop(steps: Tensor, targets: Targets) -> tuple[Tensor, Targets]:
    """Lose a random amount on each side of one sought instance. Those that this cuts are ignored."""
    sought = targets.segments[targets.sought]
    start, end = sought[torch.randint(len(sought), ())].tolist()
    first = int(torch.randint(math.floor(start) + 1, ()))
    stop = int(torch.randint(math.ceil(end), len(steps) + 1, ()))
    whole = (targets.segments[:, 0] >= first) & (targets.segments[:, 1] <= stop)
    ignored = (torch.cat((targets.ignored, targets.segments[~whole])) - first).clamp(0, stop - first)
    kept = Targets(targets.segments[whole] - first, targets.sought[whole], ignored, targets.negative)
    return steps[first:stop], kept


class SequenceModel(Model):
    def __init__(self, config: NetworkConfig, input_channels: int):
        super().__init__(config, input_channels)
        if config.uses_c3d:
            self.stem.requires_grad_(False)

    @abstractmethod
    def loss(self, steps: Tensor, supports: Tensor, targets: Targets) -> Tensor:
        """For a query [T, C] and embedded supports [S, P, C]."""

    @abstractmethod
    def spans(self, steps: Tensor, supports: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The first step, the last step and the score of every run that the model considers."""

    def _steps(self, query: Window) -> Tensor:
        return self.stem(query.inputs[None])[0].mean((2, 3)).T

    def forward(
        self, query: Window, supports: Tensor | None, targets: Targets, training: LossConfig
    ) -> dict[str, Tensor]:
        assert supports is not None  # the settings refuse a support-agnostic stage
        steps, parts = self._steps(query), self.embed_supports(supports)
        if torch.rand(()) < _CROPPED_SHARE:
            steps, targets = crop(steps, targets)
        if training.shuffle_channels:
            order = torch.randperm(self.config.channels, device=steps.device)
            steps, parts = steps[:, order], parts[..., order]
        return {"sequence": self.loss(steps, parts, targets)}

    def detect(self, query: Window, supports: Tensor) -> Candidates:
        first, last, scores = self.spans(self._steps(query), supports)
        found = Candidates(torch.stack((first, last + 1), 1).float().clamp(max=query.length), scores.float())
        found = found[found.scores.topk(min(self.config.ranked_anchors, len(scores))).indices]
        return found[ops.nms(found.segments, found.scores, self.config.final_nms, max_output=_KEPT_SPANS)]
