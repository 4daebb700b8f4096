"""Comparing segments on a reel with the examples' templates."""

import torch
from torch import Tensor
from torch.nn import functional

from fscal import ops
from fscal.matching import settings
from fscal.matching.footage import around, bin_means, cosines, unit
from fscal.matching.reel import Reel, Stream
from fscal.matching.support import across

_OCTAVES = -2, -1, 0, 1, 2  # the lengths, beside the examples', at which a segment's norm is known


class Comparison:
    """The segments of every video on a reel. None is compared with the example of its own video."""

    def __init__(self, reel: Reel, groups: list[Tensor]):
        self.reel = reel
        self.segments = torch.cat([each + start for each, start in zip(groups, reel.starts, strict=True)])
        self.times, self.bounds = self.segments.unique(return_inverse=True)
        sizes = self.bounds.new_tensor([len(each) for each in groups])
        self.examples = sizes.cumsum(0)[:-1]
        lends = functional.one_hot(torch.repeat_interleave(sizes))[:, 1:] == 0
        if len(self.examples) == 1:  # its surroundings have no other to be compared with
            lends[self.examples[0] + 1 :] = True
        self.shares = functional.normalize(lends * reel.support.examples.weights, p=1)

    def matches(self, stream: Stream) -> list[Tensor]:
        """For each part, the cosines [N, sides, prototypes] of the segments to its templates."""
        level = cosines(self.reel.smoothed(stream.level), stream.levels.flatten(0, 1))
        parts, edges = [bin_means(level, self.segments)[:, 0]], across(self.times, self.reel.length)
        for values, templates in zip(stream.views, stream.templates.flatten(0, 1).unbind(1), strict=True):
            energies, (inside, start, end) = self._energies(values), templates.unbind(1)
            parts.append(self._ordered(values, energies, inside, self.segments, self.examples))
            at_edges = [
                self._ordered(values, energies, each, edges, at[self.examples])[at]
                for each, at in zip((start, end), self.bounds.unbind(1), strict=True)
            ]
            parts.append((at_edges[0] + at_edges[1]) / 2)
        return [part.unflatten(1, stream.levels.shape[:2]) for part in parts]

    def _energies(self, values: Tensor) -> Tensor:
        """[T, octaves]: the squared length of the mean around each step, which falls as a bin widens."""
        reaches = [self.reel.length / settings.BINS / 2 * 2**octave for octave in _OCTAVES]
        return torch.cat(
            [around(values, self.reel.middles, each).norm(dim=2) for each in reaches], 1
        ).square()

    def _ordered(
        self, values: Tensor, energies: Tensor, templates: Tensor, segments: Tensor, own: Tensor
    ) -> Tensor:
        """The cosines of segments' bins to templates. Projecting first leaves few channels to pool."""
        templates, bins = unit(templates.flatten(1)).view_as(templates), settings.BINS
        bounds = segments[:, :1].lerp(segments[:, 1:], torch.linspace(0, 1, bins + 1, device=values.device))
        dots = sum(bin_means(values @ templates[:, at].T, bounds[:, at : at + 2])[:, 0] for at in range(bins))
        octaves = (segments.diff() / self.reel.length).log2().clamp(_OCTAVES[0], _OCTAVES[-1])
        nearness = (1 - (octaves - segments.new_tensor(_OCTAVES)).abs()).relu()
        energy = bins * (bin_means(energies, segments)[:, 0] * nearness).sum(1, keepdim=True)
        return (dots / (energy + settings.FAINT**2 * energy[own].mean() + 1e-10).sqrt()).clamp(-1, 1)

    def pooled(self, matches: Tensor) -> tuple[Tensor, Tensor]:
        """The mean over the examples as filmed, and a soft maximum over them and their mirror images."""
        own = matches[:, :, : len(self.examples)]
        soft = ((own.amax(1) * settings.SHARPNESS).exp() * self.shares).sum(1)
        return (own[:, 0] * self.shares).sum(1), soft.where(soft > 0, 1).log() / settings.SHARPNESS

    def vigour(self, stream: Stream) -> Tensor:
        """How far the stream's strength is from the examples', to which cosines are blind."""
        seen = bin_means(self.reel.smoothed(stream.level).norm(dim=1, keepdim=True), self.segments)[:, 0]
        shown = stream.levels[0, : len(self.examples)].norm(dim=1)
        ratios = ((seen + settings.FAINT) / (shown + settings.FAINT)).log().abs().clamp(max=1)
        return -(ratios * self.shares * self.reel.support.examples.moves).sum(1)

    def extents(self, likeness: Tensor, change: Tensor) -> list[Tensor]:
        """Whether the likeness holds all through a segment and stops where it does, and so the stream."""
        reach, shares = max(self.reel.length / 2, 2), self.shares[:, None]
        parts = (bin_means(likeness, self.segments, settings.BINS) * shares).sum(2)
        flanks = around(likeness, self.times, reach, 2)
        flanks = (torch.stack([flanks[self.bounds[:, side], side] for side in (0, 1)], 1) * shares).sum(2)
        flanks, mean = flanks - parts.mean(1, keepdim=True), parts.mean(1)
        at_bounds = _highest(change, torch.stack([self.times - 0.5, self.times + 0.5], 1))[self.bounds]
        inset = (0.49 * self.segments.diff()).clamp(max=0.75 * reach)
        inner = _highest(change, self.segments + torch.cat([inset, -inset], 1))
        return [
            parts.amin(1) - mean,
            flanks.amax(1),
            flanks.amin(1),
            at_bounds.amin(1),
            at_bounds.amax(1),
            inner,
        ]


def _highest(curve: Tensor, segments: Tensor) -> Tensor:
    return ops.roi_pool(curve[None, None], functional.pad(segments, (1, 0)), 1)[:, 0, 0]
