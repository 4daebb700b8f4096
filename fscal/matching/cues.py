"""The cues: named measures of how much a segment is like the examples, and how whole it is."""

from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from fscal.features.backbones.two_view import TICKS_PER_SECOND
from fscal.matching.candidates import candidates
from fscal.matching.comparison import Comparison
from fscal.matching.footage import LOOKS, STREAMS, Footage, around, cosines, unit
from fscal.matching.reel import Reel, Stream
from fscal.matching.support import Example, Support, trust

# The likeness with the scene left in, then inside and at the edges without the video's mean or the shot's.
_MATCHES = "level", "inside video", "edges video", "inside shot", "edges shot"
_EXTENTS = "weakest part", "higher flank", "lower flank", "lesser change", "greater change", "inner change"
_BOUNDS = "lesser cut", "greater cut", "file ends", "inner cuts", "stretch", "stretch squared"
_KINDS = *(f"{match} {pooling}" for match in _MATCHES for pooling in ("mean", "nearest")), *_EXTENTS, "vigour"
CUES = [*product(STREAMS, _KINDS), *product(["bounds"], _BOUNDS)]
SITUATION = 10
_NEGATIVES = 64  # windows in the examples' surroundings


@dataclass(frozen=True)
class Cues:
    segments: Tensor  # [N, 2] in steps
    shot_bounds: Tensor  # in steps
    values: Tensor  # [N, K]
    rivalry: Tensor  # [N], how much more a segment is like a counter-example than like any example
    held_out: Tensor  # [S, K], each example's against the others
    background: Tensor  # [2, K], the mean and deviation over the query and the examples' surroundings
    situation: Tensor  # [SITUATION], what kind of question this is, in shares

    @property
    def summary(self) -> Tensor:
        """[4, K]: the background's mean and deviation, then the examples'."""
        return torch.stack([*self.background, self.held_out.mean(0), self.held_out.std(0, correction=0)])


def measure(query: Footage, support: Support) -> Cues:
    reel, examples, length = Reel(query, support), support.examples.examples, support.length
    streams = {name: reel.stream(name) for name in STREAMS}
    curves = {name: _curves(reel, stream, name in LOOKS) for name, stream in streams.items()}
    own = slice(reel.starts[0], reel.starts[0] + len(query))
    sought = candidates(query, length, (curves[name][0][own].mean(1) for name in ("look", "motion")))
    groups = [sought, *(_with_negatives(each, length, _NEGATIVES // len(examples)) for each in examples)]
    rows = Comparison(reel, groups)

    matches = [rows.matches(stream) for stream in streams.values()]
    columns = [
        cue
        for name, parts in zip(STREAMS, matches, strict=True)
        for cue in (
            *(each for part in parts for each in rows.pooled(part)),
            *rows.extents(*curves[name]),
            rows.vigour(streams[name]),
        )
    ]
    stretch = (rows.segments.diff() / length).log().clamp(-2, 2) / 2
    cuts = torch.cat([_cuts(video, group) for video, group in zip(reel.videos, groups, strict=True)])
    values = torch.cat([torch.stack(columns, 1), cuts, stretch, stretch.square()], 1)
    overall = torch.stack([part.amax(1) for parts in matches for part in parts]).mean(0)
    rivalry = overall.amax(1) - overall[:, : len(examples)].amax(1)

    # A short query says little about what is usual, so the surroundings then say more.
    negatives = len(values) - len(sought) - len(examples)
    in_query, elsewhere = reel.spares[0], sum(reel.spares[1:]) / 2 / len(examples) ** 0.5 * (negatives > 0)
    weights = values.new_full([len(values)], elsewhere / max(negatives, 1))
    weights[: len(sought)], weights[rows.examples] = (in_query + 1e-3) / len(sought), 0
    mean = weights @ values / weights.sum()
    deviation = (weights @ (values - mean).square() / weights.sum()).sqrt()

    scene = unit(query.streams["scene"])
    situation = [
        1 / len(examples),
        1 - sum(trust(each.spare, length) for each in examples) / len(examples),  # they are trimmed
        length / (length + in_query + elsewhere),  # there is little background
        length / (length + in_query),  # the query is short
        cuts[rows.examples, :2].mean(),  # the examples are whole shots
        cosines(scene, support.examples.levels["scene"]).mean(),  # the query shows their scene
        scene.mean(0).norm(),  # it shows one scene
        1 - support.examples.moves.mean(),  # they are stills
        2 * stretch[rows.examples].std(correction=0),  # their lengths vary
        1 / (1 + length * support.stride / TICKS_PER_SECOND),  # the action is brief
    ]
    count, background = len(sought), torch.stack([mean, deviation])
    return Cues(
        sought,
        query.shot_bounds,
        values[:count],
        rivalry[:count],
        values[rows.examples],
        background,
        values.new_tensor(situation),
    )


def _with_negatives(example: Example, length: float, count: int) -> Tensor:
    """The example's own segment, then windows that lie mostly outside it."""
    room = example.footage.end - length
    starts = torch.linspace(0, room, count if room > length / 2 else 0, device=example.segment.device)
    starts = starts[(starts + 2 * length / 3 < example.start) | (starts + length / 3 > example.end)]
    return torch.cat([example.segment, torch.stack([starts, starts + length], 1)])


def _curves(reel: Reel, stream: Stream, is_look: bool) -> tuple[Tensor, Tensor]:
    """Each step's likeness [T, S] to each example as a whole, and how much the stream changes there [T]."""
    values = stream.level if is_look else stream.views[0]
    examples = (stream.levels[0] if is_look else stream.templates[0, :, 0, 0].mean(1))[: len(reel.videos) - 1]
    before, after = around(values, reel.middles, max(reel.length / 2, 2), 2).unbind(1)
    return cosines(reel.smoothed(values), examples), 1 - torch.cosine_similarity(before, after)


def _cuts(video: Footage, segments: Tensor) -> Tensor:
    ticks, bounds = len(video.cuts), (segments * video.stride).round().long().clamp(0, len(video.cuts))
    exact = functional.pad(video.cuts[1:], (1, 1))
    near = (exact + functional.max_pool1d(exact[None], 7, 1, 3)[0]) / 2
    is_end = torch.stack([bounds[:, 0] <= 1, bounds[:, 1] >= ticks - 1], 1).float()
    at_bounds = near[bounds].maximum(is_end).sort().values
    passed = functional.pad(video.cuts.cumsum(0), (1, 0))
    inner = passed[(bounds + bounds.new_tensor([3, -2])).clamp(0, ticks)].diff().clamp(0, 3) / 2
    return torch.cat([at_bounds, is_end.mean(1, keepdim=True), inner], 1)
