import math
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fscal.errors import InputError
from fscal.features import description, extract
from fscal.features.backbones.base import Backbone
from fscal.features.extract import Extractor
from fscal.features.prefetch import prefetched
from fscal.video import probe
from fscal.video.records import Clip, Crop
from tests.videos import encode, numbers_in, picture

CPU = torch.device("cpu")


class FrameNumbers(Backbone):
    """A step's vector: the numbers of the two frames before it and of its own three, and a third."""

    name = key = "numbers"
    channels, frame_size, step_s, frames_per_step, lead_frames = 6, (16, 64), 0.5, 3, 2

    def __init__(self, before_encoding=lambda calls: None):
        self.calls, self.before_encoding = 0, before_encoding

    def encode(self, frames):
        self.before_encoding(self.calls)
        self.calls += 1
        numbers = torch.tensor(numbers_in(frames)).float().unfold(0, 5, 3)
        return torch.nn.functional.pad(numbers, (0, 1), value=1 / 3)


def expected(first_step, stop_step):
    shown = [
        [min(702, math.floor((max(frame, 0) + 0.5) / 6 * 10 + 1e-9)) for frame in range(3 * i - 2, 3 * i + 3)]
        for i in range(first_step, stop_step)
    ]
    return torch.tensor([[*numbers, 1 / 3] for numbers in shown]).half().float()


def extracted(clip, backbone=None, **options):
    return Extractor(backbone or FrameNumbers(), CPU, **options).features(clip).values


@given(st.integers(0, 702), st.integers(1, 800))
def test_a_clip_gets_every_step_that_it_touches(video, start, length):
    progress, end = [], min(start + length, 703)
    features = Extractor(FrameNumbers(), CPU).features(
        Clip(video, start / 10, (start + length) / 10), progress.append
    )
    assert torch.equal(features.values, expected(start // 5, math.ceil(end / 5)))
    timeline = features.timeline
    assert (timeline.origin_s, timeline.start_s, timeline.end_s) == (start // 5 / 2, start / 10, end / 10)
    assert sum(progress) == pytest.approx((end - start) / 10)


def test_only_missing_blocks_are_encoded(video):
    backbone = FrameNumbers()
    for clip, calls in [
        (Clip(video, 20, 21), 1),
        (Clip(video, 50, 51), 2),
        (Clip(video), 5),
        (Clip(video), 5),
    ]:
        values = extracted(clip, backbone)
        assert backbone.calls == calls
    assert torch.equal(values, expected(0, 141))


def test_cached_copy_is_neither_probed_nor_decoded(video, tmp_path, monkeypatch):
    extracted(Clip(video))
    copy = str(shutil.copy(video, tmp_path / "copy.mp4"))
    for module, name in (description, "probe"), (extract, "read_frames"):
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("the file was opened"))
    assert torch.equal(extracted(Clip(copy)), expected(0, 141))
    assert Extractor(FrameNumbers(), CPU).describe(copy) == probe(copy)


def test_backbone_crop_and_decoder_each_have_their_own_entries(video, monkeypatch):
    backbone, clip = FrameNumbers(), Clip(video, 0, 1)
    extracted(clip, backbone)
    extracted(clip, backbone, crop=Crop(0, 0, 32, 16))
    backbone.key = "retrained"
    extracted(clip, backbone)
    monkeypatch.setenv("FSCAL_DECODER", "dali")
    extracted(clip, backbone)
    assert backbone.calls == 4


def test_replaced_video_is_read_again(tmp_path):
    extractor = Extractor(FrameNumbers(), CPU)
    for number in (3, 5):
        path = encode(tmp_path / "v.mp4", [picture(number)] * number)
        assert extractor.features(Clip(path)).values[0, 0] == number
        assert extractor.describe(path).duration_s == number / 25


def test_video_that_changes_while_it_is_read_is_refused(video, tmp_path):
    path = shutil.copy(video, tmp_path / "v.mp4")

    def grow(_):
        with path.open("ab") as file:
            file.write(bytes(8))

    with pytest.raises(InputError, match="changed while it was being read"):
        extracted(Clip(path, 0, 1), FrameNumbers(grow))


def test_still_and_single_frame(tmp_path):
    Image.fromarray(picture(7)).save(tmp_path / "a.png")
    assert extracted(Clip(tmp_path / "a.png"))[:, :5].tolist() == [[7] * 5] * 2
    assert extracted(Clip(encode(tmp_path / "b.mp4", [picture(9)])))[:, :5].tolist() == [[9] * 5]


def test_bad_input_is_named(video):
    with pytest.raises(InputError, match=r"v\.mp4@71-72: the video ends at 70\.3 s"):
        extracted(Clip(video, 71, 72))
    with pytest.raises(InputError, match="does not lie inside"):
        extracted(Clip(video), crop=Crop(0, 0, 65, 16))


@pytest.mark.parametrize("checking_share", [1e9, 1e-9], ids=["quick to check", "slow to check"])
def test_interrupted_run_resumes_and_leaves_no_thread(video, monkeypatch, checking_share):
    monkeypatch.setattr(extract, "_CHECKING_SHARE", checking_share)

    def interrupt(calls):
        if calls == 2:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        extracted(Clip(video), FrameNumbers(interrupt))
    assert threading.active_count() == threads
    backbone = FrameNumbers()
    assert torch.equal(extracted(Clip(video), backbone), expected(0, 141))
    assert backbone.calls == 3


def test_prefetching_stays_within_its_depth():
    made = []
    for item in prefetched((made.append(n) or n for n in range(200)), 2):
        assert item < len(made) <= item + 3
    assert made == list(range(200))


def test_unwritable_cache_costs_only_time(video, cache, caplog):
    cache.write_text("a file, not a folder")
    assert torch.equal(extracted(Clip(video)), expected(0, 141))
    assert caplog.text.count("cannot write to the cache") == 1


def test_two_processes_share_a_cache_that_keeps_overflowing(video, monkeypatch):
    monkeypatch.setenv("FSCAL_CACHE_GB", "0.000002")
    script = f"""from tests.features.test_extract import *
for _ in range(15):
    assert torch.equal(extracted(Clip({video!r})), expected(0, 141))"""
    runs = [subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]


def test_features_that_overflowed_are_refused_and_not_cached(video):
    broken = FrameNumbers()
    broken.key = "overflowing"
    broken.encode = lambda frames: FrameNumbers().encode(frames) * torch.nan
    with pytest.raises(InputError, match="numbers gives NaN features near 16 s on cpu"):
        extracted(Clip(video, 20, 21), broken)
    del broken.encode
    assert torch.equal(extracted(Clip(video, 20, 21), broken), expected(40, 42))
