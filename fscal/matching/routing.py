"""Searching one piece of a query with the detector, or the two, that suit what it shows."""

import torch
from torch import Tensor

from fscal.features.backbones.motion import TICKS_PER_SECOND
from fscal.matching.patterns import find_patterns
from fscal.matching.question import Question
from fscal.matching.regime import is_one_scene, look_decides
from fscal.matching.scenes import find_scenes
from fscal.matching.streams import Streams, bin_means, cosines
from fscal.matching.windows import STRETCH

Found = tuple[Tensor, Tensor]  # segments [N, 2] in ticks, and scores
_LONG_SCENE_TICKS = 20 * TICKS_PER_SECOND


def search_piece(video: Streams, question: Question) -> Found:
    if is_one_scene(video, question):
        return (find_scenes if look_decides(video, question) else find_patterns)(video, question)
    segments, scores = find_scenes(video, question)
    # Video that looks right but far outlasts the examples is where the action happens, not the action.
    longest, lengths = max(_LONG_SCENE_TICKS, STRETCH * question.length), segments.diff()[:, 0]
    fits = scores > 0.1
    if question.within_a_scene:
        likeness = cosines(bin_means(video.look, segments), question.look[None])[:, 0]
        fits |= likeness > question.settings.like_scene
    long, short = fits & (lengths > longest), fits & (lengths <= longest)
    # So are many short scenes, if the examples look no different from what surrounds them.
    short &= bool(question.within_a_scene and lengths[short].sum() > longest)

    parts = [(segments[~(long | short)], scores[~(long | short)])]
    if short.any():
        parts.append(_search_together(video, segments[short], question))
    for segment, score in zip(segments[long, None], scores[long, None], strict=True):
        scene = video[slice(*segment[0].long().tolist())]
        is_whole = look_decides(scene, question) or not (
            question.within_a_scene or is_one_scene(scene, question)
        )
        parts.append((segment, score) if is_whole else _search_together(video, segment, question))
    return torch.cat([part[0] for part in parts]), torch.cat([part[1] for part in parts])


def _search_together(video: Streams, scenes: Tensor, question: Question) -> Found:
    """Search the segments `scenes` as one video, with a cut wherever something is left out."""
    ticks = torch.arange(len(video), device=scenes.device)
    ticks = ticks[((ticks >= scenes[:, :1]) & (ticks < scenes[:, 1:])).any(0)]
    cuts = video.cuts[ticks].where(ticks.diff(prepend=ticks[:1]) <= 1, 1)
    segments, scores = find_patterns(Streams(video.look[ticks], video.motion[ticks], cuts), question)
    middles = segments.mean(1).long()
    return (segments + (ticks[middles] - middles)[:, None]).clamp(0, len(video)), scores
