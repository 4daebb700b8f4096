"""The same episodes, with their supports spoiled or reduced to images."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from PIL import Image

from fscal.datasets.records import Episode
from fscal.errors import InputError
from fscal.features.digest import content_digest
from fscal.files import atomic_path
from fscal.video import probe, read_frames
from fscal.video.records import Clip


def with_noise(episodes: Sequence[Episode], groups: Sequence[int]) -> list[Episode]:
    """Replace the last supports by those of other classes: `groups` says how many come from each."""
    clips: dict[str, dict[Clip, None]] = defaultdict(dict)
    for episode in episodes:
        clips[episode.label] |= dict.fromkeys(episode.supports)
    choose, result = random.Random(0), []
    for episode in episodes:
        others, wrong = [label for label in clips if label != episode.label], list[Clip]()
        if len(others) < len(groups):
            raise InputError(f"noise from {len(groups)} other classes needs more than {len(clips)} classes")
        for label, count in zip(choose.sample(others, len(groups)), groups, strict=True):
            wrong += choose.sample([clip for clip in clips[label] if clip.path != episode.query.path], count)
        result.append(replace(episode, supports=(*episode.supports[: -len(wrong)], *wrong)))
    return result


def with_images(episodes: Sequence[Episode], folder: Path) -> list[Episode]:
    """Each support becomes a picture of its middle frame, kept in `folder`."""

    @cache
    def image(clip: Clip) -> Clip:
        assert clip.end_s is not None
        middle_s = (clip.start_s + clip.end_s) / 2
        path = folder / f"{content_digest(clip.path)[:16]}-{middle_s:.3f}.png"
        if not path.is_file():
            info = probe(clip.path)
            (frames,) = read_frames(info, [middle_s], (info.height, info.width))
            with atomic_path(path) as scratch:
                Image.fromarray(frames[0].numpy()).save(scratch, compress_level=1)
        return Clip(path)

    return [replace(episode, supports=tuple(map(image, episode.supports))) for episode in episodes]
