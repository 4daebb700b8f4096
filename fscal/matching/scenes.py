"""Finding the action by its look, in video whose scene changes."""

import torch
from torch import Tensor
from torch.nn import functional

from fscal import ops
from fscal.matching.head import shipped_head
from fscal.matching.question import HIGHEST_AGREEMENT, Question, less_rivals
from fscal.matching.streams import Streams, bin_means, cosines, unit

_SIDE_TICKS = 9  # how much video on each side of a boundary is compared
_LEVELS = 16
_RUN = 4  # up to this many neighbouring parts make a candidate, whatever lies between them


def find_scenes(video: Streams, question: Question) -> tuple[Tensor, Tensor]:
    """Segments [N, 2] in ticks, and the probability that each is an instance."""
    segments, cues = candidates(video, question)
    wholeness = shipped_head(segments.device)(cues)
    likely = look_odds(bin_means(video.look, segments), question).sigmoid()
    kept = ops.nms(segments, likely * wholeness.sigmoid(), question.settings.nms_overlap)
    # A segment that has beaten its variants is surer than the head alone says.
    return segments[kept], likely[kept] * (wholeness[kept] + 1).sigmoid()


def look_odds(looks: Tensor, question: Question) -> Tensor:
    """The log odds that mean looks [N, C] show the examples' action."""
    settings = question.settings
    nearest = (cosines(looks, question.looks) * question.weights).amax(1)
    likeness = cosines(looks, question.look[None])[:, 0].lerp(nearest, settings.nearest_share)
    likeness = less_rivals(likeness, cosines(looks, question.counter_looks), settings.counter_margin)
    # The more alike the examples are, the more like them an instance must be.
    one, many = settings.look_level
    level = question.between((one, many + settings.level_gain * min(question.agreement, HIGHEST_AGREEMENT)))
    return settings.look_slope * (likeness - level)


def candidates(video: Streams, question: Question) -> tuple[Tensor, Tensor]:
    """Segments [N, 2], and cues [N, K] to whether each is one whole scene."""
    positions, change, strengths = _boundaries(video, question)
    index = torch.arange(len(positions), device=positions.device)
    # Each level of boundary strength splits the video one way, so a candidate may last any time.
    splits = [index[strengths > (level + 0.5) / _LEVELS].unfold(0, 2, 1) for level in range(_LEVELS)]
    runs = [torch.stack([index[:-step], index[step:]], 1) for step in range(1, _RUN + 1)]
    pairs = torch.cat(splits + runs).unique(dim=0)
    (first, last), segments = pairs.unbind(1), positions[pairs]
    # Each candidate's parts, side by side in one list. Part i lies between boundaries i and i + 1.
    owners = torch.repeat_interleave(last - first)
    members = torch.arange(len(owners), device=owners.device) + (last - (last - first).cumsum(0))[owners]

    def highest(values: Tensor) -> Tensor:
        return torch.segment_reduce(values, "max", lengths=last - first)[:, None]

    def outer(values: Tensor) -> Tensor:
        return values[pairs].sort(1).values

    def inner(values: Tensor) -> Tensor:
        return highest(values[members] * (members > first[owners]))

    looks, parts = bin_means(video.look, segments), bin_means(video.look, positions.unfold(0, 2, 1))
    cut = functional.pad(video.cuts[1:], (1, 1), value=1.0)[positions.long()]
    cues = [side(values) for values in (change, strengths, cut) for side in (outer, inner)]
    # Two instances in a row share the action's look; what is left without it tells them apart.
    for whole, each in ((looks, parts), (_without(looks, question.look), _without(parts, question.look))):
        whole, each = unit(whole), unit(each)
        turn = functional.pad(1 - torch.linalg.vecdot(each[:-1], each[1:]), (1, 1), value=1.0)
        unity = -highest(-torch.linalg.vecdot(whole[owners], each[members]))
        neighbours = functional.pad(each, (0, 0, 1, 1))[torch.stack([first, last + 1], 1)]
        kinship = torch.linalg.vecdot(whole[:, None], neighbours).amax(1, keepdim=True).relu()
        cues += [unity, kinship, outer(turn), inner(turn), inner(cut * turn)]
    return segments, torch.cat([*cues, segments.diff().rsqrt()], 1)


def _without(looks: Tensor, direction: Tensor) -> Tensor:
    return looks - (looks @ direction)[:, None] * direction


def _boundaries(video: Streams, question: Question) -> tuple[Tensor, Tensor, Tensor]:
    """Where the scene, or its likeness to the examples, changes; by how much; how surely. Both ends count."""
    length = len(video)
    ticks = torch.arange(length, device=video.cuts.device)
    is_cut = video.cuts > 0.5
    shot_start = (ticks * is_cut).cummax(0).values.roll(1)
    shot_end = torch.where(is_cut, ticks, length).flip(0).cummin(0).values.flip(0).roll(-1)
    shot_start[0], shot_end[-1] = 0, length
    # A cut is no boundary in itself, but neither side's mean reaches across one.
    before = bin_means(video.look, torch.stack([shot_start.clamp(min=ticks - _SIDE_TICKS), ticks], 1))
    after = bin_means(video.look, torch.stack([ticks, shot_end.clamp(max=ticks + _SIDE_TICKS)], 1))
    before, after = unit(before), unit(after)
    change = 1 - (before * after).sum(1)
    odds = 15 * (change - 0.72) + 10 * ((before - after) @ question.look).abs()
    odds[0] = -torch.inf
    is_peak = odds == functional.max_pool1d(odds[None], _SIDE_TICKS, 1, _SIDE_TICKS // 2)[0]
    chosen = (is_peak & (odds > -4) | is_cut) & (ticks > 0)
    positions = torch.cat([ticks[:1], ticks[chosen], ticks[-1:] + 1]).float()
    change, strengths = (functional.pad(each[chosen], (1, 1), value=1.0) for each in (change, odds.sigmoid()))
    return positions, change, strengths
