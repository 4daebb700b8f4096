"""Episodes varied as users' questions vary, and their cues. The footage is altered as features, for speed."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from benchmarks.retrain.queries import Query, after, excerpt, in_a_row, lasting
from benchmarks.retrain.sources import Source
from fscal import Clip
from fscal.features.backbones.two_view import TICKS_PER_SECOND
from fscal.features.extract import Extractor
from fscal.matching import settings
from fscal.matching.cues import Cues, measure
from fscal.matching.footage import footage_of
from fscal.matching.support import Example, Prototypes, Support, time_scale

_SHOTS = (1, 1, 1, 1, 2, 3, 5, 5, 5, 5, 10)
# How often each is drawn. Where a variation does not apply, the episode stays plain.
_FORMS = {"ranges": 68, "trimmed": 29, "stills": 3}
_VARIATIONS = {
    "plain": 11,
    "short": 3.5,
    "inside": 4,
    "rejected": 2,
    "elsewhere": 0.6,
    "among others": 1,
    "lasting": 3.5,
    "in a row": 1.5,
}


@dataclass(frozen=True)
class Trial:
    track: str
    is_drawn: bool
    label: str
    shots: int
    is_usual: bool  # time ranges against a whole video, as in the tracks
    cues: Cues
    targets: Tensor  # [N, 2] in steps


class Trials:
    def __init__(self, extractor: Extractor, sources: Sequence[Source], choose: random.Random):
        self.extractor, self.sources, self.choose = extractor, sources, choose
        self._video = cache(self._read)

    def _read(self, path: str) -> tuple[Tensor, int]:
        features = self.extractor.features(Clip(path))
        return features.values.half(), round(features.timeline.end_s * TICKS_PER_SECOND)

    def draw(self, source: Source) -> Trial:
        choose, episode = self.choose, next(source.episodes)
        form, variation = (
            choose.choices(list(each), list(each.values()))[0] for each in (_FORMS, _VARIATIONS)
        )
        supports, rejected = list(episode.supports[: choose.choice(_SHOTS)]), []
        features, count = self._video(episode.query.path)
        query = Query(features, range(count), torch.tensor(episode.targets).view(-1, 2))
        stride, length = time_scale([] if form == "stills" else [c.end_s - c.start_s for c in supports])
        wrong = [mark for mark in source.marks if mark.action != episode.label]
        other = choose.choice(choose.choice([s for s in self.sources if s.track != source.track]).marks[:20])
        match variation:
            case "short":
                spans = [(m.start_s, m.end_s) for m in wrong if m.video == episode.query.path]
                query = excerpt(query, spans, length * stride / TICKS_PER_SECOND, choose)
            case "inside" if episode.targets:
                supports[0] = Clip(episode.query.path, *choose.choice(episode.targets))
            case "rejected":
                paths = {clip.path for clip in (*supports[:2], episode.query)}
                offered = [mark.clip for mark in wrong if mark.video in paths]
                rejected = choose.sample(offered, min(len(offered), choose.randint(1, 8)))
            case "elsewhere":
                features, count = self._video(other.video)
                query = Query(features, range(min(count, 40 * TICKS_PER_SECOND)), query.targets[:0])
            case "among others":
                query = after(self._video(other.video)[0][:30], query)
            case "lasting" if source.track == "everyday" and episode.targets:
                query = lasting(query, choose)
            case "in a row" if source.track != "everyday" and episode.targets and 3 <= stride < 10:
                query = in_a_row(query, choose)
            case _:
                variation = "plain"

        def prototypes(clips: list[Clip]) -> Prototypes:
            return Prototypes(lambda at: self._example(clips[at], form, stride), range(len(clips)), length)

        support = Support(prototypes(supports), prototypes(rejected) if rejected else None, length)
        cues = measure(footage_of(query.features, query.ticks, stride), support)
        targets = (query.targets * TICKS_PER_SECOND - query.ticks.start) / stride
        is_usual = form == "ranges" and variation in ("plain", "rejected")
        cues = replace(cues, values=cues.values.half())
        return Trial(source.track, source.is_drawn, episode.label, len(supports), is_usual, cues, targets)

    def _example(self, clip: Clip, form: str, stride: int) -> Example:
        features, count = self._video(clip.path)
        end = min(clip.end_s * TICKS_PER_SECOND, count)
        start, margin = (
            min(clip.start_s * TICKS_PER_SECOND, end - 1),
            settings.SURROUNDINGS_S * TICKS_PER_SECOND,
        )
        if form in ("trimmed", "stills"):
            start, margin = round(start) if form == "trimmed" else int((start + end) / 2), 0
            end = max(round(end), start + 1) if form == "trimmed" else start + 1
        ticks = range(max(int(start) - margin, 0), min(int(end) + margin, count))
        bounds = ((each - ticks.start) / stride for each in (start, end))
        return Example(footage_of(features, ticks, stride), *bounds, moves=form != "stills")
