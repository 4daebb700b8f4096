"""The optimizer's step, with every model and precision, and on awkward labels."""

import copy
import json
import shutil
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fscal import InputError
from fscal.cli.train_options import parse
from fscal.network.models import MODELS
from fscal.training import loop
from fscal.training.config import TrainingConfig
from fscal.training.corpus import open_corpus
from fscal.training.initial import build_network
from fscal.training.loading import draw_lesson
from fscal.training.processes import Processes
from fscal.training.step import Learner
from tests.training.runs import run, saved

CPU = torch.device("cpu")


def prepared(flags, *more):
    options = parse([*flags, "--proposal-iterations", "0", *more])
    torch.manual_seed(0)
    return open_corpus(options.data, options.network, CPU), options.training


@pytest.mark.parametrize("limit", [None, 0.01, 1000])
def test_a_step_is_plain_adam_on_the_clipped_mean_gradient(flags, limit):
    corpus, config = prepared(flags, "--max-gradient-norm", str(limit), "--weight-decay", "0.1")
    network, lessons = build_network(corpus, CPU), [draw_lesson(corpus, config, 1, n) for n in range(3)]
    plain = copy.deepcopy(network)
    outcome = Learner(network, config, Processes(CPU)).step(lessons, rate=0.01)
    for lesson in lessons:
        torch.manual_seed(lesson.seed)
        (sum(plain(lesson.query, lesson.supports, lesson.targets, config).values()) / 3).backward()
    norm = torch.nn.utils.clip_grad_norm_(plain.parameters(), limit or torch.inf)
    torch.testing.assert_close(outcome.gradient_norm, norm)
    for name, parameter in plain.named_parameters():
        if parameter.grad is not None and "key.bias" not in name:
            torch.testing.assert_close(network.get_parameter(name).grad, parameter.grad)
            rate, decay = (0.01, 0.1) if parameter.ndim > 1 else (0.02, 0)
            torch.optim.Adam([parameter], rate, weight_decay=decay).step()
            torch.testing.assert_close(network.get_parameter(name), parameter, atol=1e-4, rtol=0)


class Waits(TorchDispatchMode):
    """Lists the calls whose result or its shape the host must read, which on a GPU means waiting."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        name = operator.overloadpacket.__name__
        masked = name.startswith("index") and isinstance(arguments[1], list)
        masked = masked and any(i is not None and i.dtype == torch.bool for i in arguments[1])
        unpadded = name == "nms" and not (len(arguments) == 6 and arguments[5])
        if masked or unpadded or name in ("_local_scalar_dense", "nonzero", "masked_select"):
            self.found.append(name)
        return operator(*arguments, **(keywords or {}))


@pytest.mark.parametrize("reach", ["0", "16"])
def test_a_step_reads_no_value_on_the_host_and_a_search_reads_one(flags, reach):
    corpus, config = prepared(flags, "--similarity-reach", reach)
    network, lesson = build_network(corpus, CPU), draw_lesson(corpus, config, 1, 0)
    learner = Learner(network, config, Processes(CPU))
    with Waits() as training:
        learner.step([lesson, lesson], 1e-3)
    with Waits() as searching:
        network.detect(lesson.query, network.embed_supports(lesson.supports))
    assert (training.found, searching.found) == ([], ["_local_scalar_dense"])


def test_a_step_that_overflows_float16_is_skipped_and_halves_the_scale(flags):
    corpus, config = prepared(flags, "--precision", "float16")
    network, lesson = build_network(corpus, CPU), draw_lesson(corpus, config, 1, 0)
    learner, before = Learner(network, config, Processes(CPU)), copy.deepcopy(network.state_dict())
    learner.scaler.load_state_dict(learner.scaler.state_dict() | {"scale": 2.0**40})
    assert not learner.step([lesson], 1e-3).gradient_norm.isfinite()
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    assert learner.scaler.get_scale() == 2.0**39


def test_bfloat16_is_refused_on_a_gpu_that_lacks_it(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    with pytest.raises(InputError, match="this GPU lacks it"):
        Learner(torch.nn.Linear(1, 1), TrainingConfig(precision="bfloat16"), Processes(torch.device("cuda")))


@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns_in_every_precision(flags, model):
    corpus, config = prepared(flags, "--model", model, "--negative-share", "0")
    lesson, firsts = draw_lesson(corpus, config, 1, 0), []
    for precision in ("float32", "bfloat16", "float16"):
        torch.manual_seed(0)
        network = build_network(corpus, CPU)
        learner = Learner(network, replace(config, precision=precision), Processes(CPU))
        losses = [float(learner.step([lesson], 1e-3).losses[0]["total"]) for _ in range(8)]
        assert losses[-1] < losses[0]
        assert all(p.dtype == torch.float32 and p.isfinite().all() for p in network.parameters())
        firsts.append(losses[0])
    assert firsts[1] != firsts[0] and firsts == pytest.approx([firsts[0]] * 3, rel=0.2)


@pytest.mark.parametrize("model", MODELS)
def test_every_model_goes_through_the_loop_or_diverges_in_one_line(flags, tmp_path, model):
    corpus, config = prepared(flags, "--model", model, "--iterations", "4", "--validations", "1")
    with pytest.raises(InputError, match=r"\.mp4: training diverged"):
        loop.train(corpus, replace(config, learning_rate=1e30), tmp_path / "model.safetensors", CPU)
    assert not any(tmp_path.iterdir())
    assert loop.train(corpus, config, tmp_path / "model.safetensors", CPU).iteration == 4


def test_empty_labels_no_positives_and_a_high_rate_leave_finite_weights(data, flags, tmp_path, capsys):
    listing = shutil.copytree(data, tmp_path / "data") / "annotations.json"
    content = json.loads(listing.read_text())
    for entry in content["database"].values():
        label = entry["annotations"][0]["label"]
        entry["annotations"] += [{"label": label, "segment": s} for s in ([0.2, 0.2], [0.3, 0.3001], [9, 10])]
    listing.write_text(json.dumps(content))
    run(
        *flags,
        "--data",
        listing.parent,
        "--out",
        tmp_path / "run",
        "--negative-share",
        1,
        "--learning-rate",
        1,
    )
    assert all(tensor.isfinite().all() for file in saved(tmp_path / "run") for tensor in file.values())
    warnings = [line for line in capsys.readouterr().err.splitlines() if line.startswith("warning: ")]
    assert all(any(f"{number}.mp4" in line for line in warnings) for number in range(9))
