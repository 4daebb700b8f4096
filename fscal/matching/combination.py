"""The fitted combination of cues. It sees only likenesses, never what a video shows."""

from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

from fscal.matching import settings
from fscal.matching.cues import CUES, SITUATION
from fscal.matching.weights import shipped_weights

_WIDTH = 7


class Combination(nn.Module):
    """A gate sets each cue's weight and zero from how well it finds the examples when they are held out.

    The weighted cues are summed, and one small layer lets them interact. A cue's own numbers are products
    of its stream's and its kind's, which keeps them few.
    """

    def __init__(self) -> None:
        super().__init__()
        streams, kinds = (sorted({cue[at] for cue in CUES}) for at in (0, 1))
        self.streams = [streams.index(stream) for stream, _ in CUES]
        self.kinds = [kinds.index(kind) for _, kind in CUES]
        self.gate = nn.Sequential(nn.Linear(8 + SITUATION, _WIDTH), nn.Tanh(), nn.Linear(_WIDTH, 3))
        self.kind_codes = nn.Parameter(0.3 * torch.randn(len(kinds)))
        self.stream_gate = nn.Linear(SITUATION, len(streams))
        self.stream_weights = nn.Parameter(0.5 + 0.3 * torch.randn(len(streams), 1 + _WIDTH))
        self.kind_weights = nn.Parameter(0.1 * torch.randn(len(kinds), 1 + _WIDTH))
        self.biases = nn.Linear(SITUATION, 1 + _WIDTH)
        self.interaction = nn.Linear(_WIDTH, 1, bias=False)
        self.rivalry = nn.Parameter(torch.zeros(()))
        self.calibration = nn.Linear(2, 1)

    def forward(
        self, values: Tensor, rivalry: Tensor, summary: Tensor, situation: Tensor, kept: Tensor | None = None
    ) -> Tensor:
        """Log odds [B, N] from the fields of B `Cues`. `kept` [B, K] scales cues, to drop some in fitting."""
        usual, spread, expected, scatter = summary.unbind(1)
        spread = (spread.square() + settings.LEAST_SPREAD**2).sqrt()
        expected = expected.where(situation[:, :1] < 1, usual)  # one example cannot be held out
        situation = 2 * situation - 1
        # How far the examples stand out in each cue, and in its stream beside the best stream.
        standing = ((expected - usual) / spread / 3).tanh()
        members = functional.one_hot(torch.tensor(self.streams, device=values.device)).float()
        by_stream = standing @ functional.normalize(members, p=1, dim=0)
        behind = (by_stream - by_stream.amax(1, keepdim=True))[:, self.streams]
        codes = self.kind_codes[self.kinds].expand_as(usual)
        facts = [
            2 * usual,
            spread.log() + 2,
            3 * expected,
            2 * standing,
            5 * scatter,
            (scatter / spread).tanh(),
            4 * behind,
            codes,
        ]
        each = torch.cat([torch.stack(facts, 2), situation[:, None].expand(-1, len(CUES), -1)], 2)
        standard, absolute, shift = self.gate(each).unbind(2)
        standard, absolute = standard / spread / 2, 4 * absolute
        scales = 2 * self.stream_gate(situation).sigmoid()[:, self.streams] * (1 if kept is None else kept)
        weights = scales[..., None] * self.stream_weights[self.streams] * self.kind_weights[self.kinds]
        zeros = (2 * shift - standard * usual - absolute * expected)[:, None] @ weights
        sums = values @ ((standard + absolute)[..., None] * weights) + zeros + self.biases(situation)[:, None]
        odds = sums[..., 0] + self.interaction(functional.silu(sums[..., 1:]))[..., 0]
        return odds - 30 * self.rivalry.exp() * rivalry


@cache
@torch.inference_mode(False)
def shipped_combination(device: torch.device) -> Combination:
    with torch.device("meta"):  # a random start would advance the caller's generator
        combination = Combination().requires_grad_(False)
    combination.load_state_dict(shipped_weights("combination"), assign=True)
    return combination.to(device)
