"""The paper's three modules, which condition a query's proposals on the supports."""

from torch import Tensor, nn

from fscal import ops
from fscal.network.attention import AttentionBlock
from fscal.network.config import NetworkConfig


class Fusion(nn.Module):
    def __init__(self, config: NetworkConfig):
        super().__init__()

        def blocks(count: int) -> nn.ModuleList:
            return nn.ModuleList(AttentionBlock(config.channels, config.block_dropout) for _ in range(count))

        self.enhance = blocks(2 * config.enhance)
        self.align = blocks(config.align_rounds * config.align)
        self.match, self.distance_scale = config.match, config.distance_scale

    def forward(self, proposals: Tensor, supports: Tensor) -> Tensor:
        """Condition the proposals [R, C] of one window on supports [S, P, C]."""
        fused, context = proposals, supports.flatten(0, 1)  # [R, C], [S * P, C]
        if self.enhance:
            for_proposals, for_supports = self.enhance
            fused, context = for_proposals(fused, context), for_supports(context, fused)
        for block in self.align:
            fused = block(fused, context)
        if not self.align:
            fused = fused + context.mean(0)
        if self.match:
            matches = ops.matching_similarity(proposals, supports.mean(1), self.distance_scale)  # [R, S]
            fused = fused * matches.mean(1, keepdim=True)
        return fused
