"""Writing each kind of footage as a track."""

import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from benchmarks.generated import camera, episodes, scripts
from benchmarks.generated.episodes import Takes, label_of
from benchmarks.generated.takes import Take
from benchmarks.generated.worlds import World
from fscal.datasets.annotated import ANNOTATIONS_FILE
from fscal.datasets.episodes import write_episodes
from fscal.datasets.records import Episode
from fscal.files import write_text
from fscal.video import write_video

Kind = Literal["cut", "paused", "flowing", "wide", "repeats", "brief", "states", "clips"]
Subset = Literal["training", "validation", "testing"]


@dataclass(frozen=True)
class Recipe:
    script: Callable[[World], list[Take]]
    training_worlds: int  # the other subsets have half as many, and at least two
    frame_rates: tuple[int, ...] = (10, 12, 15)
    choose: Callable[[Takes, np.random.Generator], Iterator[Episode]] = episodes.from_other_videos
    draws: int = 1  # how many times each query is asked, with other supports


RECIPES: dict[Kind, Recipe] = {
    "cut": Recipe(partial(scripts.edited, "cut"), 5),
    "paused": Recipe(partial(scripts.edited, "paused"), 4),
    "flowing": Recipe(partial(scripts.edited, "flowing"), 5),
    "wide": Recipe(scripts.wide, 4, (10, 12), draws=2),
    "repeats": Recipe(scripts.repeats, 14, (15, 25, 30), episodes.from_the_query),
    "brief": Recipe(scripts.brief, 5, (25, 30)),
    "states": Recipe(scripts.states, 3, (6, 8, 10), episodes.from_bouts, draws=2),
    "clips": Recipe(scripts.clips, 4),
}


def script_world(kind: Kind, subset: Subset, number: int) -> tuple[Takes, list[Episode]]:
    """One world's takes and episodes, in which video ids stand for paths. It depends on nothing else."""
    recipe = RECIPES[kind]
    world = World((zlib.crc32(f"{kind} {subset}".encode()),), number, recipe.frame_rates)
    takes = {f"{kind}-{subset}{number}-{at}": take for at, take in enumerate(recipe.script(world))}
    return takes, [episode for _ in range(recipe.draws) for episode in recipe.choose(takes, world.rng)]


def write_tracks(
    folder: Path,
    /,
    kinds: tuple[Kind, ...] = get_args(Kind),
    subsets: tuple[Subset, ...] = ("training", "testing"),
    worlds: int | None = None,
) -> None:
    """Write a track of drawn figures for each kind of footage. No two subsets share a world.

    Args:
        folder: Gets a folder for each kind. Other subsets that are already there are kept.
        kinds: The kinds of footage.
        subsets: The subsets to write.
        worlds: How many each kind has in each subset. None: the usual number. More leave the first unchanged.
    """
    for kind in kinds:
        track, usual = folder / kind, RECIPES[kind].training_worlds
        listing = track / ANNOTATIONS_FILE
        database = json.loads(listing.read_text())["database"] if listing.exists() else {}
        database = {video: entry for video, entry in database.items() if entry["subset"] not in subsets}
        for subset in subsets:
            asked = []
            for number in range(worlds or (usual if subset == "training" else max(usual // 2, 2))):
                takes, own = script_world(kind, subset, number)
                asked += own
                for video, take in takes.items():
                    write_video(track / "videos" / f"{video}.mp4", camera.frames(take), take.world.frame_rate)
                    database[video] = _entry(video, take, subset)
            write_episodes(track / f"episodes_{subset}.json", asked)
        write_text(listing, json.dumps({"database": database}))


def _entry(video: str, take: Take, subset: Subset) -> dict[str, Any]:
    annotations = [
        {"label": label_of(video, action), "segment": times, "source": video}
        for action, *times in take.instances
    ]
    return {"subset": subset, "duration": take.seconds, "annotations": annotations}
