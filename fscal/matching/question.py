"""What the examples say, before any query is seen."""

from collections.abc import Sequence
from statistics import geometric_mean

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones.motion import TICKS_PER_SECOND
from fscal.matching.settings import Pair, Settings
from fscal.matching.streams import Example, cosines, unit
from fscal.matching.templates import insides

HIGHEST_AGREEMENT = 0.6  # examples more alike than this are near copies, which an instance need not be
_ANY_AGREEMENT = 0.2  # among examples less alike than this, none is the odd one
_COPY_BINS = 6
_TRIMMED_AT_CUTS = 0.5  # a trimmed file does not say whether it was a shot of its own
_MARKED_TICKS = 4 * TICKS_PER_SECOND  # with less around it, an example is as good as trimmed
_STILL_TICKS = 3 * TICKS_PER_SECOND  # the length to expect where only stills are given


class Question:
    """Examples that do not resemble the others are listed in `odd` and left out. Copies count once."""

    def __init__(self, examples: Sequence[Example], counter_examples: Sequence[Example], settings: Settings):
        self.settings, self.counter_examples = settings, counter_examples
        looks = _mean_looks(examples)
        originals = _originals(examples, looks)
        distinct = sorted(set(originals))
        odd = {distinct[at] for at in _odd_ones(looks[distinct], settings.odd_likeness)}
        self.odd = tuple(index for index, original in enumerate(originals) if original in odd)
        usual = [index for index in distinct if index not in odd]
        self.examples = [examples[index] for index in usual]
        self.looks = looks[usual]
        self.weights = _typicality(self.looks)
        self.look = unit(self.weights @ self.looks)
        pairs = len(usual) * (len(usual) - 1)
        # The mean likeness of two examples; one alone says nothing about it.
        self.agreement = float(looks[usual].sum(0).square().sum() - len(usual)) / pairs if pairs else 0.0
        self.counter_looks = _mean_looks(counter_examples) if counter_examples else looks[:0]

        self.clips = [example for example in self.examples if example.moves]
        self.counter_clips = [example for example in counter_examples if example.moves]
        self.length = geometric_mean([clip.end - clip.start for clip in self.clips] or [_STILL_TICKS])

        # Examples that were marked in longer video, and how many of their ends lie at a cut.
        self.marked = marked = [clip for clip in self.clips if clip.surrounding_ticks >= _MARKED_TICKS]
        self.marked_share = len(marked) / len(self.examples)
        blending = [_likeness_to_surroundings(clip) > settings.blends_in for clip in marked]
        # Whether they look no different from what surrounds them; None where nothing does.
        self.within_a_scene = 2 * sum(blending) > len(blending) if blending else None
        at_cuts = sum(float(clip.end_cuts.mean()) for clip in marked) / len(self.examples)
        self.cut_share = at_cuts + _TRIMMED_AT_CUTS * (1 - self.marked_share)
        self.bareness = at_cuts + 1 - self.marked_share  # the share with none of their own shot around them

    def between(self, values: Pair) -> float:
        """A setting that moves from its first value to its second as examples are added."""
        one, many = values
        return many + (one - many) / len(self.examples)


def held_out_likeness(vectors: Tensor) -> Tensor:
    """The cosine of each of the unit vectors [S, C] to the sum of the others; 0 for one alone."""
    return functional.cosine_similarity(vectors, vectors.sum(0) - vectors)


def less_rivals(likeness: Tensor, rivals: Tensor, margin: float) -> Tensor:
    """Lower a likeness [N] by as much as the nearest of the counter-examples [N, M] challenges it."""
    return likeness - (rivals.amax(1) - likeness + margin).relu() if rivals.shape[1] else likeness


def _mean_looks(examples: Sequence[Example]) -> Tensor:
    return unit(torch.stack([example.own.look.mean(0) for example in examples]))


def _originals(examples: Sequence[Example], looks: Tensor) -> list[int]:
    """For each example, the fullest one that shows the same footage. Copies would pass for agreement."""
    courses = insides([example.around.motion for example in examples], examples, _COPY_BINS)
    courses = courses.unflatten(1, (-1, _COPY_BINS))
    courses = (courses - courses.mean(2, keepdim=True)).flatten(1)
    likeness, still = cosines(looks, looks), looks.new_tensor([not each.moves for each in examples]) > 0
    is_copy = (likeness > 0.97) & (cosines(courses, courses) > 0.85)
    is_copy |= (likeness > 0.99) & still & still[:, None]
    fullness = looks.new_tensor([len(example.around) for example in examples])
    return (is_copy.fill_diagonal_(True) * fullness).argmax(1).tolist()


def _likeness_to_surroundings(example: Example) -> float:
    looks = example.around.look
    surroundings = torch.cat([looks[: example.start], looks[example.end :]])
    return float((surroundings @ unit(example.own.look.mean(0))).median())


def _typicality(looks: Tensor) -> Tensor:
    """Weights [S] under 1 for examples that are less like the rest than is usual, and so may be slips."""
    likeness = held_out_likeness(looks)
    usual = likeness.median()
    return (likeness / usual).clamp(0, 1) if usual > _ANY_AGREEMENT else torch.ones_like(likeness)


def _odd_ones(looks: Tensor, share: float) -> tuple[int, ...]:
    """Those whose likeness to the rest is under `share` of the usual. It takes three to outvote one."""
    if len(looks) < 3:
        return ()
    likeness = held_out_likeness(looks)
    usual = likeness.median()
    return tuple((likeness < share * usual).nonzero()[:, 0].tolist()) if usual > _ANY_AGREEMENT else ()
