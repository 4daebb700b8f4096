"""Finding the action within one scene, by what sets it apart from the rest of that scene."""

import torch
from torch import Tensor
from torch.nn import functional

from fscal import ops
from fscal.matching.contrast import look_contrast, motion_contrast
from fscal.matching.question import Question
from fscal.matching.repetition import repetition
from fscal.matching.resemblance import resemblance
from fscal.matching.streams import Streams, bin_means, cosines
from fscal.matching.windows import Windows


def find_patterns(video: Streams, question: Question) -> tuple[Tensor, Tensor]:
    """Segments [N, 2] in ticks, and the probability that each is an instance."""
    settings, windows = question.settings, Windows(video, question)
    odds, segments = _odds(windows), windows.segments
    kept = ops.nms(segments, odds, settings.nms_overlap, 4 + int(2 * len(video) / question.length))
    segments = ops.vote_boundaries(segments[kept], segments, odds.softmax(0), settings.vote_overlap)
    # The best hit shows what an instance scores in this video.
    odds = odds[kept] - settings.runner_up_cost * (odds.max().clamp(max=settings.sure) - odds[kept]).relu()
    likeness = cosines(bin_means(video.look, segments), question.look[None])[:, 0]
    right_scene = (settings.look_slope * (likeness - settings.wrong_scene)).sigmoid()
    scores = odds.sigmoid() * right_scene
    return segments, scores * _unexplained(segments, scores, settings.nms_overlap)


def _unexplained(segments: Tensor, scores: Tensor, allowed: float) -> Tensor:
    """Under 1 for a hit that lies in a better one, or around it: it owes its score to that one's edge."""
    (starts, ends), lengths = segments.unbind(1), segments.diff()
    shared = (ends.minimum(ends[:, None]) - starts.maximum(starts[:, None])) / lengths.minimum(lengths.T)
    excess = ((shared - allowed) / (1 - allowed)).relu().triu(1)  # the hits come best first
    return 1 - (excess * scores[:, None]).amax(0).clamp(max=1)


def _odds(windows: Windows) -> Tensor:
    question, sight = windows.question, 1 - windows.blindness
    settings = question.settings
    odds = _shape_odds(windows) + sight * look_contrast(windows)
    if not question.clips:
        return odds
    odds += resemblance(windows) + settings.trimmed_bias * (sight - question.marked_share)
    odds += settings.repetition_bias * windows.room * repetition(windows.video, question)
    direct, mirrored = (odds + sight * part for part in motion_contrast(windows))
    # The better the video matches as it is, the less a mirrored match in it is believed.
    straight, turned = (each.clamp(max=settings.sure).logsumexp(0) for each in (direct, mirrored))
    doubt = (straight - turned).clamp(0, settings.mirror_cost)
    cost = (settings.mirror_cost + doubt) * (1 - 0.4 * windows.editedness)  # a cut may change sides
    return torch.logaddexp(direct, mirrored - cost)


def _shape_odds(windows: Windows) -> Tensor:
    """What a window's length and its place among the cuts say, before its content is seen."""
    question, cuts, starts, ends = windows.question, windows.video.cuts, windows.starts, windows.ends
    settings = question.settings
    stretch = ((ends - starts) / question.length).log()
    length = settings.length_bias * stretch - question.between(settings.length_cost) * stretch.square()
    at_cut = functional.pad(cuts[1:], (1, 1), value=windows.editedness)
    at_cut = (at_cut + functional.max_pool1d(at_cut[None], 5, 1, 2)[0]) / 2
    # Centred, so that a video's having many cuts does not raise all its scores.
    aligned = at_cut[starts] + at_cut[ends] - 1.4 * windows.editedness
    before = functional.pad(cuts.cumsum(0), (1, 1))
    crossed = (before[ends - 1] - before[starts + 2]).clamp(0, 2)
    own_ends = (1 - windows.room) * ((starts == 0).float() + (ends == len(cuts)))
    weight = settings.cut_weight + settings.marked_cut_weight * question.cut_share
    return length + weight * aligned - 2 * settings.cut_weight * crossed + settings.own_end_weight * own_ends
