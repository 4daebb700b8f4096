"""What `Localizer` takes as examples, whatever the method."""

import shutil
from dataclasses import replace

import pytest

from fscal import Clip, InputError, Localizer
from tests.searches import BASIC, Scripted, clock_video, segments


@pytest.fixture
def video(tmp_path):
    return str(clock_video(tmp_path / "a.mp4", 2))


def test_examples_may_come_from_a_generator(video, tmp_path):
    method = Scripted()
    Localizer.from_method(method).find(tmp_path.glob("*.mp4"), video, 0, iter([Clip(video, 0, 1)]))
    assert method.calls[0][:2] == ([Clip(video, 0, 2)], [Clip(video, 0, 1)])


@pytest.mark.parametrize("side", ["supports", "counter_examples"])
@pytest.mark.parametrize(
    ("count", "seconds", "message"),
    [(2001, 1, "2001 examples"), (1, 1801, "may last 1800 s"), (21, 1800, "10.5 hours together")],
)
def test_examples_past_a_limit_are_refused_unread(video, monkeypatch, side, count, seconds, message):
    method = Scripted()
    info, localizer = replace(method.describe(video), duration_s=3600), Localizer.from_method(method)
    monkeypatch.setattr(method, "describe", lambda path: info)
    arguments = {"supports": Clip(video, 0, 1), side: [Clip(video, 0, seconds)] * count}
    with pytest.raises(InputError, match=message):
        localizer.find(query=video, **arguments)
    assert not method.calls


def test_find_and_the_command_drop_what_lies_mostly_in_a_rejected_range(method, localize):
    shutil.copy("videos/v2.mp4", "copy.mp4")
    against = (
        Clip("copy.mp4", 6.5, 9),
        Clip("videos/v2.mp4", 2, 3),
        Clip("copy.mp4", 0, 1.6),
        Clip("videos/v10.mp4", 0, 5),
    )
    result = Localizer.from_method(method).find("a.mp4", "videos/v2.mp4", counter_examples=against)
    assert localize(*BASIC, "--not", *map(str, against)).status == 0
    assert (
        [[hit.start_s, hit.end_s] for hit in result.detections] == segments()["videos/v2.mp4"] == [[1, 2.5]]
    )
