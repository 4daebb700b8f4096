"""A small generated data set: discs over a backdrop, whose actions differ only in how the discs move."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from fscal.datasets.annotated import ANNOTATIONS_FILE, read_annotations
from fscal.datasets.episodes import write_episodes
from fscal.datasets.records import Episode
from fscal.datasets.sampling import EpisodeSampler
from fscal.files import write_text
from fscal.video import write_video

FRAME_RATE, WIDTH, HEIGHT = 12, 128, 96
_DISCS, _ACTIONS_PER_VIDEO = 20, 3
_FINENESS = 3  # frames are drawn this much larger, so that discs move by parts of a pixel

# Places and velocities are complex numbers, x + iy with y downwards. An action maps place to heading.
Points = NDArray[np.complex128]
Field = Callable[[Points], Points | complex]
ACTIONS: dict[str, dict[str, Field]] = {
    "training": {
        "drift left": lambda z: -1,
        "drift down": lambda z: 1j,
        "drift up and right": lambda z: 1 - 1j,
        "drift down and right": lambda z: 1 + 1j,
        "circle anticlockwise": lambda z: -1j * z,
        "gather": lambda z: -z,
        "squeeze flat": lambda z: z.conj(),
        "skew": lambda z: 1j * z.conj(),
    },
    "validation": {
        "drift up": lambda z: -1j,
        "drift down and left": lambda z: -1 + 1j,
        "squeeze narrow": lambda z: -z.conj(),
        "skew back": lambda z: -1j * z.conj(),
    },
    "testing": {
        "drift right": lambda z: 1,
        "drift up and left": lambda z: -1 - 1j,
        "circle clockwise": lambda z: 1j * z,
        "scatter": lambda z: z,
    },
}
VIDEOS = {"training": 24, "validation": 8, "testing": 10}


def _frames(
    script: Sequence[tuple[Field | None, int]], rng: np.random.Generator
) -> Iterator[NDArray[np.uint8]]:
    """Play each field for its number of frames. Between actions every disc goes its own way."""

    def anywhere() -> Points:
        return rng.uniform(-0.5, 0.5, (_DISCS, 2)) @ np.array([WIDTH, 1j * HEIGHT])

    patches = Image.fromarray(rng.integers(20, 110, (12, 16, 3), dtype=np.uint8))
    backdrop = patches.resize((_FINENESS * WIDTH, _FINENESS * HEIGHT), Image.Resampling.BILINEAR)
    colours, radii = rng.integers(120, 256, (_DISCS, 3)).tolist(), rng.uniform(4, 7, _DISCS)
    places = anywhere()
    for field, count in script:
        speed, wander = rng.uniform(1.2, 2.2), anywhere()
        for _ in range(count):
            heading = field(places) if field else wander
            places = places + speed * np.exp(1j * (np.angle(heading) + rng.normal(0, 0.2, _DISCS)))
            gone = (abs(places.real) > WIDTH / 2) | (abs(places.imag) > HEIGHT / 2) | (abs(places) < 4)
            places = np.where(gone | (rng.random(_DISCS) < 0.01), anywhere(), places)
            frame = backdrop.copy()
            for place, radius, colour in zip(
                places + complex(WIDTH, HEIGHT) / 2, radii, colours, strict=True
            ):
                centre = _FINENESS * place.real, _FINENESS * place.imag
                ImageDraw.Draw(frame).circle(centre, _FINENESS * radius, tuple(colour))
            yield np.asarray(frame.reduce(_FINENESS))


def write_demo(
    folder: Path, seed: int, on_progress: Callable[[float], None] = lambda share: None
) -> list[Episode]:
    """Write `videos/`, the annotations and the test episodes, and return those. Subsets share no class."""
    rng, database = np.random.default_rng(seed), {}
    for subset, fields in ACTIONS.items():
        labels = list(fields)
        for number in range(VIDEOS[subset]):
            script: list[tuple[Field | None, int]] = [(None, int(rng.integers(12, 36)))]
            annotations = []
            # Classes take turns, so that each is in equally many videos.
            for turn in rng.permutation(_ACTIONS_PER_VIDEO) + number * _ACTIONS_PER_VIDEO:
                label, start = labels[turn % len(labels)], sum(count for _, count in script)
                length = int(rng.integers(3 * FRAME_RATE, 6 * FRAME_RATE))
                script += [(fields[label], length), (None, int(rng.integers(12, 36)))]
                segment = [round(frame / FRAME_RATE, 2) for frame in (start, start + length)]
                annotations.append({"label": label, "segment": segment})
            name = f"{subset}_{number:02}"
            write_video(folder / "videos" / f"{name}.mp4", _frames(script, rng), FRAME_RATE)
            database[name] = {"subset": subset, "annotations": annotations}
            on_progress(1 / sum(VIDEOS.values()))
    write_text(folder / ANNOTATIONS_FILE, json.dumps({"database": database}, indent=1))
    testing = [video for video in read_annotations(folder) if video.subset == "testing"]
    episodes = EpisodeSampler(testing, ACTIONS["testing"]).fixed_episodes(60, shots=6, negative_share=0.25)
    write_episodes(folder / "episodes_testing.json", episodes)
    return episodes
