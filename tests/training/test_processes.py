"""Two real processes, started by torchrun on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from fscal import devices
from fscal.errors import InputError
from fscal.training import validation
from fscal.training.processes import Processes, own_device
from tests.training.runs import metadata, run, saved

WORKER = """
import json, os, pathlib, sys
import torch.distributed.distributed_c10d as collectives
from fscal import train
from fscal.training import loop, validation

collectives._pickler = collectives._unpickler = None  # so that sending any object fails
searched, pools, run_episodes, validate = [], [], validation.run_episodes, loop.validate

def counting(localizer, episodes):
    searched.extend(map(repr, episodes))
    return run_episodes(localizer, episodes)

def keeping(*arguments):
    pools.append(validate(*arguments))
    return pools[-1]

validation.run_episodes, loop.validate = counting, keeping
train.main(sys.argv[2:])
seen = {"searched": searched, "scores": pools[-1].scores.tolist(), "owners": pools[-1].owners.tolist()}
pathlib.Path(sys.argv[1], os.environ["RANK"] + ".json").write_text(json.dumps(seen))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="names the loopback interface as Linux does")
def test_two_processes_equal_one_that_accumulates_their_episodes(flags, tmp_path, monkeypatch, threads):
    threads(1)  # as in each worker: another count rounds differently, and training magnifies that
    flags, pools, pool = [*flags, "--iterations", "3", "--validations", "1"], [], validation.Pool
    monkeypatch.setattr(validation, "Pool", lambda *given: pools.append(pool(*given)) or pools[-1])
    run(*flags, "--out", tmp_path / "one", "--accumulate", 4)
    run(*flags, "--out", tmp_path / "half", "--accumulate", 2)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    worker = ["--no-python", sys.executable, "-c", WORKER, tmp_path]
    done = subprocess.run(
        [sys.executable, *torchrun.split(), *worker, *flags, "--out", tmp_path / "two", "--accumulate", "2"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Saved iteration 3") == done.stderr.count("validation AP") == 1

    one, two, half = (saved(tmp_path / name)[0] for name in ("one", "two", "half"))
    torch.testing.assert_close(two, one, rtol=1e-3, atol=2e-5)
    with pytest.raises(AssertionError):  # as it would be if the second process's gradients were lost
        torch.testing.assert_close(half, one, rtol=1e-3, atol=2e-5)
    assert metadata(tmp_path / "two")["state"] == metadata(tmp_path / "one")["state"]

    # Three episodes do not divide by two, and still each is searched and counted once.
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first["searched"] and second["searched"]
    assert sorted(first["searched"] + second["searched"]) == sorted(map(repr, pools[0].episodes))
    assert first["owners"] == second["owners"] == pools[0].owners.tolist()
    assert first["scores"] == second["scores"] == pytest.approx(pools[0].scores.tolist(), abs=1e-4)


def test_more_processes_than_gpus_are_refused(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    with pytest.raises(InputError, match=r"--nproc-per-node 4: .* has 2"):
        Processes(torch.device("cuda"))


def test_each_process_tries_its_own_gpu(monkeypatch):
    calls = []
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", calls.append)
    monkeypatch.setattr(devices, "_run_a_kernel", calls.append)
    assert own_device("cpu").type == "cpu" and not calls
    assert own_device(None) == torch.device("cuda")
    assert calls == [1, torch.device("cuda")]


def test_processes_on_gpus_join_over_nccl_each_on_its_own(monkeypatch):
    backends = []
    for name, value in {"LOCAL_RANK": "1", "LOCAL_WORLD_SIZE": "2", "WORLD_SIZE": "4"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.distributed, "init_process_group", lambda name, **_: backends.append(name))
    monkeypatch.setattr(torch.distributed, "get_rank", lambda: 3)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 4)
    processes = Processes(torch.device("cuda"))
    assert (backends, processes.device) == (["nccl"], torch.device("cuda:1"))
    assert list(processes.share(range(9))) == [3, 7] and not processes.is_main
