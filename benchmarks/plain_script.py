"""The script that a user would write without fscal: PyAV, DINOv2-small and cosine similarity.

python benchmarks/plain_script.py QUERY OUT.json SUPPORT [SUPPORT ...]
"""

import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np
import timm
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import nms

MODEL, SIZE, STEP_S = "vit_small_patch14_dinov2.lvd142m", (168, 224), 0.5
_OUTSIDE_SHARE = 0.75


def find(query: Tensor, supports: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Runs of steps above each of 20 levels, scored by their mean less a share of the mean just outside."""
    prototype = torch.stack([functional.normalize(support).mean(0) for support in supports]).mean(0)
    curve = functional.cosine_similarity(query, prototype[None])
    above = curve >= torch.linspace(curve.min(), curve.max(), 20)[:, None]
    runs = functional.pad(above.int(), (1, 1)).diff().nonzero()[:, 1].view(-1, 2).unique(dim=0)
    (starts, ends), sums = runs.T, functional.pad(curve.cumsum(0), (1, 0))
    reach = (ends - starts) // 4 + 1
    before, after = (starts - reach).clamp(min=0), (ends + reach).clamp(max=len(curve))
    inside, outside_steps = sums[ends] - sums[starts], (after - before) - (ends - starts)
    outside = torch.where(
        outside_steps > 0, (sums[after] - sums[before] - inside) / outside_steps, curve.mean()
    )
    scores = inside / (ends - starts) - _OUTSIDE_SHARE * outside
    kept = nms(torch.stack([starts, starts * 0, ends, ends * 0 + 1], 1).float(), scores, 0.1)
    return runs[kept] * STEP_S, scores[kept]


def frames_of(path: str) -> Iterator[np.ndarray]:
    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_type = "AUTO"
        due_s = 0.0
        for frame in container.decode(video=0):
            if frame.time >= due_s:
                due_s += STEP_S
                yield frame.to_ndarray(height=SIZE[0], width=SIZE[1], format="rgb24")


@torch.inference_mode()
def main(query: str, out: str, *supports: str) -> None:
    model = timm.create_model(MODEL, pretrained=True, img_size=SIZE).eval()
    mean, std = (torch.tensor(model.pretrained_cfg[name]) for name in ("mean", "std"))

    def features(path: str) -> Tensor:
        frames, rows = frames_of(path), []
        while batch := list(islice(frames, 16)):
            rows.append(model(((torch.from_numpy(np.stack(batch)) / 255 - mean) / std).permute(0, 3, 1, 2)))
        return torch.cat(rows)

    segments, scores = find(features(query), [features(path) for path in supports])
    Path(out).write_text(json.dumps({"segments": segments.tolist(), "scores": scores.tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
