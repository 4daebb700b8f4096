"""What holds for any torch module holds for every model."""

import pytest
import torch
from torch import nn
from torch.autograd import gradgradcheck

from benchmarks.network_peers import on_torchvision
from fscal.network.base import Targets, Window
from fscal.network.config import NetworkConfig
from fscal.network.fusion import Fusion
from fscal.network.models import MODELS
from fscal.network.two_stage import TwoStage
from fscal.training.config import TrainingConfig
from tests.network.episodes import INPUTS, detections_of, episode, losses_of, numbers, small_model

RECURRENT = ["feng", "sst", "zhang-style"]
every_model = pytest.mark.parametrize("name", MODELS)


def gradients_of(network, losses):
    return torch.autograd.grad(sum(losses.values()), [p for p in network.parameters() if p.requires_grad])


def layers_of(network):
    """Those with weights of their own, but for one that torch's own attention never calls."""
    named = network.named_modules()
    return {key: m for key, m in named if list(m.parameters(False)) and not key.endswith("out_proj")}


@every_model
@pytest.mark.filterwarnings("ignore:Full backward hook is firing")  # on a first layer
def test_hooks_fire_on_every_layer_in_training_and_in_a_search(name):
    network, called, reached = small_model(name), set(), set()
    layers = layers_of(network)
    for key, layer in layers.items():
        layer.register_forward_hook(lambda *_, key=key: called.add(key))
    with torch.no_grad():
        detections_of(network)
    assert called == layers.keys() - {""}  # a search does not call the model itself
    linear = {key for key, m in layers.items() if isinstance(m, nn.Linear) and m.weight.requires_grad}
    for key in linear:
        layers[key].register_full_backward_hook(lambda *_, key=key: reached.add(key))
    called.clear()
    sum(losses_of(network.train()).values()).backward()
    assert (called, reached) == (layers.keys(), linear)


def test_a_subclass_of_a_layer_takes_its_place():
    class Doubled(nn.Linear):
        def forward(self, rows):
            return 2 * super().forward(rows)

    class Mine(TwoStage):
        def __init__(self, config):
            super().__init__(config, INPUTS)
            self.fusion.align[0].key = Doubled(config.channels, config.channels)

    plain = small_model("common")
    mine, before = Mine(plain.config).eval(), detections_of(plain)
    mine.load_state_dict(plain.state_dict())
    plain.fusion.align[0].key.weight.data *= 2
    torch.testing.assert_close(detections_of(mine), detections_of(plain))
    assert not torch.equal(detections_of(plain), before)


@every_model
def test_a_search_follows_weights_that_changed_unannounced_and_training_can_follow_it(name):
    network = small_model(name)
    with torch.inference_mode():
        before = detections_of(network)
    for parameter in network.parameters():
        parameter.data.mul_(1.5)  # which leaves the tensor's version as it was
    fresh = small_model(name)
    fresh.load_state_dict(network.state_dict())
    with torch.inference_mode():
        after = detections_of(network)
        assert torch.equal(after, detections_of(fresh)) and not torch.equal(after, before)
    torch.testing.assert_close(*(gradients_of(each, losses_of(each)) for each in (network, fresh)))


@pytest.mark.parametrize("name", ["common", "hu", "feng", "sst"])
def test_second_derivatives_of_the_layers_are_right(name):
    network, inputs = small_model(name).double(), (numbers("rows", 3, 16), numbers("parts", 2, 2, 16))
    if name == "common":
        network.fusion.match = False
    layers = network.fusion if isinstance(network, TwoStage) else lambda *given: network.spans(*given)[2]
    assert gradgradcheck(layers, [each.double().requires_grad_() for each in inputs], fast_mode=True)


def test_second_derivatives_of_the_proposal_losses_are_right():
    network, (query, _, targets) = small_model("common").double(), episode()

    def losses(inputs):
        torch.manual_seed(0)
        return tuple(network(Window(inputs, query.length), None, targets, TrainingConfig()).values())

    assert gradgradcheck(losses, query.inputs.double().requires_grad_(), fast_mode=True)


def test_a_second_derivative_through_a_compiled_operator_raises():
    proposals = torch.rand(3, 8, requires_grad=True)
    fused = Fusion(NetworkConfig(channels=8))(proposals, torch.rand(2, 2, 8))
    (gradient,) = torch.autograd.grad(fused.square().sum(), proposals, create_graph=True)
    with pytest.raises(NotImplementedError, match="matching_similarity has no second derivative"):
        gradient.sum().backward()


def test_the_network_compiles_to_one_graph_with_the_same_losses_and_gradients():
    network = small_model("common")
    given = *episode(), TrainingConfig()
    results = []
    for variant in (network, torch.compile(network, backend="eager", fullgraph=True)):
        torch.manual_seed(0)
        losses = variant(*given)
        results.append((losses, gradients_of(network, losses)))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("preset", ["paper", "recommended"])
def test_torchvisions_operators_give_the_same_detections_losses_and_gradients(preset):
    def results():
        network = small_model("common", preset)
        losses = losses_of(network, preset)
        return detections_of(network), losses, gradients_of(network, losses)

    ours = results()
    with on_torchvision():
        torch.testing.assert_close(ours, results())


@pytest.mark.parametrize("name", RECURRENT)
@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))],
)
def test_recurrent_layers_run_in_float32_outside_autocast(name, device):
    """Inside it, cuDNN would run them in float16 even where bfloat16, with no loss scale, was asked for."""
    network, (query, supports, targets), seen = small_model(name).train().to(device), episode(), set()

    def note(layer, inputs, outputs):
        is_recurrent = isinstance(layer, nn.RNNBase | nn.RNNCellBase)
        seen.add((is_recurrent, torch.is_autocast_enabled(device), outputs[0].dtype))

    for layer in layers_of(network).values():
        if layer is not network:
            layer.register_forward_hook(note)
    targets = Targets(*(each.to(device) for each in (targets.segments, targets.sought, targets.ignored)))
    with torch.autocast(device, torch.bfloat16):
        network(Window(query.inputs.to(device), query.length), supports.to(device), targets, TrainingConfig())
    assert {row for row in seen if row[0]} == {(True, False, torch.float32)}
    assert (False, True, torch.bfloat16) in seen
