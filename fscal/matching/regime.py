"""What kind of video a query is, judged from its features and the examples' alone."""

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones.motion import TICKS_PER_SECOND
from fscal.matching.question import Question
from fscal.matching.streams import Streams, unit

_SAMPLES = 48
_SHORT = 3  # a video up to this many times the examples' length may be one slow instance
_LASTING_TICKS = 4 * TICKS_PER_SECOND


def is_one_scene(video: Streams, question: Question) -> bool:
    """Whether most pairs of moments look alike, so that look cannot say where the action is."""
    looks = video.look[torch.linspace(0, len(video) - 1, _SAMPLES).long()]
    return bool((looks @ looks.T).quantile(0.3) > question.settings.one_scene)


def look_decides(video: Streams, question: Question) -> bool:
    """Whether one scene is an instance from end to end if it looks right, and none otherwise."""
    settings, is_short = question.settings, len(video) <= _SHORT * question.length
    if question.within_a_scene or video.cuts[2:-2].sum() > 1.5:
        return False
    likeness = unit(video.look.mean(0)) @ question.look
    own_scene = question.within_a_scene is None and bool(likeness > question.between(settings.same_scene))
    lasting = _lasting(video.motion)
    is_steady = bool(
        lasting <= (settings.steady_here if own_scene else settings.steady) * _spread(video.motion)
    )
    if not question.clips:  # in their own scene, only counter-examples could offer stills a contrast
        return is_short and not question.counter_examples if own_scene else is_short or is_steady
    shown, seen = torch.stack([clip.own.motion.mean(0) for clip in question.clips]), video.motion.mean(0)
    if own_scene:  # the look proves little here: the examples must move as any moment of this video does
        return is_steady and not is_short and bool((shown - seen).square().sum(1).mean() <= 3 * lasting)
    return (is_short or is_steady) and bool(seen.norm() > shown.norm(dim=1).median() / 4)  # it need only move


def _lasting(movement: Tensor) -> Tensor:
    """The part of the movement's variance that lasts for seconds."""
    return _spread(functional.avg_pool1d(movement.T, min(_LASTING_TICKS, len(movement)), 1).T)


def _spread(values: Tensor) -> Tensor:
    return values.var(0, correction=0).sum()
