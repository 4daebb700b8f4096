"""The candidates within one scene, and how much there is to judge them by."""

import torch
from torch import Tensor
from torch.nn import functional

from fscal.matching.question import Question
from fscal.matching.streams import Streams
from fscal.matching.templates import trust_in_mean

STRETCH = 4  # an instance may last this many times more or less than the examples
_SIZES = 19
_SHORTEST_TICKS = 3


class Windows:
    """Every shot of the video, the whole of it, and sliding windows around the examples' length.

    The shares lie between 0 and 1.
    """

    def __init__(self, video: Streams, question: Question):
        self.video, self.question = video, question
        self.segments = _segments(video, question.length)
        self.starts, self.ends = self.segments.long().unbind(1)
        # 0 for a video that may show nothing but the action, 1 for one that shows much else.
        self.room = min(max(len(video) / question.length - 1, 0) / 3, 1)
        # 1 where shots are about as short as the action.
        self.editedness = min(2 * float(video.cuts.mean()) * question.length, 1)
        # 1 where what leads into and out of the action is missing, in the examples or in the video.
        self.bareness = max(question.bareness, self.editedness)
        # 1 for trimmed examples and a video as short as they are, which show nothing to contrast with.
        self.blindness = (1 - question.marked_share) * (1 - trust_in_mean(len(video) - question.length))


def _segments(video: Streams, typical: float) -> Tensor:
    ticks = len(video)
    bounds = functional.pad(video.cuts[1:] > 0.5, (1, 1), value=True).nonzero()[:, 0]
    windows = [bounds.unfold(0, 2, 1), bounds[None, [0, -1]]]
    sizes = (typical * torch.logspace(-1, 1, _SIZES, STRETCH)).round().clamp(min=_SHORTEST_TICKS)
    for size in sizes.clamp(max=ticks).long().unique().tolist():
        starts = torch.arange(0, ticks - size + 1, max(1, size // 10), device=bounds.device)
        windows.append(torch.stack([starts, starts + size], 1))
    return torch.cat(windows).float()
