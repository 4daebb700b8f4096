"""From a drawn episode to the tensors of one iteration."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor

from fscal import segments
from fscal.config import TrainingConfig
from fscal.datasets.sampling import Draw
from fscal.errors import InputError
from fscal.models.base import Targets, Window
from fscal.network.windows import sliding_windows
from fscal.training.corpus import Corpus

_INSIDE_SHARE = 0.7
_MAX_DRAWS = 1000


@dataclass(frozen=True)
class Example:
    draw: Draw
    query: Window
    supports: Tensor
    targets: Targets


def cut_example(corpus: Corpus, draw: Draw, choose: random.Random) -> Example | None:
    """A random one of the query's windows that hold an instance of its class, if any does.

    An instance counts if 70% of it lies in the window. The others, and held-out classes, are ignored.
    """
    assert corpus.config.window_steps
    query, instances = corpus.query(draw.query), draw.query.instances
    spans = query.timeline.to_steps(
        torch.tensor([(i.start_s, i.end_s) for i in instances], dtype=torch.float64)
    )
    windows = sliding_windows(query.steps, corpus.config.window_steps, corpus.config.window_stride)
    bounds = torch.tensor([(window.start, window.stop) for window in windows], dtype=spans.dtype)[:, None]
    clipped = spans.clamp(bounds[..., :1], bounds[..., 1:]) - bounds[..., :1]  # [windows, instances, 2]
    visible = segments.lengths(clipped)
    trainable = torch.tensor([i.action in corpus.training.queries and not i.ignored for i in instances])
    sought = torch.tensor([instance.action == draw.label for instance in instances])
    kept = (visible >= _INSIDE_SHARE * segments.lengths(spans)) & (visible > 0) & trainable
    usable = (kept & sought).any(1).nonzero()[:, 0].tolist()
    if not usable:
        return None
    chosen = choose.choice(usable)
    window, kept, clipped = query.window(windows[chosen]), kept[chosen], clipped[chosen]
    labelled = (clipped[kept], sought[kept], clipped[~kept])
    known, wanted, ignored = (tensor.to(window.inputs.device) for tensor in labelled)
    supports = torch.stack([corpus.inputs.support(instance.clip) for instance in draw.supports])
    return Example(draw, window, supports, Targets(known, wanted, ignored, draw.negative))


def draw_example(corpus: Corpus, config: TrainingConfig, choose: random.Random) -> Example:
    shots = choose.randint(1, config.shots) if config.vary_shots else config.shots
    for _ in range(_MAX_DRAWS):
        draw = corpus.training.draw(choose, shots, config.negative_share)
        if example := cut_example(corpus, draw, choose):
            return example
    raise InputError(f"{draw.query.path}: its actions, like the others, are too long for --window-steps")
