"""Which episodes each process learns from, and getting their tensors ready in time."""

import random
from collections.abc import Callable, Generator
from dataclasses import replace

from fscal.errors import InputError
from fscal.features.prefetch import prefetched
from fscal.training.config import TrainingConfig
from fscal.training.corpus import Corpus
from fscal.training.examples import cut_example
from fscal.training.processes import Processes
from fscal.training.step import Lesson

_ITERATIONS_AHEAD = 2
_MAX_DRAWS = 1000


def fill_cache(corpus: Corpus, processes: Processes, on_progress: Callable[[float], None]) -> None:
    """Each process extracts its share of the features. `on_progress` gets the part just finished."""
    groups = (*corpus.training.queries.values(), *corpus.validation.queries.values())
    videos = {str(video.clip): video for group in groups for video in group}
    names = processes.share(sorted(videos))
    for name in names:
        corpus.query(videos[name])
        on_progress(1 / len(names))
    processes.wait()


def draw_lesson(corpus: Corpus, config: TrainingConfig, iteration: int, place: int) -> Lesson:
    """It depends on nothing that came before it, nor on the process, so resuming needs no random state."""
    choose = random.Random(f"{config.seed} {iteration} {place}")
    shots = choose.randint(1, config.shots) if config.vary_shots else config.shots
    for _ in range(_MAX_DRAWS):
        draw = corpus.training.draw(choose, shots, config.negative_share)
        if lesson := cut_example(corpus, draw, choose):
            return lesson if iteration > 0 else replace(lesson, supports=None)
    raise InputError(f"{draw.query.path}: its actions, like the others, are too long for --window-steps")


def lessons_for(
    corpus: Corpus, config: TrainingConfig, processes: Processes, iterations: range, ahead: int | None
) -> Generator[list[Lesson], None, None]:
    """This process's lessons for each iteration, made in a thread if `ahead` is above 0."""
    places = processes.share(range(config.accumulate * processes.count))
    made = ([draw_lesson(corpus, config, iteration, place) for place in places] for iteration in iterations)
    if ahead is None:  # With features in memory and the CPU busy, a thread only competes with the step.
        ahead = _ITERATIONS_AHEAD * (corpus.config.uses_c3d or processes.device.type != "cpu")
    return prefetched(made, ahead) if ahead else made
