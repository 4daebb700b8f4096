"""A stretch of video as the method sees it: look, movement and cuts, on one grid of ticks."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from fscal import ops
from fscal.features.backbones import motion, xclip
from fscal.matching.settings import Settings
from fscal.matching.weights import shipped_weights

_CUT_REACH = 3  # ticks; a slow camera repeats frames, so the next tick alone is no yardstick


@dataclass(frozen=True)
class Streams:
    """Tick i covers [i, i + 1) / TICKS_PER_SECOND."""

    look: Tensor  # [T, C] unit vectors, less the look of an average video
    motion: Tensor  # [T, M]
    cuts: Tensor  # [T], the probability that a tick begins a new shot

    def __len__(self) -> int:
        return len(self.cuts)

    def __getitem__(self, ticks: slice) -> "Streams":
        return Streams(self.look[ticks], self.motion[ticks], self.cuts[ticks])

    def movement(self, settings: Settings) -> Tensor:
        """`motion` as it is compared: weighted, and blurred so that its exact place matters less."""
        cells = self.motion.unflatten(1, (-1, *motion.GRID))
        cells = (cells + settings.blur * functional.avg_pool2d(cells, 3, 1, 1)) / (1 + settings.blur)
        cells[:, motion.DIRECTIONS :] *= settings.outline_weight
        return cells.flatten(1)


@dataclass(frozen=True)
class Example:
    """The ticks [start, end) of `around` show the example; the rest are its surroundings."""

    around: Streams
    start: int
    end: int
    moves: bool = True

    @property
    def own(self) -> Streams:
        return self.around[self.start : self.end]

    @property
    def end_cuts(self) -> Tensor:
        """[2], the probability that it starts at a cut, and that it ends at one."""
        cuts = self.around.cuts
        return torch.stack([cuts[max(tick - 1, 0) : tick + 2].amax() for tick in (self.start, self.end)])

    @property
    def surrounding_ticks(self) -> int:
        return len(self.around) - (self.end - self.start)


def look_centre() -> Tensor:
    return shipped_weights("look_centre")["centre"]


def ticks_per_step(steps: Tensor) -> int:
    return (steps.shape[1] - xclip.CHANNELS) // motion.TICK_CHANNELS


def to_streams(steps: Tensor) -> Streams:
    """Unpack the two-stream backbone's features [steps, C]."""
    look = unit(steps[:, : xclip.CHANNELS] - look_centre().to(steps.device))
    ticks = steps[:, xclip.CHANNELS :].reshape(-1, motion.TICK_CHANNELS)
    movement, change = ticks[:, : -motion.CHANGE_CHANNELS], ticks[:, -motion.CHANGE_CHANNELS :]
    cuts = _cut_probability(change.mean(1))
    # Flow across a cut is noise, and a video's first tick has none: the next tick stands in.
    positions = torch.arange(len(cuts), device=cuts.device)
    source = (positions + ((cuts > 0.5) | (positions == 0))).clamp(max=len(cuts) - 1)
    return Streams(look[_nearest_step(cuts, len(look))], movement[source], cuts)


def _cut_probability(change: Tensor) -> Tensor:
    """A cut is a large change, and far larger than those around it. `change` is a logarithm."""
    around = functional.pad(change, (_CUT_REACH, _CUT_REACH)).unfold(0, 2 * _CUT_REACH + 1, 1).clone()
    around[:, _CUT_REACH] = 0
    return ((change - around.amax(1) - 0.5) / 0.1).sigmoid() * ((change - 1.85) / 0.12).sigmoid()


def _nearest_step(cuts: Tensor, steps: int) -> Tensor:
    """For each tick, the step whose look was taken nearest to it in the same shot."""
    per_step = len(cuts) // steps
    ticks, shots = torch.arange(len(cuts), device=cuts.device), (cuts > 0.5).cumsum(0)
    choices = (ticks[:, None] // per_step + ticks.new_tensor([0, -1, 1])).clamp(0, steps - 1)
    taken = choices * per_step + per_step // 2
    distance = (taken - ticks[:, None]).abs() + len(cuts) * (shots[taken] != shots[:, None])
    return choices.gather(1, distance.argmin(1, keepdim=True))[:, 0]


def unit(vectors: Tensor) -> Tensor:
    return functional.normalize(vectors, dim=-1)


def bin_means(values: Tensor, segments: Tensor, bins: int = 1) -> Tensor:
    """The means of values [T, C] over equal parts of segments [N, 2]: [N, C * bins]."""
    rois = functional.pad(segments.float(), (1, 0))
    return ops.roi_align(values.T[None], rois, bins).flatten(1)


def cosines(rows: Tensor, others: Tensor) -> Tensor:
    """[N, C], [M, C] -> [N, M]. Without its distance term, the matching similarity is half the cosine."""
    return 2 * ops.matching_similarity(rows, others, 0.0)
