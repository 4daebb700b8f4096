"""Annotated videos, made ready for a network: its inputs, its anchors and its episodes."""

import logging
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache, cached
from torch import Tensor

from fscal.datasets.annotated import ANNOTATIONS_FILE, AnnotatedVideo, read_annotations
from fscal.datasets.sampling import EpisodeSampler, split_classes
from fscal.errors import InputError
from fscal.network.config import (
    ACTIVITYNET_ANCHORS,
    C3D_STEP_S,
    MAX_WINDOW_STEPS,
    SEQUENCE_MODELS,
    NetworkConfig,
)
from fscal.network.inputs import Inputs, Query, open_inputs, open_precomputed
from fscal.progress import OnProgress
from fscal.video import probe
from fscal.video.records import Clip, VideoInfo

log = logging.getLogger(__name__)

_STEPS_PER_INSTANCE = 10
_ANCHOR_RATIO = 1.25
_MIN_WINDOW_STEPS = 128
_REMEMBERED_BYTES = 2**31


class RememberedInputs:
    """Keeps the most recently used features in memory, since training reads them again and again."""

    def __init__(self, inputs: Inputs):
        self.key, self.channels, self.step_s = inputs.key, inputs.channels, inputs.step_s
        self._describe = lru_cache(None)(inputs.describe)
        self._support = lru_cache(4096)(inputs.support)
        queries = LRUCache[Any, Query](_REMEMBERED_BYTES, lambda query: 4 * query.steps * inputs.channels)
        self._query = cached(queries)(lambda clip: inputs.query(clip, lambda _: None))

    def describe(self, path: str) -> VideoInfo:
        return self._describe(path)

    def support(self, clip: Clip) -> Tensor:
        return self._support(clip)

    def query(self, clip: Clip, on_progress: OnProgress) -> Query:
        return self._query(clip)


@dataclass(frozen=True)
class Corpus:
    config: NetworkConfig  # with the step, the anchors and the window filled in
    inputs: Inputs
    training: EpisodeSampler
    validation: EpisodeSampler

    def query(self, video: AnnotatedVideo) -> Query:
        return self.inputs.query(
            Clip(video.path, video.start_s, video.end_s or self.inputs.describe(video.path).duration_s),
            lambda _: None,
        )


def covering_anchors(lengths: Sequence[float]) -> tuple[float, ...]:
    """Lengths in steps, at most a quarter apart, from the shortest instance to the longest."""
    shortest, longest = max(min(lengths), 1), max(*lengths, 1)
    count = math.ceil(math.log(longest / shortest, _ANCHOR_RATIO)) + 1
    return tuple(np.geomspace(shortest, longest, count).round(2).tolist())


def _within_features(videos: Sequence[AnnotatedVideo], config: NetworkConfig) -> list[AnnotatedVideo]:
    """A wrong rate or stride would put every label on the wrong rows, so it must stop the run."""
    features = open_precomputed(config, torch.device("cpu"))
    for video in videos:
        last_s = max((instance.end_s for instance in video.instances), default=0.0)
        features.require_fit(video.path, video.duration_s or last_s, is_duration=bool(video.duration_s))
    if unknown := sum(not video.duration_s for video in videos):
        log.warning("%d entries have no duration, so too low a --feature-fps would go unnoticed", unknown)
    return [video.within(features.describe(video.path).duration_s) for video in videos]


def open_corpus(folder: Path, config: NetworkConfig, device: torch.device) -> Corpus:
    """Every video is probed here, so that a bad one stops the run before it starts."""
    videos = [v for v in read_annotations(folder, ids_only=bool(config.features)) if v.subset != "testing"]
    if config.features:
        config = replace(config, features=str(Path(config.features).resolve()))
        videos = _within_features(videos, config)
    else:
        videos = [video.within(probe(video.path).duration_s) for video in videos]
    if config.still_supports and config.backbone == "motion":
        log.warning("--backbone motion sees nothing in a still, so these supports cannot be told apart")
    training, validation = split_classes(videos, str(folder / ANNOTATIONS_FILE))
    lengths_s, is_c3d = [i.end_s - i.start_s for i in training.usable_instances()], config.uses_c3d
    step_s = config.step_s or (C3D_STEP_S if is_c3d else statistics.median(lengths_s) / _STEPS_PER_INSTANCE)
    inputs = open_inputs(replace(config, step_s=step_s), device)
    lengths = [length_s / inputs.step_s for length_s in lengths_s]
    anchors = config.anchors or (ACTIVITYNET_ANCHORS if is_c3d else covering_anchors(lengths))
    window_steps = config.window_steps or min(
        max(math.ceil(2 * max(anchors)), _MIN_WINDOW_STEPS), MAX_WINDOW_STEPS
    )
    if min(anchors) > window_steps and config.model not in SEQUENCE_MODELS:
        raise InputError(
            f"--window-steps {window_steps}: the shortest anchor, {min(anchors):g}, does not fit"
        )
    config = replace(config, step_s=inputs.step_s, anchors=anchors, window_steps=window_steps)
    return Corpus(config, inputs if is_c3d else RememberedInputs(inputs), training, validation)
