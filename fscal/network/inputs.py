"""What the network reads of a clip: a frozen encoder's features, or frames for C3D."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from fscal.errors import InputError
from fscal.features import description
from fscal.features.backbones import load_backbone
from fscal.features.digest import content_digest
from fscal.features.extract import Extractor
from fscal.features.store import current_store
from fscal.network.base import FRAMES_PER_STEP, Window
from fscal.network.c3d import FRAME_SIZE
from fscal.network.config import C3D, NetworkConfig
from fscal.progress import OnProgress
from fscal.timeline.spans import Span
from fscal.timeline.steps import Splice, Timeline
from fscal.video import decoder_name, probe, read_frames
from fscal.video.reader import lost_in
from fscal.video.records import Clip, Crop, VideoInfo

if TYPE_CHECKING:
    from fscal.features.precomputed import PrecomputedFeatures


@dataclass(frozen=True)
class Query:
    timeline: Timeline
    steps: int
    read: Callable[[range], Tensor]
    lost: Callable[[], Sequence[Span]] = tuple  # where damage left no true frames

    def window(self, span: range) -> Window:
        end = float(self.timeline.to_steps(torch.tensor(self.timeline.end_s, dtype=torch.float64)))
        return Window(self.read(span), min(end, span.stop) - span.start)

    def around(self, holes: Sequence[Span]) -> Iterator["Query"]:
        for steps, timeline in self.timeline.around(holes, self.steps):
            yield Query(timeline, len(steps), partial(self._read_within, steps))

    def _read_within(self, steps: range, span: range) -> Tensor:
        return self.read(steps[span.start : span.stop])

    def later(self, by_s: float) -> "Query":
        return replace(self, timeline=self.timeline.later(by_s))


def spliced(runs: Sequence[Query]) -> tuple[Query, Splice]:
    """The runs as one query that counts in steps, and the way back to their seconds."""
    splice = Splice([(run.timeline, run.steps) for run in runs])

    def read(span: range) -> Tensor:
        own = (
            range(max(span.start - at, 0), min(span.stop - at, n))
            for at, n in zip(splice.firsts, splice.lengths, strict=True)
        )
        return torch.cat([run.read(steps) for run, steps in zip(runs, own, strict=True) if steps])

    return Query(Timeline(0, 1, *splice.bounds), sum(splice.lengths), read), splice


class Inputs(Protocol):
    """Every clip lies inside its video and has an end."""

    key: str  # changes with what a network would have to be trained on anew
    channels: int
    step_s: float

    def describe(self, path: str) -> VideoInfo: ...

    def support(self, clip: Clip) -> Tensor:
        """The same size for any clip: features [P, D], or frames [8 P, H, W, 3]."""

    def query(self, clip: Clip, on_progress: OnProgress) -> Query: ...


class FeatureInputs:
    def __init__(self, source: "Extractor | PrecomputedFeatures", step_s: float, parts: int):
        self.source, self._parts = source, parts
        maker = source.backbone if isinstance(source, Extractor) else source
        self._group = max(round(step_s / maker.step_s), 1)
        self.key, self.channels, self.step_s = maker.definition, maker.channels, self._group * maker.step_s

    def describe(self, path: str) -> VideoInfo:
        return self.source.describe(path)

    def support(self, clip: Clip) -> Tensor:
        return functional.adaptive_avg_pool1d(self.source.features(clip).values.T, self._parts).T

    def query(self, clip: Clip, on_progress: OnProgress) -> Query:
        features = self.source.features(clip, on_progress)
        whole, rest = divmod(len(features.values), self._group)
        values = features.values[: whole * self._group].view(whole, self._group, self.channels).mean(1)
        if rest:
            values = torch.cat((values, features.values[-rest:].mean(0, keepdim=True)))
        timeline = replace(features.timeline, step_s=self.step_s)
        return Query(
            timeline, len(values), lambda span: values[span.start : span.stop], lambda: features.lost
        )


class StillInputs(FeatureInputs):
    """A support is its middle frame, encoded by itself: a step of the video would show its movement too."""

    source: Extractor

    def support(self, clip: Clip) -> Tensor:
        assert clip.end_s is not None
        backbone, crop, device = self.source.backbone, self.source.crop, self.source.device
        middle_s = (clip.start_s + clip.end_s) / 2
        frames_key = description.frames_key(content_digest(clip.path), self.describe(clip.path))
        key = f"still {frames_key} {backbone.key} {crop} {decoder_name(device)} {middle_s}"
        if (vector := current_store().load(key)) is None:
            (frame,) = read_frames(self.describe(clip.path), [middle_s], backbone.frame_size, crop, device)
            frames = frame.repeat(backbone.lead_frames + backbone.frames_per_step, 1, 1, 1)
            with torch.no_grad(), torch.autocast(device.type, enabled=False):
                vector = backbone.encode(frames).cpu().numpy()
            current_store().save(key, vector)
        return torch.from_numpy(vector).to(device).repeat(self._parts, 1)


class FrameInputs:
    """Decodes one window at a time, so memory does not grow with the query."""

    key, channels = C3D, 3

    def __init__(
        self,
        step_s: float,
        parts: int,
        device: torch.device,
        crop: Crop | None,
        stills: bool = False,
        fps: float | None = None,
    ):
        self.step_s, self._parts, self._device, self._crop = step_s, parts, device, crop
        self._stills, self._fps = stills, fps

    def describe(self, path: str) -> VideoInfo:
        return probe(path, self._fps)

    def _count(self, clip: Clip) -> int:
        assert clip.end_s is not None
        return max(round((clip.end_s - clip.start_s) / self.step_s * FRAMES_PER_STEP), 1)

    def _frames(self, clip: Clip, numbers: Tensor) -> Tensor:
        """Numbers past the clip's end repeat its last frame."""
        assert clip.end_s is not None
        frame_s = min(self.step_s / FRAMES_PER_STEP, clip.end_s - clip.start_s)
        times_s = clip.start_s + (numbers.clamp(max=self._count(clip) - 1).double() + 0.5) * frame_s
        return torch.cat(
            list(read_frames(self.describe(clip.path), times_s, FRAME_SIZE, self._crop, self._device))
        )

    def support(self, clip: Clip) -> Tensor:
        wanted = self._parts * FRAMES_PER_STEP
        if self._stills:
            return self._frames(clip, torch.full((wanted,), self._count(clip) // 2))
        return self._frames(clip, (2 * torch.arange(wanted) + 1) * self._count(clip) // (2 * wanted))

    def query(self, clip: Clip, on_progress: OnProgress) -> Query:
        assert clip.end_s is not None
        steps, duration_s = math.ceil(self._count(clip) / FRAMES_PER_STEP), clip.end_s - clip.start_s
        reached = 0

        def read(span: range) -> Tensor:
            nonlocal reached
            on_progress(max(span.stop - reached, 0) / steps * duration_s)
            reached = max(reached, span.stop)
            return self._frames(clip, torch.arange(span.start * FRAMES_PER_STEP, span.stop * FRAMES_PER_STEP))

        lost = partial(
            lost_in, self.describe(clip.path), clip.start_s, clip.end_s, self.step_s / FRAMES_PER_STEP
        )
        return Query(Timeline(clip.start_s, self.step_s, clip.start_s, clip.end_s), steps, read, lost)


def open_precomputed(config: NetworkConfig, device: torch.device) -> "PrecomputedFeatures":
    from fscal.features.precomputed import PrecomputedFeatures  # on demand: it loads HDF5

    assert config.features and config.feature_fps and config.feature_stride and config.feature_window
    timing = config.feature_fps, config.feature_stride, config.feature_window
    return PrecomputedFeatures(Path(config.features), *timing, device)


def open_inputs(
    config: NetworkConfig, device: torch.device, crop: Crop | None = None, fps: float | None = None
) -> Inputs:
    assert config.step_s
    if config.features:
        if crop:
            raise InputError(f"{config.features}: precomputed features cannot be cropped")
        return FeatureInputs(open_precomputed(config, device), config.step_s, config.support_parts)
    if config.uses_c3d:
        return FrameInputs(config.step_s, config.support_parts, device, crop, config.still_supports, fps)
    extractor = Extractor(load_backbone(config.backbone, device), device, crop, fps)
    kind = StillInputs if config.still_supports else FeatureInputs
    return kind(extractor, config.step_s, config.support_parts)
