"""Scoring the network on the validation classes, with the episodes shared among the processes."""

from collections.abc import Sequence

from fscal.datasets.records import Episode
from fscal.evaluation import Pool
from fscal.evaluation.episodes import run_episodes
from fscal.network.base import Model
from fscal.results.records import Detection
from fscal.search.localizer import Localizer
from fscal.search.network_method import NetworkMethod
from fscal.training.config import TrainingConfig
from fscal.training.corpus import Corpus
from fscal.training.processes import Processes

_ABSENT_SHARE = 1 / 3  # of the episodes, so that the threshold also has to stay silent


def validation_episodes(corpus: Corpus, config: TrainingConfig) -> list[Episode]:
    return corpus.validation.fixed_episodes(config.validation_episodes, config.shots, _ABSENT_SHARE)


def validate(network: Model, corpus: Corpus, episodes: Sequence[Episode], processes: Processes) -> Pool:
    method = NetworkMethod(network.eval(), corpus.inputs, threshold=0.0, key="in training")
    results = run_episodes(Localizer.from_method(method), processes.share(episodes))
    network.train()
    own = [[(d.start_s, d.end_s, d.score) for d in result.detections] for result in results]
    found: list[list[Detection]] = [[] for _ in episodes]
    for index, share in enumerate(processes.gather(own)):
        found[index :: processes.count] = [[Detection(*row) for row in rows] for rows in share]
    return Pool(episodes, found)
