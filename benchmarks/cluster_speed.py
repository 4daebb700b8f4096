"""Times `fscal localize` on copies of one video, cold, in one process and with `--cluster local`."""

import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import tyro
from checkout import CHECKOUT

from fscal.features.presets import Preset
from fscal.video import probe

ROUNDING = 0.01  # workers have fewer threads, so their sums are taken in another order


@dataclass(frozen=True)
class Options:
    video: tyro.conf.Positional[Path]
    """An MP4 of about a minute. Two ranges of it are the examples."""
    copies: int = 6
    """More than there are cores."""
    preset: Preset = "balanced"


@dataclass(frozen=True)
class Run:
    total_s: float
    each_s: float  # for one more video, once every worker has started
    driver_mb: float
    worker_mb: float
    detections: np.ndarray  # [N, 3]: start, end and score


def write_copies(video: Path, count: int, folder: Path) -> None:
    """Each ends in its own padding box, so that the cache takes none for another."""
    folder.mkdir()
    for number in range(count):
        (folder / f"{number}.mp4").write_bytes(video.read_bytes() + struct.pack(">I4sI", 12, b"free", number))


def peak_megabytes(driver: psutil.Popen) -> dict[int, float]:
    """Of the driver and of each process below it, sampled until it ends."""
    peaks: dict[int, float] = {}
    while driver.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for process in [driver, *driver.children(recursive=True)]:
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_info().rss / 1e6)
        with suppress(psutil.TimeoutExpired):
            driver.wait(0.25)
    return peaks


def search(options: Options, folder: Path, name: str, workers: int, *extra: str) -> Run:
    out, video = folder / name, options.video.absolute()
    command = [
        sys.executable,
        "-m",
        "fscal",
        "localize",
        "--support",
        f"{video}@1-4",
        f"{video}@8-11",
        *extra,
    ]
    command += ["--query", folder / "videos", "--out", out, "--preset", options.preset, "--min-score=0"]
    environment, start = os.environ | {"FSCAL_CACHE": str(folder / f"{name}-cache")}, time.perf_counter()
    driver = psutil.Popen(command, cwd=CHECKOUT, env=environment, stdout=subprocess.DEVNULL)
    peaks = peak_megabytes(driver)
    total_s = time.perf_counter() - start
    if driver.returncode:
        sys.exit(f"the search in {name} failed")
    saved_s = sorted(path.stat().st_mtime for path in (out / ".fscal" / "finished").iterdir())
    each_s = (saved_s[-1] - saved_s[workers - 1]) / (len(saved_s) - workers)
    results = json.loads((out / "segments.json").read_text())["results"]
    rows = [
        row for hits in results.values() for row in sorted([*hit["segment"], hit["score"]] for hit in hits)
    ]
    return Run(total_s, each_s, peaks.pop(driver.pid), max(peaks.values(), default=0), np.array(rows))


def main(options: Options) -> None:
    cores, info = psutil.cpu_count(), probe(str(options.video))
    if options.copies <= cores:
        sys.exit(f"--copies must be more than the {cores} cores")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_copies(options.video, options.copies, folder / "videos")
        alone = search(options, folder, "alone", 1)
        spread = search(options, folder, "spread", cores, "--cluster", "local")
        cached = sum(path.stat().st_size for path in (folder / "alone-cache").rglob("*.safetensors"))
    same_count = spread.detections.shape == alone.detections.shape
    difference = np.abs(spread.detections - alone.detections).max(initial=0) if same_count else np.inf
    print(f"{options.copies} x {info.duration_s:.0f} s of {info.width}x{info.height}, {cores} cores")
    print(f"Largest difference in a time or a score: {difference:.3g}")
    print("| | Total s | Fixed s | Each video, s | Core-seconds an hour | Driver MB | Worker MB |")
    for name, run in ("One process", alone), ("Cluster", spread):
        fixed_s = run.total_s - options.copies * run.each_s
        hour_s = run.each_s * cores * 3600 / info.duration_s
        figures = f"{run.total_s:.1f} | {fixed_s:.1f} | {run.each_s:.2f} | {hour_s:.0f}"
        print(f"| {name} | {figures} | {run.driver_mb:.0f} | {run.worker_mb:.0f} |")
    print(f"Cache: {cached / 1e6 * 3600 / (options.copies * info.duration_s):.1f} MB an hour of video")
    if difference > ROUNDING:
        sys.exit("the cluster's results differ from one process's")


if __name__ == "__main__":
    main(tyro.cli(Options))
