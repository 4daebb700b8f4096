"""Fitting the combination to trials, and scoring it on others."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional

from benchmarks.accuracy_track import OVERLAPS
from benchmarks.retrain.episodes import Trial
from fscal import Clip, Detection, ops
from fscal.datasets.records import Episode
from fscal.evaluation import Pool
from fscal.evaluation.metrics import USUAL_OVERLAP
from fscal.matching.combination import Combination
from fscal.matching.search import Hits, hits_of, log_odds

_BATCH, _ROWS, _MOST_HITS = 48, 160, 40
_WRONG, _RIGHT = 0.45, 0.85  # the overlaps between which a candidate is partly right
_DRAWN_WEIGHT = 0.3  # of a drawn track beside a real one
_CUE_DROPOUT, _STREAM_DROPOUT = 0.1, 0.1

Found = tuple[Trial, Hits]


def fit(trials: Sequence[Trial], kept: Tensor, steps: int) -> Combination:
    """`kept` [K] is 0 for the cues to do without."""
    combination = _started()
    rightness = [_rightness(trial) for trial in trials]
    masses = defaultdict(list)
    for trial, right in zip(trials, rightness, strict=True):
        masses[trial.track].append(float(right.sum()))
    # Every track counts alike, however many candidates and instances its queries have.
    means = {track: max(fmean(each), 1) for track, each in masses.items()}
    chances, scales = _chances(trials), torch.tensor([1 / means[trial.track] for trial in trials])
    summaries, situations = (
        torch.stack([getattr(t.cues, name) for t in trials]) for name in ("summary", "situation")
    )
    optimizer = torch.optim.AdamW(combination.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.03, steps, pct_start=0.15)
    for step in range(steps):
        if step in (0, steps // 4, steps // 2):
            drawn = (
                _rows(trial, right, combination, kept) for trial, right in zip(trials, rightness, strict=True)
            )
            values, rivalry, labels, weights = map(torch.stack, zip(*drawn, strict=True))
        batch, ones = chances.multinomial(_BATCH, replacement=True), kept.expand(_BATCH, -1)
        streams = functional.dropout(torch.ones(_BATCH, len(combination.stream_weights)), _STREAM_DROPOUT)
        streams[:, 0] = 1  # the cuts and the length are no stream that could fail
        dropped = functional.dropout(ones, _CUE_DROPOUT) * streams[:, combination.streams]
        odds = combination(
            values[batch].float(), rivalry[batch], summaries[batch], situations[batch], dropped
        )
        losses = functional.binary_cross_entropy_with_logits(
            odds, labels[batch], weights[batch], reduction="none"
        )
        optimizer.zero_grad()
        (losses.sum(1) * scales[batch]).mean().backward()
        torch.nn.utils.clip_grad_norm_(combination.parameters(), 1)
        optimizer.step()
        schedule.step()
    return combination


@torch.no_grad()
def _started() -> Combination:
    """It starts as a plain sum of the standardized cues."""
    combination = Combination()
    combination.gate[2].weight *= 0.3
    combination.gate[2].bias[:] = torch.tensor([0.5, 0.5, 0])
    combination.stream_gate.weight[:] = combination.stream_gate.bias[:] = combination.biases.weight[0] = 0
    combination.stream_weights[:, 0], combination.kind_weights[:, 0], combination.biases.bias[0] = 1, 0.03, -3
    return combination


def _chances(trials: Sequence[Trial]) -> Tensor:
    counts = Counter(trial.track for trial in trials)
    return torch.tensor([_DRAWN_WEIGHT**trial.is_drawn / counts[trial.track] for trial in trials])


def _rightness(trial: Trial) -> Tensor:
    overlaps = functional.pad(ops.segment_iou(trial.cues.segments, trial.targets), (1, 0)).amax(1)
    return ((overlaps - _WRONG) / (_RIGHT - _WRONG)).clamp(0, 1)


@torch.no_grad()
def _rows(trial: Trial, right: Tensor, combination: Combination, kept: Tensor) -> tuple[Tensor, ...]:
    """A sample of the candidates that favours the right and the tempting, with weights that undo that."""
    tempting = log_odds(trial.cues, combination, kept).sigmoid()
    chances = functional.normalize(torch.stack([torch.ones_like(right), right, tempting]), p=1).sum(0)
    rows = chances.multinomial(_ROWS, replacement=True)
    return (
        trial.cues.values[rows],
        trial.cues.rivalry[rows],
        right[rows],
        chances.sum() / chances[rows] / _ROWS,
    )


@torch.no_grad()
def find(trials: Sequence[Trial], combination: Combination, kept: Tensor) -> Iterator[Found]:
    for trial in trials:
        yield trial, hits_of(trial.cues, log_odds(trial.cues, combination, kept), _MOST_HITS)


def pool(found: Sequence[Found], scores: Sequence[Tensor]) -> Pool:
    """Of one track."""
    episodes = [
        Episode((), Clip(str(at)), tuple(map(tuple, t.targets.tolist())), t.label)
        for at, (t, *_) in enumerate(found)
    ]
    detections = [
        [
            Detection(*segment, score)
            for segment, score in zip(hits.segments.tolist(), own.tolist(), strict=True)
        ]
        for (_, hits), own in zip(found, scores, strict=True)
    ]
    return Pool(episodes, detections, OVERLAPS.get(found[0][0].track, USUAL_OVERLAP))


def calibrate(found: Sequence[Found], layer: torch.nn.Linear) -> None:
    """Logistic regression, from hits' facts to whether they are right. Every track counts alike."""
    rows = []
    for track in dict.fromkeys(trial.track for trial, *_ in found):
        own = [each for each in found if each[0].track == track]
        # Falling scores keep the hits in their order.
        matched = pool(own, [torch.linspace(1, 0, len(hits.share)) for _, hits in own])
        right = torch.from_numpy(matched.hits[0]).float()
        weight = (_DRAWN_WEIGHT if own[0][0].is_drawn else 1) / matched.targets.sum()
        # A hit in the shadow of a better one says little about its own odds.
        facts, shares = (torch.cat([getattr(hits, name) for _, hits in own]) for name in ("facts", "share"))
        rows.append((facts, right, weight * shares))
    facts, right, weights = map(torch.cat, zip(*rows, strict=True))
    optimizer = torch.optim.LBFGS(layer.parameters(), max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = functional.binary_cross_entropy_with_logits(
            layer(facts)[:, 0], right, weights, reduction="sum"
        )
        value.backward()
        return value

    optimizer.step(loss)
