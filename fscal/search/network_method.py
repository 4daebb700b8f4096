"""Searching with a trained network."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fscal import ops
from fscal.errors import InputError
from fscal.features.backbones.pretrained import inference_dtype
from fscal.features.digest import content_digest
from fscal.network import segments
from fscal.network.base import Model
from fscal.network.checkpoint import load_checkpoint, weights_path
from fscal.network.inputs import Inputs, open_inputs, spliced
from fscal.network.windows import merge, sliding_windows
from fscal.progress import OnProgress
from fscal.search.method import Findings, Searcher, Stretch, pieces_of
from fscal.video.records import Clip, Crop, VideoInfo


class NetworkMethod:
    def __init__(self, network: Model, inputs: Inputs, threshold: float, key: str):
        self.network, self.inputs, self.threshold, self.key = network, inputs, threshold, key

    @classmethod
    def load(
        cls, checkpoint: Path, device: torch.device, crop: Crop | None = None, fps: float | None = None
    ) -> "NetworkMethod":
        network, description = load_checkpoint(checkpoint)
        inputs, path = open_inputs(network.config, device, crop, fps), weights_path(checkpoint)
        if (inputs.key, inputs.channels) != (description.backbone_key, description.input_channels):
            raise InputError(
                f"{path}: trained on the features {description.backbone_key!r}, "
                f"but its backbone now gives {inputs.key!r}; train it again"
            )
        key = f"network {content_digest(str(path))} {crop} {inference_dtype(device)}"
        return cls(network.to(device), inputs, description.threshold, key)

    def describe(self, path: str) -> VideoInfo:
        return self.inputs.describe(path)

    @torch.no_grad()
    def prepare(self, supports: Sequence[Clip], counter_examples: Sequence[Clip]) -> Searcher:
        if counter_examples:
            raise InputError(
                f"{counter_examples[0]}: a trained network cannot use counter-examples; "
                "leave out either them or the checkpoint"
            )
        parts = torch.cat([self.network.embed_supports(self._support(clip)[None]) for clip in supports])
        return partial(self._search, parts)

    def _support(self, clip: Clip) -> Tensor:
        """Each piece gives rows in proportion to its length."""
        pieces = pieces_of(clip)
        rows = torch.cat([self.inputs.support(piece) for piece in pieces])
        count = len(rows) // len(pieces)
        edges_s = np.cumsum([0, *((piece.end_s or 0) - piece.start_s for piece in pieces)])
        middles_s = (np.arange(count) + 0.5) / count * edges_s[-1]
        return rows[np.interp(middles_s, edges_s, count * np.arange(len(edges_s))).astype(int).tolist()]

    @torch.no_grad()
    def _search(self, parts: Tensor, query: Sequence[Stretch], on_progress: OnProgress) -> Findings:
        network, config = self.network, self.network.config
        runs, lost = [], []
        for stretch in query:
            own = self.inputs.query(stretch.clip, on_progress)
            lost += stretch.on_clock(holes := own.lost())
            runs += [run.later(stretch.offset_s) for run in own.around(holes)]
        if not runs:
            return Findings(torch.empty(0, 2), torch.empty(0), lost=tuple(lost))
        video, splice = spliced(runs)
        windows = sliding_windows(video.steps, network.window_steps, config.window_stride)
        found = merge(windows, [network.detect(video.window(w), parts) for w in windows], config.trim_windows)
        seconds, scores = splice.to_seconds(found.segments), found.scores.double().cpu()
        lasting = segments.lengths(seconds) > 0
        seconds, scores = seconds[lasting], scores[lasting]
        kept = ops.nms(seconds, scores, config.final_nms)[: config.detections]
        return Findings(seconds[kept], scores[kept], lost=tuple(lost))
