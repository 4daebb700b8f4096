from types import SimpleNamespace

import pytest
import torch
from hypothesis import HealthCheck, settings

import fscal
from fscal.__main__ import main
from tests.samples import NO_DATA, shared
from tests.searches import Scripted, clock_video

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="fail if a test skips for want of a tool or a file"
    )


def pytest_sessionfinish(session):
    if session.config.getoption("--no-skips"):
        terminal = session.config.pluginmanager.get_plugin("terminalreporter")
        reasons = {
            report.longrepr[2].removeprefix("Skipped: ") for report in terminal.stats.get("skipped", [])
        }
        for reason in sorted(reason for reason in reasons if not reason.startswith(("no GPU", NO_DATA))):
            terminal.write_line(f"\nnot allowed to skip: {reason}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FSCAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tracks():
    return shared("tracks")


@pytest.fixture
def threads():
    """Sets torch's thread count for one test."""
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def method(tmp_path, monkeypatch):
    """The command searches with a scripted method, in a folder with an example and two videos."""
    monkeypatch.chdir(tmp_path)
    for blue, name in enumerate(["a.mp4", "videos/v2.mp4", "videos/v10.mp4"]):
        clock_video(name, blue=60 * blue)
    method, from_method = Scripted(), fscal.Localizer.from_method
    monkeypatch.setattr(fscal, "Localizer", lambda *settings: from_method(method))
    return method


@pytest.fixture
def localize(capsys):
    def localize(*arguments):
        status = 0
        try:
            main(["localize", *arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return localize
