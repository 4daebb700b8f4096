"""The proposal subnet of R-C3D (Xu et al., 2017). It sees only the query."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fscal import ops
from fscal.network import segments
from fscal.network.base import MIN_LENGTH, Candidates
from fscal.network.config import NetworkConfig
from fscal.network.layers import action_probability, small, widened


@dataclass(frozen=True)
class ScoredAnchors:
    anchors: Tensor  # [T * A, 2]
    logits: Tensor  # [T * A, 2], background and action
    offsets: Tensor  # [T * A, 2]

    def propose(self, length: float, ranked: int, overlap: float, count: int) -> Candidates:
        """The best `count` decoded anchors after NMS, inside [0, length).

        Rows that score -1 stand for missing ones, so that the host need not ask a GPU how many there are.
        """
        # A diverged network is reported through its loss, which the operators' checks would pre-empt.
        decoded = segments.decode(self.offsets.detach(), self.anchors).nan_to_num().clamp(0, length)
        scores = action_probability(self.logits.detach()).nan_to_num()
        scores = scores.masked_fill(segments.lengths(decoded) < min(MIN_LENGTH, length / 2), -1)
        found = Candidates(decoded, scores)
        if len(scores) > ranked:
            found = found[scores.argsort(descending=True, stable=True)[:ranked]]
        kept = ops.nms(found.segments, found.scores, overlap, min(count, len(scores)), padded=True)
        return Candidates(found.segments[kept], found.scores[kept].masked_fill(kept < 0, -1))


def self_similarity(steps: Tensor, reach: int) -> Tensor:
    """Each step's cosine to those up to `reach` before and after it: [C, T] -> [2 reach + 1, T].

    It shows where the video changes and for how long it stays alike, whatever it shows. It is centred
    on zero for non-negative features, and -1 past the ends.
    """
    unit = functional.normalize(steps, dim=0)
    cosines = functional.pad(unit.T @ unit, (reach, reach))  # [T, T + 2 reach]
    neighbours = torch.arange(cosines.shape[1], device=steps.device).unfold(0, 2 * reach + 1, 1)
    return cosines.gather(1, neighbours).T * 2 - 1


class ProposalSubnet(nn.Module):
    lengths: Tensor

    def __init__(self, config: NetworkConfig, grid: int):
        super().__init__()
        self.reach, width = config.similarity_reach, config.proposal_channels
        self.spatial = grid > 1 and not self.reach
        inputs = 2 * self.reach + 1 if self.reach else config.channels
        self.body = nn.Sequential()
        for size in (inputs, width):
            layer = (
                nn.Conv3d(size, width, 3, stride=(1, 2, 2), padding=1)
                if self.spatial
                else nn.Conv1d(size, width, 3, padding=1)
            )
            # Weights as small as the paper's would all but silence an input of this few channels.
            self.body.extend([layer if self.reach else small(layer), nn.ReLU()])
        if self.spatial:
            self.body.extend([nn.MaxPool3d((1, 2, 2)), nn.Flatten(1)])
        self.classify = small(nn.Linear(width, 2 * len(config.anchors)))
        self.regress = small(nn.Linear(width, 2 * len(config.anchors)))
        self.register_buffer("lengths", torch.tensor(config.anchors, dtype=torch.float32), persistent=False)

    def forward(self, features: Tensor) -> ScoredAnchors:
        """Score the anchors of a map [C, T, H, W]."""
        if not self.spatial:
            features = features.mean((2, 3))
        if self.reach:
            features = self_similarity(features, self.reach)
        hidden = self.body(features).T  # [T, width]
        centres = torch.arange(len(hidden), device=hidden.device)[:, None] + 0.5
        outputs = segments.around(centres, self.lengths), self.classify(hidden), self.regress(hidden)
        return ScoredAnchors(*(widened(output).reshape(-1, 2) for output in outputs))
