from dataclasses import replace

import pytest
import torch

from fscal.network.config import NetworkConfig
from fscal.training.corpus import open_corpus
from fscal.training.initial import build_network
from fscal.training.presets import starting_settings

CPU = torch.device("cpu")
SMALL = NetworkConfig(backbone="motion", channels=16)


@pytest.mark.parametrize("supports", [{"still_supports": True}, {"support_parts": 1}])
def test_queries_are_projected_the_same_whatever_the_supports_are(data, supports):
    usual, other = (open_corpus(data, config, CPU) for config in (SMALL, replace(SMALL, **supports)))
    query = usual.query(usual.validation.queries["c"][0])
    steps = query.read(range(query.steps))[None]
    torch.testing.assert_close(*(build_network(corpus, CPU).stem(steps) for corpus in (usual, other)))


def test_stills_are_no_default_where_only_movement_is_read_and_bring_a_warning(data, caplog):
    assert starting_settings("recommended", "zhang-style").network.still_supports
    assert not starting_settings("demo", "zhang-style").network.still_supports
    open_corpus(data, replace(SMALL, still_supports=True), CPU)
    assert "sees nothing in a still" in caplog.text
