"""Where the cuts are, and where in the picture the actor is."""

import torch
from torch import Tensor
from torch.nn import functional

_CUT_REACH = 4  # frames; a slow camera repeats them, so the next one alone shows nothing
_CUT_RISE, _CUT_SOFTNESS = 0.45, 0.08  # in log change: even a jump cut rises more, and movement seldom does
_QUIET = 0.3  # a frame with less activity than this counts for less in placing the box
_STRAY = 0.1  # the share of the activity that may lie beyond each side of the box, before its margin
_MARGIN = 1.4


def cut_probability(change: Tensor) -> Tensor:
    """That each frame begins a shot: its log change [T] is far above that of the frames around it."""
    around = functional.pad(change, (_CUT_REACH, _CUT_REACH)).unfold(0, 2 * _CUT_REACH + 1, 1).clone()
    around[:, _CUT_REACH] = 0
    return ((change - around.amax(1) - _CUT_RISE) / _CUT_SOFTNESS).sigmoid()


def actor_boxes(flow: Tensor, cuts: Tensor, every: int, size: tuple[int, int]) -> list[tuple[slice, slice]]:
    """For each run of `every` flow maps, the rows and columns of a picture of `size` that hold what moves.

    A box is square where the picture allows. It stays put while the actor rests, and never looks past a cut.
    """
    is_cut, times = cuts > 0.5, torch.arange(len(cuts), device=cuts.device)
    activity = flow.sum(1).square() * ~is_cut[:, None, None]
    activity /= activity.sum((1, 2), keepdim=True) + _QUIET
    middles, shots = times[every // 2 :: every, None], is_cut.cumsum(0)
    nearness = (1 + ((middles - times) / (2 * every)).square()).pow(-1.5) * (shots[middles] == shots)
    activity = ((nearness @ activity.flatten(1)).unflatten(1, flow.shape[2:]) + 1e-6).pow(1.5)

    picture = flow.new_tensor(size)
    low, high = (torch.stack([_bounds(activity.sum(2)), _bounds(activity.sum(1))], 2) * picture).unbind(1)
    side = (_MARGIN * (high - low).amax(1, keepdim=True) + size[0] / 10).clamp(min=size[0] / 4)
    sides = side.minimum(picture)
    corners = ((low + high - sides) / 2).clamp(min=0).minimum(picture - sides)
    boxes = torch.cat([corners, corners + sides], 1).round().long().tolist()
    return [(slice(top, bottom), slice(left, right)) for top, left, bottom, right in boxes]


def _bounds(profiles: Tensor) -> Tensor:
    """The low and high quantiles [N, 2] of profiles [N, P], as shares of their length."""
    shares = functional.normalize(profiles, p=1, eps=1e-30)[:, None]
    wanted = profiles.new_tensor([_STRAY, 1 - _STRAY])[:, None]
    return ((wanted - shares.cumsum(2)) / shares.clamp(min=1e-12) + 1).clamp(0, 1).mean(2)
