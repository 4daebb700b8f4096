"""Times every feature through its interface, with peak memory, at a usual size and at ten times it.

Inputs are generated from a seed. Each figure is one process from start to end, so it includes start-up.
"""

import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import tyro
from processes import timed_process

Case = tuple[str, str, list[object]]  # name, size, the process's arguments

FIND = """
import fscal, sys
query, count = sys.argv[1], int(sys.argv[2])
starts = [at / count * 20 for at in range(count)]
fscal.Localizer().find([fscal.Clip(query, start, start + 3) for start in starts], query)
"""
OPERATORS = """
import sys, torch
from fscal import ops
count = int(sys.argv[1])
torch.manual_seed(int(sys.argv[2]))
starts, scores = torch.rand(count) * count / 7, torch.rand(count)
segments = torch.stack([starts, starts + torch.randn(count).exp() * 3], 1)
features = torch.randn(1, 24, count // 7, requires_grad=True)
rois = torch.nn.functional.pad(segments, (1, 0))
"""
OPERATOR_CALLS = {
    "nms, batched_nms, vote_boundaries": "ops.batched_nms(segments, scores, torch.arange(count) % 37, 0.45); "
    "ops.vote_boundaries(segments[ops.nms(segments, scores, 0.45)], segments, scores, 0.6)",
    "soft_nms": "ops.soft_nms(segments, scores)",
    "roi_pool, roi_align, with backward": "ops.roi_pool(features, rois, 3).sum().backward(); "
    "ops.roi_align(features, rois, 3).sum().backward()",
    "matching_similarity, segment_iou": "rows = torch.randn(count, 48); "
    "ops.matching_similarity(rows, rows[:11]); "
    "ops.segment_iou(segments, segments[:11])",
}
SCALES = (1, 10)


def write_inputs(folder: Path, seed: int) -> None:
    """Runs in a process of its own, which keeps torch's memory out of the others' figures."""
    from evaluator_speed import generate
    from search_speed import join_copies

    from fscal.datasets.demo import write_demo
    from fscal.datasets.episodes import write_episodes
    from fscal.video import cut
    from fscal.video.records import Clip

    episodes, choose = write_demo(folder / "data", seed), random.Random(seed)
    cut([Clip(episode.query.path) for episode in episodes[:2]], folder / "two.mp4")
    for scale in SCALES:
        join_copies(folder / "two.mp4", scale, folder / f"video-{scale}.mp4")
        write_episodes(folder / "data" / f"episodes-{scale}.json", choose.choices(episodes, k=30 * scale))
        truth, found = generate((500 * scale, 50, 4, 20.0), 50_000 * scale)
        (folder / f"found-{scale}.json").write_bytes(found)
        (folder / f"truth-{scale}.json").write_bytes(truth)
        videos = {
            name: {"duration": 400, "annotations": video["annotations"]}
            for name, video in json.loads(truth)["database"].items()
        }
        (folder / f"labels-{scale}").mkdir()
        (folder / f"labels-{scale}" / "annotations.json").write_text(json.dumps({"database": videos}))


def cases(folder: Path, scale: int, seed: int) -> Iterator[Case]:
    video, out, copies = folder / f"video-{scale}.mp4", folder / f"out-{scale}", "about 40 s of video"
    search = ["-m", "fscal.localize", "--query", video, "--support", f"{video}@2-6", f"{video}@9-12", "--out"]
    episodes = ["-m", "fscal.evaluate", "--episodes", folder / "data" / f"episodes-{scale}.json"]
    yield "Start-up: import torch", "", ["-c", "import torch"]
    yield "localize, cold", copies, [*search, out / "cold"]
    yield (
        "localize, cached, every export",
        copies,
        [*search, out / "all", "--export", "counts", "srt", "boris", "otio", "clips", "reel"],
    )
    yield "Localizer, cached", f"{copies}, {5 * scale} examples", ["-c", FIND, video, 5 * scale]
    yield "cache fill, fast", copies, ["-m", "fscal.cache", "fill", video, "--preset", "fast"]
    train = ["-m", "fscal.train", "--data", folder / "data", "--preset", "demo", "--iterations", 100 * scale]
    yield "train", f"{100 * scale} iterations", [*train, "--out", out / "run"]
    yield "localize, checkpoint", copies, [*search, out / "trained", "--checkpoint", out / "run"]
    yield "evaluate, episodes", f"{30 * scale} episodes", [*episodes, "--checkpoint", out / "run"]
    files = [
        "--ground-truth",
        folder / f"truth-{scale}.json",
        "--predictions",
        folder / f"found-{scale}.json",
    ]
    yield "evaluate, detections", f"{50_000 * scale:,} detections", ["-m", "fscal.evaluate", *files]
    yield (
        "prepare",
        f"{500 * scale:,} videos",
        ["-m", "fscal.prepare", folder / f"labels-{scale}", "--out", out / "set"],
    )
    for name, call in OPERATOR_CALLS.items():
        yield name, f"{100_000 * scale:,} segments", ["-c", OPERATORS + call, 100_000 * scale, seed]


def main(seed: int = 0) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        timed_process(__file__, "--inputs", folder, seed)
        print(
            "| Feature | Usual size | Seconds | Peak MB | Seconds at 10x | Peak MB at 10x |\n"
            + "| --- " * 6
            + "|"
        )
        for pair in zip(*(cases(folder, scale, seed) for scale in SCALES), strict=True):
            figures = [timed_process(*case[2], cache=folder / f"cache-{at}") for at, case in enumerate(pair)]
            cells = [f"{seconds:.1f} | {megabytes:.0f}" for seconds, megabytes in figures]
            print("|", " | ".join([*pair[0][:2], *cells]), "|", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--inputs"]:
        write_inputs(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        tyro.cli(main)
