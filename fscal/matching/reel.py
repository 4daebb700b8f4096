"""A query and the examples' footage end to end, with the scene taken out of each stream."""

import math
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from fscal.features.backbones.two_view import mirrored
from fscal.matching import settings
from fscal.matching.footage import LOOKS, MOVEMENTS, Footage, around, less_means
from fscal.matching.support import Support, trust


@dataclass(frozen=True)
class Stream:
    """A stream on the reel, and the templates that match it. Counter-examples follow the examples."""

    level: Tensor  # [T, C], with the scene left in
    levels: Tensor  # [sides, prototypes, C], as filmed and mirrored
    views: tuple[Tensor, Tensor]  # [T, C], whitened: less each video's mean, and less each shot's
    templates: Tensor  # [sides, prototypes, views, 3, BINS, C]


class Reel:
    """One pass over it scores the query, and each example as if it were in a query. Zeros part the videos."""

    def __init__(self, query: Footage, support: Support):
        self.support, self.length, device = support, support.length, query.cuts.device
        self.videos = [query, *(example.footage for example in support.examples.examples)]
        self.spares = [max(query.end - self.length, 0), *(each.spare for each in support.examples.examples)]
        gap, lengths = math.ceil(self.length) + 1, [len(video) for video in self.videos]
        *self.starts, steps = accumulate((length + gap for length in lengths), initial=gap)
        self.middles = torch.arange(0.5, steps, device=device)
        self._owners = torch.repeat_interleave(torch.tensor(lengths, device=device))
        self._places = torch.arange(len(self._owners), device=device) + gap * (1 + self._owners)
        self._shots = torch.cat([video.shots for video in self.videos]) * len(lengths) + self._owners

    def stream(self, name: str) -> Stream:
        videos = [video.streams[name] for video in self.videos]
        values, means = torch.cat(videos), torch.stack([each.mean(0) for each in videos])
        # Video that shows little besides the action would lose the action with its mean, so it borrows one.
        weights = means.new_tensor(self.spares) + 0.01
        borrowed = weights @ means / weights.sum()
        trusts = means.new_tensor([trust(spare, self.length) for spare in self.spares])
        in_video = values - borrowed.lerp(means, trusts[:, None])[self._owners]

        sets = [each for each in (self.support.examples, self.support.counter_examples) if each]
        levels = torch.cat([each.levels[name] for each in sets])
        templates = torch.cat([each.templates[name] for each in sets])
        templates[:, 0] -= torch.cat([each.borrowing for each in sets])[..., None] * borrowed
        if name in MOVEMENTS:  # a still does not say that nothing moves
            moves = torch.cat([each.moves for each in sets])
            levels, templates = levels * moves[:, None], templates * moves.view(-1, 1, 1, 1, 1)
        levels, templates = (
            torch.stack([each] if name in LOOKS else [each, mirrored(each, name)])
            for each in (levels, templates)
        )
        if name in settings.SHRINKAGE:
            varying = in_video if name in MOVEMENTS else less_means(in_video, self._shots)
            whitening = self._whitening(varying, settings.SHRINKAGE[name])
            in_video, templates = in_video @ whitening, templates @ whitening
        level, levels = (each - each.mean(-1, keepdim=True) for each in (values, levels))
        views = self._laid_out(in_video), self._laid_out(less_means(in_video, self._shots))
        return Stream(self._laid_out(level), levels, views, templates)

    def smoothed(self, values: Tensor) -> Tensor:
        """Over the length of a template's bin."""
        return around(values, self.middles, max(self.length / settings.BINS, 1) / 2)[:, 0]

    def _laid_out(self, values: Tensor) -> Tensor:
        return values.new_zeros(len(self.middles), values.shape[1]).index_copy_(0, self._places, values)

    def _whitening(self, values: Tensor, shrinkage: float) -> Tensor:
        """A map that plays down what varies all the time, in the query and around the examples alike."""
        query, others = values.tensor_split([len(self.videos[0])])
        covariance = query.T @ query / (len(query) + 2 * self.length) + others.T @ others / len(others)
        identity = torch.eye(len(covariance), device=covariance.device)
        shrunk = covariance + (shrinkage * covariance.diagonal().mean() + 1e-6) * identity
        return torch.linalg.solve_triangular(torch.linalg.cholesky(shrunk), identity, upper=False).T
