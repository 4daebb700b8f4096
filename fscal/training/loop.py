"""The training loop, which keeps the weights that score best on the validation classes."""

import logging
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from fscal.errors import InputError
from fscal.network.checkpoint import (
    Description,
    SavedSettings,
    load_checkpoint,
    read_description,
    save_checkpoint,
)
from fscal.training.config import RunConfig, TrainingConfig
from fscal.training.corpus import Corpus
from fscal.training.initial import build_network
from fscal.training.loading import lessons_for
from fscal.training.monitor import Monitor
from fscal.training.processes import Processes
from fscal.training.runs import STATE_FILE, saving
from fscal.training.state import StateFile
from fscal.training.step import Learner
from fscal.training.validation import validate, validation_episodes

if TYPE_CHECKING:
    from fscal.training.curves import Curves

log = logging.getLogger(__name__)

_READ_EVERY = 25  # iterations between looks at the losses, each of which waits for a GPU


def learning_rate(config: TrainingConfig, iteration: int) -> float:
    return config.learning_rate / (10 if iteration > round(config.drop_after * config.iterations) else 1)


class _Run:
    """Iterations count from 1, and those on the proposal loss alone count up to 0."""

    def __init__(
        self, corpus: Corpus, config: TrainingConfig, path: Path, processes: Processes, run: RunConfig | None
    ):
        self.corpus, self.config, self.path, self.processes = corpus, config, path, processes
        torch.manual_seed(config.seed)
        self.learner = Learner(build_network(corpus, processes.device), config, processes)
        self.monitor, self.episodes = Monitor(self.learner, processes), validation_episodes(corpus, config)
        self.run, self.done = run or RunConfig(), -config.proposal_iterations
        self.best: Description | None = None
        self.state: StateFile | None = None
        self.curves: Curves | None = None
        if run:
            episodes = config.accumulate * processes.count
            self.state = StateFile(path.with_name(STATE_FILE), self.learner, corpus, episodes)
            if (done := self.state.restore()) is not None:
                if done > config.iterations:
                    raise InputError(
                        f"--iterations {config.iterations}: {path.parent} has already done {done}"
                    )
                log.info("resuming after iteration %d", done)
                self.done = done
            # It is saved before the state, so it may be the newer of the two.
            self.best = read_description(path) if path.exists() else None
            processes.on_main(self._follow_features)
        if self.run.tensorboard:
            processes.on_main(self._open_curves)

    def _follow_features(self) -> None:
        """The kept weights name their features' path, which a resumed run may have changed."""
        if self.best and self.best.settings.network.features != self.corpus.config.features:
            self.best = replace(self.best, settings=replace(self.best.settings, network=self.corpus.config))
            with saving(self.path):
                save_checkpoint(self.path, load_checkpoint(self.path)[0], self.best)

    def _open_curves(self) -> None:
        from fscal.training.curves import Curves

        self.curves = Curves(self.path.with_name("curves"), self.done + 1 + self.config.proposal_iterations)

    def _plot(self, values: Mapping[str, float]) -> None:
        if self.run.tensorboard:
            self.processes.on_main(self._add_points, values)

    def _add_points(self, values: Mapping[str, float]) -> None:
        assert self.curves
        self.curves.add(self.done + self.config.proposal_iterations, values)

    def _keep(self, best: Description) -> None:
        with saving(self.path):
            save_checkpoint(self.path, self.learner.network, best)

    def _validate(self) -> None:
        pool = validate(self.learner.network, self.corpus, self.episodes, self.processes)
        ap, inputs = pool.ap(), self.corpus.inputs
        log.info("iteration %d: validation AP %.1f", self.done, 100 * ap)
        self._plot({"validation/ap": ap})
        if self.best is None or ap >= self.best.validation_ap:
            settings = SavedSettings(self.corpus.config, asdict(self.config))
            classes = tuple(self.corpus.training.labels), tuple(self.corpus.validation.labels)
            self.best = Description(
                settings, inputs.channels, inputs.key, pool.best_threshold(), self.done, ap, *classes
            )
            self.processes.on_main(self._keep, self.best)

    def advance(self, until: int, on_iteration: Callable[[], None]) -> None:
        """Loading stops at `until` too, so that it never shares the backbone with a validation."""
        iterations = range(self.done + 1, until + 1)
        loader = lessons_for(self.corpus, self.config, self.processes, iterations, self.run.prefetch)
        with closing(loader):
            for iteration, lessons in zip(iterations, loader, strict=True):
                self.done = iteration
                rate = learning_rate(self.config, self.done)
                self.monitor.note(self.done, lessons, self.learner.step(lessons, rate))
                is_due = self.done == until or self.done % self.run.save_every == 0
                if is_due or self.done % _READ_EVERY == 0:
                    self._plot(self.monitor.read() | {"learning_rate": rate})
                if is_due:
                    self.monitor.require_sound(self.done, lessons[0])
                    if self.done == until:
                        self._validate()
                    if self.state:
                        self.processes.on_main(self.state.save, self.done)
                on_iteration()

    def finish(self) -> Description:
        if self.best is None:  # a run that was shortened to the iterations it had done
            self._validate()
        assert self.best
        return self.best


def train(
    corpus: Corpus,
    config: TrainingConfig,
    path: Path,
    where: torch.device | Processes,
    on_progress: Callable[[float], None] = lambda share: None,
    run: RunConfig | None = None,
    on_start: Callable[[], None] = lambda: None,
) -> Description:
    """Save the best network so far at `path` after each validation, and describe the last one saved.

    With `run`, the state of training is kept beside it, and training goes on from the one that is there.
    `on_start` is called once that state is known to fit.
    """
    training = _Run(corpus, config, path, where if isinstance(where, Processes) else Processes(where), run)
    on_start()
    share = 1 / (config.proposal_iterations + config.iterations)
    on_progress(share * (config.proposal_iterations + training.done))
    count = min(config.validations, config.iterations)
    for number in range(1, count + 1):
        training.advance(-(-config.iterations * number // count), lambda: on_progress(share))
    return training.finish()
