"""The whole network: backbone, proposals, RoI pooling, fusion and heads."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from fscal import ops
from fscal.network import segments
from fscal.network.base import Candidates, Model, Targets, Window
from fscal.network.config import LossConfig, NetworkConfig
from fscal.network.fusion import Fusion
from fscal.network.layers import action_probability, small, stage_losses
from fscal.network.proposals import ProposalSubnet
from fscal.network.targets import sample_anchors, sample_rois

_SPATIAL_BINS = 4


def pool_rois(features: Tensor, rois: Tensor, bins: int) -> Tensor:
    """The mean of each RoI's bin maxima: a map [C, T, H, W] and RoIs [R, 2] -> [R, C]."""
    channels, steps, height, _ = features.shape
    if height > 1:  # A maximum is separable, so space goes first, once for all RoIs.
        features = functional.adaptive_max_pool2d(features, _SPATIAL_BINS)
    cells = features.flatten(2).transpose(1, 2).flatten(0, 1)  # [C * cells, T]
    starts, ends = rois.unbind(1)
    starts = starts.floor().clamp(0, steps - 1)
    ends = ends.ceil().clamp(max=steps).maximum(starts + 1)
    pooled = ops.roi_pool(cells[None], torch.stack((torch.zeros_like(starts), starts, ends), dim=1), bins)
    return pooled.view(len(rois), channels, -1).mean(2)


class TwoStage(Model):
    offset_unit: Tensor

    def __init__(
        self,
        config: NetworkConfig,
        input_channels: int,
        fusion: Callable[[NetworkConfig], nn.Module] = Fusion,
    ):
        """`fusion` builds the module that conditions proposals [R, C] on supports [S, P, C]."""
        super().__init__(config, input_channels)
        self.subnet = ProposalSubnet(config, self.stem.grid)
        self.fusion = fusion(config)
        self.hidden = nn.Sequential(
            small(nn.Linear(config.channels, config.head_channels)),
            nn.ReLU(),
            nn.Dropout(config.head_dropout),
        )
        self.classify = small(nn.Linear(config.head_channels, 2))
        self.regress = small(nn.Linear(config.head_channels, 2), std=0.001)
        self.register_buffer("offset_unit", torch.tensor([0.1, 0.2]), persistent=False)

    def _heads(self, pooled: Tensor, supports: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.hidden(self.fusion(pooled, supports))
        return self.classify(hidden), self.regress(hidden)

    def forward(
        self, query: Window, supports: Tensor | None, targets: Targets, training: LossConfig
    ) -> dict[str, Tensor]:
        """The named losses of one episode; without supports, only the support-agnostic ones."""
        features = self.stem(query.inputs[None])[0]
        scored = self.subnet(features)
        drawn = sample_anchors(
            scored.anchors, targets, query.length, self.window_steps, training.anchor_samples
        )
        logits, offsets = scored.logits[drawn.index], scored.offsets[drawn.index]
        losses = stage_losses(
            "proposal", logits, offsets, drawn.positive, drawn.offsets, 1 / 9, drawn.counted
        )
        if supports is None:
            return losses

        ranked, count = training.training_ranked_anchors, training.training_proposals
        found = scored.propose(query.length, ranked, self.config.proposal_nms, count)
        rois = torch.cat((targets.segments, found.segments))
        usable = functional.pad(found.scores >= 0, (len(targets.segments), 0), value=True)
        drawn = sample_rois(rois, usable, targets, training)
        pooled = pool_rois(features, rois[drawn.index], self.config.roi_bins)
        parts = self.embed_supports(supports)
        if training.shuffle_channels:
            order = torch.randperm(self.config.channels, device=pooled.device)
            pooled, parts = pooled[:, order], parts[..., order]
        logits, offsets = self._heads(pooled, parts)
        wanted = drawn.offsets / self.offset_unit
        return losses | stage_losses("head", logits, offsets, drawn.positive, wanted, beta=1.0)

    def detect(self, query: Window, supports: Tensor) -> Candidates:
        """Scored, refined proposals of one window, before the final NMS. `supports` are embedded."""
        config = self.config
        features = self.stem(query.inputs[None])[0]
        scored = self.subnet(features)
        found = scored.propose(query.length, config.ranked_anchors, config.proposal_nms, config.proposals)
        found = found[: int((found.scores >= config.proposal_threshold).sum())]  # they come best first
        if not len(found.scores):
            return found
        logits, offsets = self._heads(pool_rois(features, found.segments, config.roi_bins), supports)
        refined = segments.decode(offsets * self.offset_unit, found.segments).clamp(0, query.length)
        return Candidates(refined, action_probability(logits) * found.scores**config.proposal_weight)
