"""Trainings and searches, each done once: what is finished lies in the output folder, named by its inputs."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch

import fscal
from benchmarks.experiments.figures import Figure
from benchmarks.experiments.tuning import Trials, changed, chosen, search
from fscal import Localizer
from fscal.datasets.annotated import ANNOTATIONS_FILE
from fscal.datasets.episodes import read_episodes
from fscal.datasets.records import Episode
from fscal.evaluation import Pool
from fscal.evaluation.episodes import run_episodes
from fscal.features.digest import content_digest
from fscal.files import atomic_path
from fscal.network.checkpoint import WEIGHTS_FILE, load_checkpoint, read_description
from fscal.network.config import SEQUENCE_MODELS, ModelName, NetworkConfig
from fscal.results.records import Detection
from fscal.search.network_method import NetworkMethod
from fscal.training.config import RunConfig
from fscal.training.corpus import Corpus, open_corpus
from fscal.training.loop import train
from fscal.training.presets import Settings, for_model
from fscal.training.runs import STATE_FILE

log = logging.getLogger("fscal.experiments")

_VERSION = 2  # of the output folder; raise it when training or searching changes its results
Found = list[list[Detection]]


def _name(*inputs: object) -> str:
    return hashlib.sha256(repr((_VERSION, inputs)).encode(errors="backslashreplace")).hexdigest()[:16]


@cache
def _default_method_source() -> list[str]:
    """So that a change to the default method renews its detections, even if its version was not raised."""
    package = Path(fscal.__file__).parent
    paths = [*sorted((package / "matching").glob("*.*")), package / "search" / "default_method.py"]
    return [content_digest(str(path)) for path in paths]


@dataclass
class Runner:
    data: Path
    out: Path
    settings: Settings
    revisions: Sequence[str]
    seeds: int
    rates: Sequence[float]
    longer: int
    transfer: Sequence[Path]
    default_method: bool
    device: torch.device
    _corpora: dict[tuple[str, NetworkConfig], Corpus] = field(default_factory=dict)
    _default: Localizer | None = None

    def episodes(self, revision: str, subset: str = "testing") -> list[Episode]:
        path = self.data / revision / f"episodes_{subset}.json"
        return read_episodes(path, ids_only=bool(self.settings.network.features))

    def corpus(self, revision: str, network: NetworkConfig) -> Corpus:
        """Networks that read the same inputs share them."""
        reading = replace(
            self.settings.network, support_parts=network.support_parts, still_supports=network.still_supports
        )
        if (revision, reading) not in self._corpora:
            self._corpora[revision, reading] = open_corpus(self.data / revision, reading, self.device)
        corpus = self._corpora[revision, reading]
        filled = {
            name: getattr(corpus.config, name) for name in ("features", "step_s", "anchors", "window_steps")
        }
        return replace(corpus, config=replace(network, **filled))

    def duration_s(self, path: str) -> float:
        return self.corpus(self.revisions[0], self.settings.network).inputs.describe(path).duration_s

    def run(self, revision: str, settings: Settings) -> Path:
        """The folder of the network that these settings train."""
        if revision == "common_instance" and settings.network.model in SEQUENCE_MODELS:
            settings = changed(settings, detections=1)
        corpus, config = self.corpus(revision, settings.network), settings.training
        annotations = content_digest(str(self.data / revision / ANNOTATIONS_FILE))
        name = f"{corpus.config.model}-{_name(annotations, corpus.inputs.key, corpus.config, config)}"
        folder = self.out / "runs" / revision / name
        if not folder.is_dir():
            log.info("training %s", folder)
            unfinished = folder.with_suffix(".unfinished")
            train(corpus, config, unfinished / WEIGHTS_FILE, self.device, run=RunConfig())
            (unfinished.rename(folder) / STATE_FILE).unlink()
        return folder

    def trials(self, model: ModelName) -> Trials:
        def validation_ap(settings: Settings) -> float:
            return read_description(self.run(self.revisions[0], settings)).validation_ap

        start = changed(for_model(self.settings, model), iterations=self.settings.training.iterations)
        return search(start, self.rates, self.longer, validation_ap)

    def tuned(self, model: ModelName) -> Settings:
        if not self.rates:
            return for_model(self.settings, model)
        if model == "hu-similarity":
            return changed(self.tuned("hu"), model=model)
        return chosen(self.trials(model))

    def method(self, revision: str, settings: Settings) -> NetworkMethod:
        folder = self.run(revision, settings)
        network, description = load_checkpoint(folder)
        inputs, key = (
            self.corpus(revision, settings.network).inputs,
            content_digest(str(folder / WEIGHTS_FILE)),
        )
        return NetworkMethod(network.to(self.device), inputs, description.threshold, key)

    def networks(self, revision: str, settings: Settings) -> list[Localizer]:
        """One for each seed."""
        seeds = range(settings.training.seed, settings.training.seed + self.seeds)
        return [Localizer.from_method(self.method(revision, changed(settings, seed=seed))) for seed in seeds]

    def default(self) -> dict[str, list[Localizer]]:
        """The default method as a row of a comparison, if it is wanted."""
        if not self.default_method:
            return {}
        self._default = self._default or Localizer(device=self.device)
        return {"Default method": [self._default]}

    def find(self, localizer: Localizer, episodes: Sequence[Episode]) -> Found:
        questions = [(episode.supports, episode.query) for episode in episodes]
        source = _default_method_source() if localizer is self._default else None
        path = self.out / "detections" / f"{_name(localizer.key, source, questions)}.npz"
        if not path.is_file():
            found = [result.detections for result in run_episodes(localizer, episodes)]
            rows = np.array([(d.start_s, d.end_s, d.score) for each in found for d in each]).reshape(-1, 3)
            with atomic_path(path) as scratch:
                np.savez(scratch, rows=rows, bounds=np.cumsum([0, *map(len, found)]))
        with np.load(path) as stored:
            detections = [Detection(*row) for row in stored["rows"].tolist()]
            return [detections[start:stop] for start, stop in pairwise(stored["bounds"])]

    def whole_clip(self, episodes: Sequence[Episode]) -> Found:
        queries = [episode.query for episode in episodes]
        return [[Detection(q.start_s, q.end_s or self.duration_s(q.path), 1.0)] for q in queries]

    def figure(self, localizers: Sequence[Localizer], episodes: Sequence[Episode]) -> Figure:
        return Figure([Pool(episodes, self.find(localizer, episodes)) for localizer in localizers])
