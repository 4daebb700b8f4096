"""Write validation tracks of drawn figures, one for each way of editing, for benchmarks/accuracy.py."""

import json
from pathlib import Path

import tyro

from benchmarks.generated.worlds import EDITINGS, VIDEOS, World
from fscal.datasets.annotated import ANNOTATIONS_FILE, read_annotations
from fscal.datasets.episodes import write_episodes
from fscal.datasets.sampling import EpisodeSampler, labels_of
from fscal.files import write_text


def main(folder: Path, /, worlds_per_track: int = 4, episodes_per_world: int = 30) -> None:
    for first, editing in enumerate(EDITINGS):
        track, database = folder / editing, {}
        seeds = range(first, worlds_per_track * len(EDITINGS), len(EDITINGS))
        for world in map(World, seeds):
            for index in range(VIDEOS):
                marks = world.film(index, track / "videos" / f"{world.seed}-{index}.mp4")
                annotations = [
                    {"label": f"{world.seed}-{action}", "segment": times} for action, *times in marks
                ]
                database[f"{world.seed}-{index}"] = {"subset": "validation", "annotations": annotations}
        write_text(track / ANNOTATIONS_FILE, json.dumps({"database": database}))
        videos, episodes = read_annotations(track), []
        for seed in seeds:
            own = [video for video in videos if Path(video.path).name.startswith(f"{seed}-")]
            episodes += EpisodeSampler(own, labels_of(own)).fixed_episodes(episodes_per_world, 6, 0.15)
        write_episodes(track / "episodes_validation.json", episodes)


if __name__ == "__main__":
    tyro.cli(main)
