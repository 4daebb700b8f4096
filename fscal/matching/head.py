"""The small network that says whether a segment is one whole scene. It never sees what a video shows."""

from functools import cache

import torch
from torch import Tensor, nn

from fscal.matching.weights import shipped_weights

_CUES, _HIDDEN = 22, 32


class Head(nn.Module):
    """From the cues [N, _CUES] of `scenes.candidates` to log odds [N]. All cues lie near [0, 1]."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(_CUES, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, 1),
        )

    def forward(self, cues: Tensor) -> Tensor:
        return self.layers(4 * cues - 2)[:, 0]


@cache
def shipped_head(device: torch.device) -> Head:
    with torch.device("meta"):  # a random start would advance the caller's generator
        head = Head().requires_grad_(False)
    head.load_state_dict(shipped_weights("head"), assign=True)
    return head.to(device)
