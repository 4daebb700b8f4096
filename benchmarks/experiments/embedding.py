"""Where proposals lie beside the supports, before and after the paper's modules."""

from dataclasses import dataclass, replace

import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor

from fscal import Localizer, ops
from fscal.datasets.records import Episode
from fscal.network.two_stage import TwoStage
from fscal.search.network_method import NetworkMethod

_PROPOSALS = 300


@dataclass(frozen=True)
class Embedding:
    """Rows [R + S, C]: the proposals, then the supports' means, which pass the modules as proposals do."""

    before: Tensor
    after: Tensor
    overlaps: Tensor  # [R], with the nearest target

    def separation(self, rows: Tensor) -> float:
        """How often a right proposal lies nearer to the supports than a wrong one."""
        proposals, supports = rows[: len(self.overlaps)], rows[len(self.overlaps) :]
        return roc_auc_score(self.overlaps >= 0.5, -torch.cdist(proposals, supports).mean(1))


@torch.no_grad()
def embed(method: NetworkMethod, episode: Episode) -> Embedding | None:
    """Of the query's first window, unless its proposals are all right or all wrong."""
    network, inputs, resolve = method.network, method.inputs, Localizer.from_method(method).resolve
    assert isinstance(network, TwoStage)
    network.config = replace(network.config, proposals=_PROPOSALS)
    supports = network.embed_supports(torch.stack([inputs.support(resolve(c)) for c in episode.supports]))
    query, pooled = inputs.query(resolve(episode.query), lambda _: None), []
    with network.fusion.register_forward_pre_hook(lambda module, given: pooled.append(given[0])):
        found = network.detect(query.window(range(min(query.steps, network.window_steps))), supports)
    targets = query.timeline.to_steps(torch.tensor(episode.targets, dtype=torch.float64).view(-1, 2))
    overlaps = ops.segment_iou(found.segments.cpu(), targets)
    if not 0 < (overlaps >= 0.5).any(1).sum() < len(overlaps):
        return None
    before = torch.cat((pooled[0], supports.mean(1)))
    return Embedding(before.cpu(), network.fusion(before, supports).cpu(), overlaps.amax(1))
