"""The initialization, the precision and the loss that the modules share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def small[Layer: nn.Linear | nn.Conv1d | nn.Conv3d](layer: Layer, std: float = 0.01) -> Layer:
    nn.init.normal_(layer.weight, std=std)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def widened(values: Tensor) -> Tensor:
    """At least float32, for what autocast's types would round too coarsely."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def action_probability(logits: Tensor) -> Tensor:
    """The softmax of background and action logits [N, 2]."""
    background, action = logits.unbind(1)
    return (action - background).sigmoid()


def stage_losses(
    stage: str,
    logits: Tensor,
    offsets: Tensor,
    positive: Tensor,
    wanted: Tensor,
    beta: float,
    counted: Tensor | None = None,
) -> dict[str, Tensor]:
    """Cross-entropy on all N counted samples, and smooth L1 on the positive ones' offsets; both over N."""
    weights = torch.ones_like(positive) if counted is None else counted
    weights = weights / weights.sum().clamp(min=1)
    entropies = functional.cross_entropy(logits, positive.long(), reduction="none")
    errors = functional.smooth_l1_loss(offsets, wanted, reduction="none", beta=beta)
    return {
        f"{stage}_class": (entropies * weights).sum(),
        f"{stage}_offset": (errors * (weights * positive)[:, None]).sum(),
    }
