"""Times `fscal localize` from process start to results on disk, cold, beside a plain script."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import av
import tyro
from checkout import CHECKOUT
from processes import timed_process

from fscal.features.presets import Preset
from fscal.video import cut, probe
from fscal.video.records import Clip

PLAIN_SCRIPT = CHECKOUT / "benchmarks" / "plain_script.py"
DECODE = """
import av, sys
container = av.open(sys.argv[1])
container.streams.video[0].codec_context.thread_type = "AUTO"
for _ in container.decode(video=0): pass
"""
START_UP = "import fscal.search.run, fscal.review, fscal.search.default_method"


@dataclass(frozen=True)
class Options:
    video: tyro.conf.Positional[Path]
    """At least a minute long. Five four-second clips of it are the examples."""
    repeats: int = 1
    """Search this many copies of the video, joined into one file."""
    presets: tuple[Preset, ...] = ("fast", "balanced", "accurate")
    peers: bool = True
    """Also time decoding alone and the plain script."""


def join_copies(source: Path, repeats: int, path: Path) -> None:
    with av.open(source) as reader, av.open(path, "w") as writer:
        packets = [packet for packet in reader.demux(video=0) if packet.size]
        stream = writer.add_stream_from_template(reader.streams.video[0])
        length = sum(packet.duration for packet in packets)
        for shift in range(0, repeats * length, length):
            for old in packets:
                packet = av.Packet(bytes(old))
                packet.pts, packet.dts, packet.duration = old.pts + shift, old.dts + shift, old.duration
                packet.stream, packet.time_base, packet.is_keyframe = stream, old.time_base, old.is_keyframe
                writer.mux(packet)


def main(options: Options) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        query, cache = scratch / "query.mp4", scratch / "cache"
        join_copies(options.video, options.repeats, query)
        supports = [scratch / f"example-{index}.mp4" for index in range(5)]
        for index, path in enumerate(supports):
            cut([Clip(options.video, 10 * index, 10 * index + 4)], path)
        info = probe(str(query))
        print(
            f"{info.width}x{info.height} {info.codec}, {info.duration_s / 60:.0f} min, {os.cpu_count()} cores"
        )
        print("| | Seconds | x real time | x plain script | Peak MB |\n| --- | --- | --- | --- | --- |")

        def show(name: str, seconds: float, megabytes: float | None, plain_s: float | None) -> None:
            ratio = f"{plain_s / seconds:.2f}" if plain_s else "-"
            memory = f"{megabytes:.0f}" if megabytes else "-"
            print(
                f"| {name} | {seconds:.1f} | {info.duration_s / seconds:.1f} | {ratio} | {memory} |",
                flush=True,
            )

        plain_s = None
        if options.peers:
            plain_s, megabytes = timed_process(PLAIN_SCRIPT, query, scratch / "plain.json", *supports)
            show("Plain script", plain_s, megabytes, plain_s)
            show("Decoding alone", timed_process("-c", DECODE, query)[0], None, plain_s)
        for preset in options.presets:
            shutil.rmtree(cache, ignore_errors=True)
            search = ["-m", "fscal.localize", "--query", query, "--preset", preset, "--out"]
            first_s, megabytes = timed_process(*search, scratch / preset, "--support", *supports, cache=cache)
            show(f"fscal, {preset}", first_s, megabytes, plain_s)
            ranges = [f"{query}@{10 * index + 5}-{10 * index + 9}" for index in range(5)]
            second_s, _ = timed_process(
                *search, scratch / f"{preset}-again", "--support", *ranges, cache=cache
            )
            start_up_s, _ = timed_process("-c", START_UP)
            share = 100 * (second_s - start_up_s) / first_s
            print(f"| Again | {second_s:.1f} (start-up {start_up_s:.1f}, the rest {share:.1f}%) | | | |")


if __name__ == "__main__":
    main(tyro.cli(Options))
