"""Searching with the default method, which needs no checkpoint."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial

import torch
from cachetools import RRCache, cached
from torch import Tensor

from fscal.errors import InputError
from fscal.features.backbones.motion import TICKS_PER_SECOND
from fscal.features.backbones.two_stream import PRESETS, TwoStream
from fscal.features.digest import content_digest
from fscal.features.extract import Extractor
from fscal.features.presets import Preset
from fscal.matching.question import Question
from fscal.matching.search import search
from fscal.matching.settings import Settings
from fscal.matching.streams import Example, Streams, ticks_per_step, to_streams
from fscal.progress import OnProgress
from fscal.search.method import Findings, Searcher, Stretch, pieces_of
from fscal.timeline.spans import lies_mostly_in
from fscal.timeline.steps import Features, Splice
from fscal.video.records import Clip, Crop, VideoInfo

_REMEMBERED_QUESTIONS = 32
_VERSION = 3  # raise it with any change to the method's results, so that saved results are not reused


class DefaultMethod:
    threshold = 0.5

    def __init__(
        self,
        preset: Preset,
        device: torch.device,
        crop: Crop | None = None,
        fps: float | None = None,
        settings: Settings | None = None,
    ) -> None:
        if preset not in PRESETS:
            raise InputError(f"{preset!r} is not a preset; choose from {', '.join(PRESETS)}")
        self.settings = settings or Settings()
        self.extractor = Extractor(TwoStream(preset, device), device, crop, fps)
        self.key = f"default {_VERSION} {self.extractor.backbone.key} {crop} {self.settings}"
        # A loop asks the same questions in turn. Dropping the oldest would always drop the next one.
        remembered = RRCache[object, Question](_REMEMBERED_QUESTIONS, random.Random(0).choice)
        self._remembered_question = cached(remembered)(self._read_question)

    def describe(self, path: str) -> VideoInfo:
        return self.extractor.describe(path)

    def prepare(self, supports: Sequence[Clip], counter_examples: Sequence[Clip]) -> Searcher:
        originals = _originals(supports)
        distinct = list(dict.fromkeys(originals))
        with self._without_autocast():
            question = self.question(distinct, counter_examples)
        odd_clips = {distinct[at] for at in question.odd}
        return partial(
            self._search, question, tuple(at for at, clip in enumerate(originals) if clip in odd_clips)
        )

    def _search(
        self, question: Question, odd: tuple[int, ...], query: Sequence[Stretch], on_progress: OnProgress
    ) -> Findings:
        runs, lost = [], []
        for stretch in query:
            features = self.extractor.features(stretch.clip, on_progress)
            lost += stretch.on_clock(features.lost)
            for steps, timeline in features.timeline.around(features.lost, len(features.values)):
                runs.append((features.values[steps.start : steps.stop], timeline.later(stretch.offset_s)))
        if not runs:
            return Findings(torch.empty(0, 2), torch.empty(0), odd, tuple(lost))
        splice = Splice([(timeline, len(values)) for values, timeline in runs])
        kept = [values[:length] for (values, _), length in zip(runs, splice.lengths, strict=True)]
        values, per_step = torch.cat(kept) if kept[1:] else kept[0], ticks_per_step(kept[0])
        ticks = _whole_ticks(
            torch.tensor(splice.bounds, dtype=torch.float64) * per_step, len(values) * per_step
        )
        with self._without_autocast():
            segments, scores = search(values, ticks, question)
        return Findings(splice.to_seconds(segments / per_step), scores.double().cpu(), odd, tuple(lost))

    def _without_autocast(self) -> torch.autocast:
        return torch.autocast(self.extractor.device.type, enabled=False)  # the caller's would move the hits

    def question(self, supports: Sequence[Clip], counter_examples: Sequence[Clip]) -> Question:
        return self._remembered_question(_with_contents(supports), _with_contents(counter_examples))

    def _read_question(self, *groups: tuple[tuple[Clip, str], ...]) -> Question:
        examples, counter_examples = ([self._example(clip) for clip, _ in group] for group in groups)
        return Question(examples, counter_examples, self.settings)

    def _example(self, clip: Clip) -> Example:
        first, *later = map(self._piece, pieces_of(clip))
        if not later:
            return first
        last = later.pop()
        runs = [first.around[: first.end], *(each.own for each in later), last.around[last.start :]]
        streams = Streams(*(torch.cat([getattr(run, each.name) for run in runs]) for each in fields(Streams)))
        return Example(streams, first.start, len(streams) - (len(last.around) - last.end))

    def _piece(self, clip: Clip) -> Example:
        info, margin_s = self.describe(clip.path), self.settings.surroundings_s
        end_s = min((clip.end_s or info.duration_s) + margin_s, info.duration_s)
        wider = Clip(clip.path, max(clip.start_s - margin_s, 0), end_s)
        features = self.extractor.features(wider)
        if lies_mostly_in((clip.start_s, clip.end_s or info.duration_s), features.lost):
            raise InputError(f"{clip}: the video is damaged there; choose another example")
        around, own = _ticks_of(wider, features), _ticks_of(clip, features)
        streams = to_streams(features.values)[around.start : around.stop]
        # A sliver at the video's end may round to a tick past the last.
        end = min(own.stop - around.start, len(streams))
        return Example(streams, min(own.start - around.start, end - 1), end, moves=not info.is_still)


def _originals(clips: Sequence[Clip]) -> list[Clip]:
    """For each clip, a longer one that shows most of it, or itself. A repeat would pass for agreement."""
    kept: dict[str, list[Clip]] = defaultdict(list)
    original = {}
    for clip in sorted(set(clips), key=lambda clip: (-_shared_s(clip, clip), clip.start_s, clip.path)):
        same_video = kept[content_digest(clip.path)]
        longer = (each for each in same_video if 2 * _shared_s(each, clip) >= _shared_s(clip, clip))
        original[clip] = next(longer, clip)
        if original[clip] is clip:
            same_video.append(clip)
    return [original[clip] for clip in clips]


def _shared_s(one: Clip, other: Clip) -> float:
    return min(one.end_s or math.inf, other.end_s or math.inf) - max(one.start_s, other.start_s)


def _with_contents(clips: Sequence[Clip]) -> tuple[tuple[Clip, str], ...]:
    return tuple((clip, " ".join(content_digest(each.path) for each in pieces_of(clip))) for clip in clips)


def _ticks_of(clip: Clip, features: Features) -> range:
    bounds_s = torch.tensor([clip.start_s, clip.end_s or features.timeline.end_s], dtype=torch.float64)
    bounds = replace(features.timeline, step_s=1 / TICKS_PER_SECOND).to_steps(bounds_s)
    return _whole_ticks(bounds, len(features.values) * ticks_per_step(features.values))


def _whole_ticks(bounds: Tensor, count: int) -> range:
    """Those of `count` ticks that lie between the bounds: at least one."""
    start, stop = bounds.float().round().long().tolist()
    start = min(start, count - 1)
    return range(start, max(stop, start + 1))
