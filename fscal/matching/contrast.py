"""Evidence from what sets a window apart from the rest of its scene: inside it, and at its two edges."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from fscal.features.backbones import motion
from fscal.matching import templates
from fscal.matching.question import HIGHEST_AGREEMENT, held_out_likeness, less_rivals
from fscal.matching.settings import CueWeights
from fscal.matching.streams import Example, Streams, bin_means, cosines, unit
from fscal.matching.windows import Windows

_SHARPNESS = 5  # how much the nearest example counts above the others
_USUAL_AGREEMENT = 0.2
_FLANK_TICKS = 6


def look_contrast(windows: Windows) -> Tensor:
    """The log odds [N] that look adds to each window, once the scene's own look is taken away."""
    question = windows.question
    examples = [*question.examples, *question.counter_examples]
    query, *around = _centred(windows, examples, lambda streams: streams.look)
    basis = templates.main_directions(query, around)
    query, *around = (templates.smoothed(values @ basis) for values in (query, *around))
    weights = question.settings.look if question.clips else question.settings.stills
    return _evidence(query, windows, weights, examples, len(question.examples))(around)


def motion_contrast(windows: Windows) -> tuple[Tensor, Tensor]:
    """The log odds [N] that movement adds to each window: as the examples show it, and mirrored."""
    question = windows.question
    settings, examples = question.settings, [*question.clips, *question.counter_clips]
    query, *around = _centred(windows, examples, lambda each: each.movement(settings))
    whitening = templates.whitening(query, torch.cat(around), settings.shrinkage)
    query = templates.smoothed(query @ whitening)
    evidence = _evidence(query, windows, settings.movement, examples, len(question.clips))
    direct = evidence([templates.smoothed(values @ whitening) for values in around])
    mirrored = evidence([templates.smoothed(motion.mirror(values) @ whitening) for values in around])
    # Whatever the action, it is likely to start and end where the movement changes.
    alike = torch.cosine_similarity(*_flanks(query))
    change = settings.change_weight * (alike.mean() - alike)[windows.segments.long()].sum(1)
    return direct + change, mirrored + change


def _centred(
    windows: Windows, examples: Sequence[Example], stream: Callable[[Streams], Tensor]
) -> list[Tensor]:
    spare = [
        len(windows.video) - windows.question.length,
        *(example.surrounding_ticks for example in examples),
    ]
    videos = [stream(windows.video), *(stream(example.around) for example in examples)]
    return templates.centred(videos, [templates.trust_in_mean(ticks) for ticks in spare])


def _evidence(
    query: Tensor, windows: Windows, weights: CueWeights, examples: Sequence[Example], positives: int
) -> Callable[[Sequence[Tensor]], Tensor]:
    """From the examples' videos to each window's log odds. Counter-examples follow the `positives`."""
    settings, trust = windows.question.settings, windows.room
    rows = bin_means(query, windows.segments, settings.bins)
    edges = templates.edges(query, torch.arange(len(query) + 1, device=query.device))

    def standing(rows: Tensor, shown: Tensor) -> Tensor:
        """How far rows stand out in being like the examples, and unlike the counter-examples."""
        own, rivals = cosines(rows, shown).tensor_split([positives], 1)
        shown = unit(shown[:positives])
        soft_maximum = (own * _SHARPNESS).exp().mean(1).log() / _SHARPNESS
        # Examples that disagree average to little; dividing restores the scale of one cosine.
        likeness = soft_maximum / shown.mean(0).norm().clamp(min=0.1)
        # Where nothing matches, the best row still stands out. So the yardstick is never less than a
        # share of what a real instance reaches, which each example shows when it is held out.
        reached = held_out_likeness(shown).mean().clamp(0, HIGHEST_AGREEMENT)
        yardstick = (settings.held_out_share * reached).clamp(min=weights.spread[0])
        spread = (trust * likeness.std(correction=0).clamp(max=weights.spread[1])).hypot(yardstick)
        standard = (less_rivals(likeness, rivals, 0) - trust * likeness.mean()) / spread
        gain = 1 + weights.agreement_gain * (1 - 1 / positives) * (reached - _USUAL_AGREEMENT)
        return gain.clamp(min=0) * (standard - settings.neutral_score)

    def evidence(around: Sequence[Tensor]) -> Tensor:
        insides = templates.insides(around, examples, settings.bins)
        openings, closings = torch.stack(list(map(templates.edge_templates, around, examples))).unbind(1)
        inside = (1 + settings.bare_inside_gain * windows.bareness) * standing(rows, insides)
        at_edges = standing(edges, openings)[windows.starts] + standing(edges, closings)[windows.ends]
        at_edges *= 1 - settings.bare_edge_loss * windows.bareness
        extent = _extent(query, insides[:positives].unflatten(1, (-1, settings.bins)).mean((0, 2)), windows)
        return weights.inside * inside + weights.edges * at_edges + weights.extent * extent

    return evidence


def _extent(query: Tensor, mean: Tensor, windows: Windows) -> Tensor:
    """Whether likeness to the examples' mean holds all through a window, and stops where it does."""
    likeness = cosines(query, mean[None])
    quarters = bin_means(likeness, windows.segments, 4)
    before, after = _flanks(likeness)
    return quarters.mean(1) + quarters.amin(1) - before[windows.starts, 0] - after[windows.ends, 0]


def _flanks(values: Tensor) -> tuple[Tensor, Tensor]:
    """The means just before each boundary between ticks, and just after it."""
    return templates.around_ticks(values, -_FLANK_TICKS, 0), templates.around_ticks(values, 0, _FLANK_TICKS)
