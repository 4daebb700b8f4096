"""The training command on a real GPU."""

from typing import get_args

import pytest
import torch

from fscal.network.config import ModelName
from tests.training.runs import run, saved

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize(
    ("model", "precision"),
    [("common", "float32"), ("common", "float16"), *((model, "bfloat16") for model in get_args(ModelName))],
)
def test_a_run_on_cuda_resumes_there_and_on_the_cpu(flags, tmp_path, capsys, model, precision):
    choices = "--model", model, "--precision", precision, "--proposal-iterations", 2 * (model == "common")
    run(*flags, *choices, "--out", tmp_path, "--device", "cuda")
    for done, device in [(8, "cuda"), (10, "cpu")]:
        run("--out", tmp_path, "--resume", "--iterations", done + 2, "--device", device)
        assert f"resuming after iteration {done}" in capsys.readouterr().err
    assert all(tensor.isfinite().all() for tensors in saved(tmp_path) for tensor in tensors.values())
