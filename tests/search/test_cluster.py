"""A real Ray cluster on loopback, started once in a process of its own and joined by each test."""

import ipaddress
import json
import logging
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import fscal
from fscal.__main__ import main
from fscal.features.extract import Extractor
from fscal.search import videos
from fscal.search.cluster.remote import user_settings
from fscal.search.folder import ResultsFolder
from tests.searches import Scripted, clock_video

driver = pytest.importorskip("fscal.search.cluster.driver", reason="the ray extra is not installed")

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:ray")
HOST = """
import sys
from fscal.search.cluster.driver import connected
with connected("local") as address:
    print(address, flush=True)
    sys.stdin.read()
"""
SEARCH = "localize", "--support", "x=a.mp4@0-2", "y=a.mp4@1-3", "--query", "videos", "--preset", "fast"


@pytest.fixture(scope="module")
def cluster():
    """Its RAY_ADDRESS names a socket that records whether anything came to join."""
    with (
        socket.create_server(("127.0.0.1", 0)) as decoy,
        tempfile.TemporaryDirectory() as logs,  # short, since it holds Unix sockets
        pytest.MonkeyPatch.context() as patch,
    ):
        decoy.setblocking(False)
        patch.setenv("RAY_ADDRESS", f"127.0.0.1:{decoy.getsockname()[1]}")
        patch.setenv("RAY_TMPDIR", logs)
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))  # workers load these tests' methods
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", HOST], text=True, **pipes) as host:
            address, process = host.stdout.readline().strip(), psutil.Process(host.pid)
            assert address.startswith("127.0.0.1:")
            yield SimpleNamespace(address=address, process=process, decoy=decoy)
            started = process.children(recursive=True)
        assert not psutil.wait_procs(started, timeout=120)[1]


@pytest.fixture
def fscal_command(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FSCAL_CACHE", "cache")
    for blue, name in enumerate(["a.mp4", "videos/one.mp4", "videos/two.mp4"]):
        clock_video(name, seconds=3 + blue, blue=60 * blue)

    def run(*arguments):
        status = 0
        try:
            main(arguments)
        except SystemExit as stop:
            status = stop.code
        lines = capfd.readouterr().err.splitlines(keepends=True)
        return SimpleNamespace(status=status, err="".join(x for x in lines if "Set ray log level" not in x))

    return run


class Troubled(Scripted):
    """Notes each search in a file. In a worker, it dies once on `killed.mp4` and always on `crashes.mp4`."""

    def __init__(self):
        super().__init__()
        self.driver = os.getpid()

    def search(self, supports, counter_examples, query, on_progress):
        name = Path(query.path).stem
        if name == "two":
            logging.getLogger("fscal.video").warning("two has a notice")
        with Path("searches.txt").open("a") as searches:
            print(name, os.getpid() != self.driver, file=searches)
        if os.getpid() != self.driver and (
            name == "crashes" or (name, searched().count(name)) == ("killed", 1)
        ):
            os.kill(os.getpid(), signal.SIGKILL)
        self.found = [(0.0, query.end_s, 0.9), (supports[0].start_s, 2.5, 0.6)]
        return super().search(supports, counter_examples, query, on_progress)


def searched():
    """The names of the videos that workers began to search, once for each action and attempt."""
    return sorted(line.split()[0] for line in Path("searches.txt").read_text().splitlines() if "True" in line)


def use(monkeypatch, load):
    from_method = fscal.Localizer.from_method
    monkeypatch.setattr(fscal, "Localizer", lambda *settings: from_method(load()))


def results(folder):
    return [Path(folder, name).read_text() for name in ("segments.json", "segments.csv")]


def listening(processes):
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found |= {
                (process.pid, each.laddr.ip)
                for each in process.net_connections("inet")
                if each.status in (psutil.CONN_LISTEN, psutil.CONN_NONE)
            }
    return found


def test_deaths_bad_files_and_a_rerun(cluster, fscal_command, monkeypatch):
    method = Troubled()
    method.trouble["fails.mp4"] = RuntimeError("decoder fault")
    use(monkeypatch, lambda: method)
    monkeypatch.setattr(driver, "RETRIES", 1)
    clock_video("videos/fails.mp4", 3, blue=1), clock_video("videos/killed.mp4", 6, blue=200)
    Path("videos/text.mp4").write_text("not a video")
    fscal_command(*SEARCH, "--out", "alone")
    clock_video("videos/crashes.mp4", 7, blue=250)

    run = fscal_command(*SEARCH, "--out", "spread", "--cluster", cluster.address)
    assert searched() == ["crashes"] * 2 + ["fails"] + ["killed"] * 3 + ["one"] * 2 + ["two"] * 2
    *messages, _bar, last = run.err.splitlines()
    assert sorted(messages) == [
        "error: videos/crashes.mp4: its worker died 2 times, in a crash or short of memory",
        "error: videos/fails.mp4: RuntimeError('decoder fault')",
        "error: videos/text.mp4: not a video or picture, or its header is damaged",
        "warning: two has a notice",
    ]
    assert last == "error: could not search videos/text.mp4, videos/crashes.mp4, videos/fails.mp4"
    assert run.status == 1
    assert results("spread")[1] == results("alone")[1]

    before = searched()
    for name in "crashes", "fails", "text":
        Path(f"videos/{name}.mp4").unlink()
    run = fscal_command(*SEARCH, "--out", "spread", "--cluster", cluster.address)
    assert (run.status, searched()) == (0, before)
    assert "3 of 3 videos were already searched" in run.err
    assert results("spread")[1] == results("alone")[1]


@pytest.fixture
def one_thread(monkeypatch, threads):
    """Here and in each worker, since the number of threads changes how torch rounds."""
    plan = driver.plan_pool
    monkeypatch.setattr(driver, "plan_pool", lambda *given: replace(plan(*given), cpus_each=1))
    threads(1)


@pytest.mark.usefixtures("one_thread")
def test_the_real_method_gives_the_same_results_on_a_private_cluster(cluster, fscal_command, monkeypatch):
    save, sockets, commands = ResultsFolder.save, set(), []

    def save_and_look(*arguments):
        started = cluster.process.children(recursive=True)
        sockets.update(listening([psutil.Process(), cluster.process, *started]))
        for process in started:
            with suppress(psutil.NoSuchProcess):
                commands.append(" ".join(process.cmdline()))
        save(*arguments)

    assert fscal_command(*SEARCH, "--min-score", "0", "--out", "alone").status == 0
    monkeypatch.setenv("FSCAL_CACHE", "another-cache")
    monkeypatch.setattr(ResultsFolder, "save", save_and_look)
    assert (
        fscal_command(*SEARCH, "--min-score", "0", "--out", "spread", "--cluster", cluster.address).status
        == 0
    )
    assert results("spread") == results("alone")
    assert all(json.loads(results("spread")[0])["results"].values())

    assert len({pid for pid, _ in sockets}) >= 5  # the driver, the head, the node and its agent, a worker
    addresses = [ipaddress.ip_address(ip) for _, ip in sockets]
    assert all((getattr(each, "ipv4_mapped", None) or each).is_loopback for each in addresses)
    assert any("gcs_server" in command for command in commands)
    assert not any("dashboard.py" in command for command in commands)  # which also holds the usage reporter
    with pytest.raises(BlockingIOError):
        cluster.decoy.accept()


def test_a_search_decodes_nothing_after_the_cluster_fills_the_cache(cluster, fscal_command, monkeypatch):
    monkeypatch.setattr(Extractor, "_encode", lambda *_: pytest.fail("this process computed features"))
    monkeypatch.setattr(videos, "_HASH_HERE_BYTES", 0)
    monkeypatch.setattr(videos, "content_digest", lambda _: pytest.fail("this process hashed a video"))
    run = fscal_command("cache", "fill", "videos/one.mp4", "--preset", "fast", "--cluster", cluster.address)
    assert run.status == 0, run.err
    assert fscal.Localizer(preset="fast").find("videos/one.mp4", "videos/one.mp4", 0).detections


def test_a_cpu_worker_sees_no_gpu_and_with_another_model_stops_the_run(cluster, fscal_command, monkeypatch):
    def load(driver=os.getpid()):  # noqa: B008
        method = Scripted()
        assert os.getpid() == driver or os.environ["CUDA_VISIBLE_DEVICES"] == "", "it would choose a GPU"
        method.key = "encoder bfloat16" if os.getpid() == driver else "encoder float32"
        return method

    use(monkeypatch, load)
    Path("videos/two.mp4").unlink()
    run = fscal_command(*SEARCH, "--out", "out", "--cluster", cluster.address)
    assert run.status == 1
    assert run.err.endswith("cannot work: its model differs from this machine's (float32)\n")
    assert not Path("out/segments.json").exists()


@pytest.mark.parametrize("address", ["auto", "", "ray://127.0.0.1:1", "127.0.0.1", "127.0.0.1:99999"])
def test_only_an_explicit_address_is_joined(fscal_command, address):
    run = fscal_command(*SEARCH, "--out", "out", "--cluster", address)
    assert (
        run.err == f"error: --cluster {address}: expected local, or the HOST:PORT of a Ray cluster's head\n"
    )
    assert (run.status, Path("out").exists()) == (1, False)


def test_an_address_where_nothing_listens_is_refused_at_once(fscal_command):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        run = fscal_command(*SEARCH, "--out", "out", "--cluster", f"127.0.0.1:{held.getsockname()[1]}")
    (line,) = run.err.splitlines()
    assert "no cluster answers there" in line


def test_the_choice_of_decoder_goes_to_the_workers(monkeypatch):
    monkeypatch.delenv("FSCAL_DECODER", raising=False)
    assert "FSCAL_DECODER" not in user_settings()
    monkeypatch.setenv("FSCAL_DECODER", "pyav")
    assert user_settings()["FSCAL_DECODER"] == "pyav"
