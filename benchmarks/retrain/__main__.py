"""Retrain the weights that the default method ships, on a track's training subset."""

from pathlib import Path

import torch
import tyro
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional

from benchmarks.retrain.episodes import Episodes
from benchmarks.retrain.footage import Footage, Mark
from fscal import ops
from fscal.datasets.annotated import read_annotations
from fscal.devices import choose_device
from fscal.features.backbones import load_backbone, xclip
from fscal.features.backbones.motion import TICKS_PER_SECOND
from fscal.features.extract import Extractor
from fscal.files import atomic_path
from fscal.matching.head import Head
from fscal.matching.scenes import candidates, look_odds
from fscal.matching.streams import bin_means, to_streams
from fscal.matching.weights import weights_file
from fscal.video.records import Clip

_EPISODES, _STEPS, _BATCH = 8000, 6000, 512


def main(track: Path, /, seed: int = 0) -> None:
    device = choose_device()
    extractor = Extractor(load_backbone("balanced", device), device)
    videos = [video for video in read_annotations(track) if video.subset == "training"]
    features = [extractor.features(Clip(video.path)).values.cpu() for video in videos]
    _write("look_centre", {"centre": torch.cat(features)[:, : xclip.CHANNELS].mean(0)})

    labels = sorted({instance.action for video in videos for instance in video.instances})
    footage = []
    for video, steps in zip(videos, features, strict=True):
        marks = [
            Mark(labels.index(each.action), _tick(each.start_s), _tick(each.end_s), each.source)
            for each in video.instances
        ]
        footage.append(Footage(to_streams(steps), marks))
    torch.manual_seed(seed)
    _write("head", _fit(*_labelled_cues(Episodes(footage, seed))).state_dict())


def _tick(seconds: float) -> int:
    return round(seconds * TICKS_PER_SECOND)


def _labelled_cues(episodes: Episodes) -> tuple[Tensor, Tensor, Tensor]:
    """For each candidate that touches an instance: its cues, how right it is, and how much it matters.

    Only one that fits an instance closely is wholly right. One whose look is wrong is never returned.
    """
    rows = []
    for _ in range(_EPISODES):
        question, query, targets = episodes.draw()
        segments, cues = candidates(query, question)
        overlap = ops.segment_iou(segments, targets).amax(1)
        likely = look_odds(bin_means(query.look, segments), question).sigmoid()
        rows.append([each[overlap > 0] for each in (cues, ((overlap - 0.45) / 0.4).clamp(0, 1), likely)])
    return tuple(map(torch.cat, zip(*rows, strict=True)))


def _fit(cues: Tensor, rightness: Tensor, weights: Tensor) -> Head:
    head = Head()
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, _STEPS, pct_start=0.1)
    for rows in weights.multinomial(_STEPS * _BATCH, replacement=True).split(_BATCH):
        odds = head(cues[rows] + 0.02 * torch.randn_like(cues[rows]))
        optimizer.zero_grad()
        functional.binary_cross_entropy_with_logits(odds, rightness[rows]).backward()
        optimizer.step()
        schedule.step()
    return head


def _write(name: str, weights: dict[str, Tensor]) -> None:
    with atomic_path(weights_file(name)) as path:
        path.write_bytes(save(weights, {"version": "1"}))


if __name__ == "__main__":
    tyro.cli(main)
