"""The network as training first meets it."""

import logging
import random
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from fscal.network.base import Model
from fscal.network.c3d_weights import load_c3d_weights
from fscal.network.models import MODELS
from fscal.network.projection import Projection
from fscal.training.corpus import Corpus
from fscal.video.records import Clip

log = logging.getLogger(__name__)

_FITTED_INSTANCES, _FITTED_PARTS = 2000, 8


def _as_in_a_query(corpus: Corpus, instance: Clip) -> Tensor:
    """Not as a support, which may be a still or one part, and then shows nothing of how features vary."""
    query = corpus.inputs.query(instance, lambda _: None)
    return functional.adaptive_avg_pool1d(query.read(range(query.steps)).T, _FITTED_PARTS).T


def build_network(corpus: Corpus, device: torch.device) -> Model:
    network = MODELS[corpus.config.model](corpus.config, corpus.inputs.channels).to(device)
    if isinstance(network.stem, Projection):
        instances = corpus.training.usable_instances()
        instances = random.Random(0).sample(instances, min(len(instances), _FITTED_INSTANCES))
        network.stem.fit(torch.stack([_as_in_a_query(corpus, i.clip) for i in instances]))
    elif corpus.config.c3d_weights:
        load_c3d_weights(network.stem, Path(corpus.config.c3d_weights))
    else:
        log.warning("C3D starts from random weights, which need far more video than --c3d-weights")
    return network
