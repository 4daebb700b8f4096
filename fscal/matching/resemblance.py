"""Evidence from movement as it is. No scene's mean is removed, so it holds where a query is all action."""

import torch
from torch import Tensor

from fscal.features.backbones import motion
from fscal.matching.streams import Example, Streams, bin_means, cosines
from fscal.matching.templates import insides
from fscal.matching.windows import Windows

_NEARBY_WINDOWS = 60
_MOST_COMPARED = 64  # examples, so that memory stays bounded


def resemblance(windows: Windows) -> Tensor:
    """Log odds [N]. The less there is to contrast a window with, the more its bare distance counts."""
    question, blindness = windows.question, windows.blindness
    settings, clips = question.settings, _most_like(question.look, question.clips)

    def either_way(streams: Streams) -> Tensor:
        movement = streams.movement(settings)
        movement = movement + motion.mirror(movement)
        return movement - movement.mean(1, keepdim=True)

    around = [either_way(clip.around) for clip in clips]
    rows = bin_means(either_way(windows.video), windows.segments, settings.bins)
    shown = insides(around, clips, settings.bins)
    rivals = [
        bin_means(values, _beside(clip.start, clip.end, values, len(clips)), settings.bins)
        for values, clip in zip(around, clips, strict=True)
    ]
    if counters := _most_like(question.look, question.counter_clips):
        rivals.append(insides([either_way(clip.around) for clip in counters], counters, settings.bins))
    own, others = _distances(rows, torch.cat([shown, *rivals])).tensor_split([len(clips)], 1)

    # With nothing else to go by, a window should move about as much as the examples do.
    vigour = ((rows.norm(dim=1) + 0.5) / (shown.norm(dim=1).mean() + 0.5)).log().clamp(-2, 2)
    odds = (windows.room - 1) * vigour.abs() - settings.blind_cost * blindness
    sighted, blind = settings.distance_weight
    if pairs := len(clips) * (len(clips) - 1) / 2:
        among, weight = float(_distances(shown, shown).triu(1).sum()) / pairs, sighted * (1 - blindness)
    else:
        among, weight = settings.usual_distance, 0
    odds -= (weight + blind * blindness) * (own.mean(1) - among).clamp(-2, 2)
    if others.shape[1]:
        odds -= settings.nearby_weight * (own.amin(1) - others.amin(1)).clamp(-2, 2)
    return odds


def _most_like(look: Tensor, clips: list[Example]) -> list[Example]:
    if len(clips) <= _MOST_COMPARED:
        return clips
    likeness = torch.stack([clip.own.look.mean(0) for clip in clips]) @ look
    return [clips[index] for index in likeness.topk(_MOST_COMPARED).indices.tolist()]


def _distances(rows: Tensor, others: Tensor) -> Tensor:
    """Logarithms [N, M], blind to how much moves."""
    return (1.01 - cosines(rows, others)).log()


def _beside(start: int, end: int, around: Tensor, examples: int) -> Tensor:
    """Windows [N, 2] of an example's length in its surroundings."""
    length, count = end - start, max(_NEARBY_WINDOWS // examples, 4)
    starts = torch.linspace(0, len(around) - length, count, device=around.device)
    starts = starts[(starts - start).abs() > 0.7 * length]
    return torch.stack([starts, starts + length], 1)
