"""Similarity and reweighting, from Hu et al., "SILCO" (ICCV 2019), in place of the paper's three modules."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from fscal.network.attention import AttentionBlock
from fscal.network.config import NetworkConfig

_GRAPH_LAYERS, _GROWTH = 5, 48
_EDGE_WIDTHS = (192, 192, 96, 96, 1)


class GraphLayer(nn.Module):
    def __init__(self, inputs: int, outputs: int):
        super().__init__()
        first, *others = (nn.Linear(*sizes) for sizes in pairwise((inputs, *_EDGE_WIDTHS)))
        self.edge = nn.Sequential(first, nn.Dropout(0.3), *(m for o in others for m in (nn.LeakyReLU(), o)))
        self.update = nn.Linear(2 * inputs, outputs)

    def forward(self, nodes: Tensor) -> Tensor:
        """Each of at least two nodes [S, N] reads the others, weighted by how it differs from them."""
        itself = torch.eye(len(nodes), dtype=torch.bool, device=nodes.device)
        edges = self.edge((nodes[:, None] - nodes).abs())[..., 0].masked_fill(itself, -torch.inf)
        return self.update(torch.cat((nodes, edges.softmax(1) @ nodes), 1))


class Reweighting(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.layers = nn.ModuleList(GraphLayer(channels + n * _GROWTH, _GROWTH) for n in range(_GRAPH_LAYERS))
        self.weigh = GraphLayer(channels + _GRAPH_LAYERS * _GROWTH, 1)

    def forward(self, nodes: Tensor) -> Tensor:
        """The supports' means [S, C] -> a weight [S] in (0, 1) for each."""
        for layer in self.layers:
            nodes = torch.cat((nodes, functional.leaky_relu(layer(nodes))), 1)
        return self.weigh(nodes)[:, 0].sigmoid()


class HuFusion(nn.Module):
    def __init__(self, config: NetworkConfig, reweight: bool = True):
        super().__init__()
        self.similarity = AttentionBlock(config.channels, dropout=0.5, width=config.channels // 2)
        for parameter in self.similarity.output.parameters():  # it starts as the identity
            nn.init.zeros_(parameter)
        self.reweighting = Reweighting(config.channels) if reweight else None
        self.output = nn.Linear(config.channels, config.channels)

    def forward(self, proposals: Tensor, supports: Tensor) -> Tensor:
        """A lone support has no neighbours to be weighed against, so it uses similarity alone."""
        each = self.similarity(proposals, supports)  # [S, R, C], for each support by itself
        if self.reweighting is None or len(supports) == 1:
            return self.output(each.mean(0)).relu()
        return self.output((self.reweighting(supports.mean(1))[:, None, None] * each).sum(0)).relu()
