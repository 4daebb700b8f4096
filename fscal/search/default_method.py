"""Searching with the default method, which needs no checkpoint."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import torch
from cachetools import RRCache, cached
from torch import Tensor

from fscal.errors import InputError
from fscal.features.backbones.two_view import SIZES, TICKS_PER_SECOND, TwoView
from fscal.features.digest import content_digest
from fscal.features.extract import Extractor
from fscal.features.presets import Preset
from fscal.matching import settings
from fscal.matching.footage import footage_of
from fscal.matching.search import search, support_of
from fscal.matching.support import Example, Support, time_scale
from fscal.progress import OnProgress
from fscal.search.method import Findings, Searcher, Stretch, pieces_of
from fscal.timeline.spans import lies_mostly_in
from fscal.timeline.steps import Splice, Timeline
from fscal.video.records import Clip, Crop, VideoInfo

_REMEMBERED_SUPPORTS = 32
_VERSION = 4  # raise it with any change to the method's results, so that saved results are not reused


class DefaultMethod:
    threshold = 0.4  # on validation, a higher one loses more events than it saves false hits

    def __init__(
        self, preset: Preset, device: torch.device, crop: Crop | None = None, fps: float | None = None
    ) -> None:
        if preset not in SIZES:
            raise InputError(f"{preset!r} is not a preset; choose from {', '.join(SIZES)}")
        self.extractor = Extractor(TwoView(preset, device), device, crop, fps)
        self.key = f"default {_VERSION} {self.extractor.backbone.key} {crop}"
        # A loop gives the same examples in turn. Dropping the oldest would always drop the next ones.
        remembered = RRCache[object, tuple[Support, set[Clip]]](_REMEMBERED_SUPPORTS, random.Random(0).choice)
        self._support = cached(remembered)(self._read_support)

    def describe(self, path: str) -> VideoInfo:
        return self.extractor.describe(path)

    def prepare(self, supports: Sequence[Clip], counter_examples: Sequence[Clip]) -> Searcher:
        originals = _originals(supports)
        with self._without_autocast():
            support, odd = self._support(
                *map(_with_contents, (list(dict.fromkeys(originals)), counter_examples))
            )
        return partial(self._search, support, tuple(at for at, clip in enumerate(originals) if clip in odd))

    def _search(
        self, support: Support, odd: tuple[int, ...], query: Sequence[Stretch], on_progress: OnProgress
    ) -> Findings:
        runs, lost = [], []
        for stretch in query:
            features = self.extractor.features(stretch.clip, on_progress, torch.float16)
            lost += stretch.on_clock(features.lost)
            for steps, timeline in features.timeline.around(features.lost, len(features.values)):
                runs.append((features.values[steps.start : steps.stop], timeline.later(stretch.offset_s)))
        if not runs:
            return Findings(torch.empty(0, 2), torch.empty(0), odd, tuple(lost))
        values, splice = _spliced(runs)
        with self._without_autocast():
            segments, scores = search(values, _whole_ticks(*splice.bounds, len(values)), support)
        return Findings(
            splice.to_seconds(segments / TICKS_PER_SECOND), scores.double().cpu(), odd, tuple(lost)
        )

    def _without_autocast(self) -> torch.autocast:
        return torch.autocast(self.extractor.device.type, enabled=False)  # the caller's would move the hits

    def _read_support(self, *groups: tuple[tuple[Clip, str], ...]) -> tuple[Support, set[Clip]]:
        """With the examples that it leaves out."""
        clips, count = [clip for group in groups for clip, _ in group], len(groups[0])
        moving = [clip for clip in clips[:count] if not self.describe(clip.path).is_still]
        stride, length = time_scale([_shared_s(clip, clip) for clip in moving])
        support, odd = support_of(
            lambda at: self._example(clips[at], stride), range(count), range(count, len(clips)), length
        )
        return support, {clips[at] for at in odd}

    def _example(self, clip: Clip, stride: int) -> Example:
        pieces, runs = pieces_of(clip), []
        for piece in pieces:
            end_s = piece.end_s or self.describe(piece.path).duration_s
            wider_end_s = min(
                end_s + settings.SURROUNDINGS_S * (piece is pieces[-1]), self.describe(piece.path).duration_s
            )
            wider_start_s = max(piece.start_s - settings.SURROUNDINGS_S * (piece is pieces[0]), 0)
            features = self.extractor.features(
                Clip(piece.path, wider_start_s, wider_end_s), dtype=torch.float16
            )
            if lies_mostly_in((piece.start_s, end_s), features.lost):
                raise InputError(f"{piece}: the video is damaged there; choose another example")
            runs.append((features.values, features.timeline))
        values, splice = _spliced(runs)
        ticks = _whole_ticks(*splice.bounds, len(values))
        bounds_s = pieces[0].start_s - runs[0][1].origin_s, splice.firsts[-1] + end_s - runs[-1][1].origin_s
        start, end = (each * TICKS_PER_SECOND - ticks.start for each in bounds_s)
        end = min(max(end, start + 1, 1), len(ticks))  # a sliver is a tick long, and may round past the last
        start = max(min(start, end - 1), 0)
        return Example(
            footage_of(values, ticks, stride),
            start / stride,
            end / stride,
            not self.describe(clip.path).is_still,
        )


def _spliced(runs: Sequence[tuple[Tensor, Timeline]]) -> tuple[Tensor, Splice]:
    splice = Splice([(timeline, len(values)) for values, timeline in runs])
    kept = [values[:length] for (values, _), length in zip(runs, splice.lengths, strict=True)]
    return torch.cat(kept) if kept[1:] else kept[0], splice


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


def _whole_ticks(start_s: float, end_s: float, seconds: int) -> range:
    """Those that lie between the bounds, in features of so many seconds: at least one."""
    start = min(round(start_s * TICKS_PER_SECOND), seconds * TICKS_PER_SECOND - 1)
    return range(start, max(min(round(end_s * TICKS_PER_SECOND), seconds * TICKS_PER_SECOND), start + 1))
