"""From a drawn episode to the tensors of one iteration."""

import random

import torch

from fscal.datasets.sampling import Draw
from fscal.network import segments
from fscal.network.base import Targets
from fscal.network.windows import sliding_windows
from fscal.training.corpus import Corpus
from fscal.training.step import Lesson

_INSIDE_SHARE = 0.7


def cut_example(corpus: Corpus, draw: Draw, choose: random.Random) -> Lesson | None:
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
    targets = Targets(known, wanted, ignored, draw.negative)
    return Lesson(window, supports, targets, choose.getrandbits(63), draw.query.path, draw.label)
