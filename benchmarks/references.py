"""Two training-free methods to measure the default against. They need timm and OpenCV."""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
import plain_script
import torch
from torch import Tensor
from torch.nn import functional

from fscal import ops
from fscal.features.backbones import Backbone
from fscal.features.backbones.timm import Timm
from fscal.features.extract import Extractor
from fscal.search.method import Findings, Searcher
from fscal.video.records import Clip

CPU = torch.device("cpu")


class Flow(Backbone):
    """OpenCV's DIS flow as 8 directions in 3 x 4 cells, square-rooted."""

    name = definition = "reference flow 1"
    channels, frame_size, step_s, lead_frames = 96, (96, 128), 0.2, 1

    def encode(self, frames: Tensor) -> Tensor:
        estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames.numpy()]
        flow = torch.from_numpy(np.stack([estimator.calc(a, b, None) for a, b in pairwise(grey)]))
        angles = torch.arange(8) * torch.pi / 4
        directions = (flow @ torch.stack([angles.cos(), angles.sin()])).relu().permute(0, 3, 1, 2)
        return functional.adaptive_avg_pool2d(directions, (3, 4)).flatten(1).sqrt()


class Plain:
    """`plain_script.py` on cached features."""

    threshold, key = 0.5, "plain"

    def __init__(self) -> None:
        self.looks = Extractor(Timm(plain_script.MODEL, CPU, plain_script.SIZE), CPU)
        self.describe = self.looks.describe

    def prepare(self, supports: Sequence[Clip], _: Sequence[Clip]) -> Searcher:
        return lambda query, _: self.search(supports, query[0].clip)  # an episode's query is one stretch

    def search(self, supports: Sequence[Clip], query: Clip) -> Findings:
        video = self.looks.features(query)
        seconds, scores = plain_script.find(video.values, [self.looks.features(s).values for s in supports])
        return Findings(video.timeline.to_seconds(seconds / plain_script.STEP_S), scores.sigmoid())


class Ordered(Plain):
    """Flow and DINOv2 in ordered bins with context, matched by a whitened template."""

    key = "ordered"

    def __init__(self, shrinkage: float = 5.0, look_weight: float = 0.5) -> None:
        super().__init__()
        self.flows, self.shrinkage, self.look_weight = Extractor(Flow(), CPU), shrinkage, look_weight
        self.video = cache(self._video)

    def _video(self, path: str) -> tuple[Tensor, Tensor]:
        """Both kinds of feature, centred and scaled per video, and their scatter matrix."""
        flow, look = self.flows.features(Clip(path)).values, self.looks.features(Clip(path)).values
        look = functional.interpolate(look.T[None], len(flow), mode="linear")[0].T
        flow, look = ((x - x.mean(0)) / x.var(0).sum().sqrt() for x in (flow, look))
        values = torch.cat([flow, look * self.look_weight], 1)
        return values, values.T @ values / len(values)

    def search(self, supports: Sequence[Clip], query: Clip) -> Findings:
        spans = torch.tensor([[clip.start_s, clip.end_s] for clip in supports]) / Flow.step_s
        template = sum(
            _bins(self.video(clip.path)[0], span[None])[0] for clip, span in zip(supports, spans, strict=True)
        )
        covariance = sum(self.video(clip.path)[1] for clip in [query, *supports])
        covariance += self.shrinkage * covariance.diagonal().mean() * torch.eye(len(covariance))
        values = self.video(query.path)[0]
        first, stop = query.start_s / Flow.step_s, (query.end_s or 0) / Flow.step_s
        windows = []
        for size in (spans.diff().mean() * torch.logspace(-1, 1, 7, 1.65)).clamp(max=stop - first).tolist():
            starts = torch.arange(first, stop - size + 0.5)
            windows.append(torch.stack([starts, starts + size], 1))
        segments = torch.cat(windows)
        scores = _bins(values @ torch.linalg.solve(covariance, template.T), segments).diagonal(0, 1, 2).sum(1)
        scores = (scores - scores.mean()) / scores.std().clamp(min=1e-9)
        kept = ops.nms(segments, scores, 0.2)
        return Findings(segments[kept].double() * Flow.step_s, (scores[kept] - 2).sigmoid())


def _bins(values: Tensor, segments: Tensor) -> Tensor:
    """[N, 6, C]: four ordered bins, between two of context that are 0.3 of the length."""
    starts, ends = segments.split(1, 1)
    reach = 0.3 * (ends - starts)
    before, after = torch.cat([starts - reach, starts], 1), torch.cat([ends, ends + reach], 1)
    parts = [
        ops.roi_align(values.T[None], functional.pad(spans.float(), (1, 0)), bins)
        for spans, bins in ((before, 1), (segments, 4), (after, 1))
    ]
    return torch.cat(parts, 2).mT
