from dataclasses import replace

import numpy as np
import pytest
import torch

from fscal import Clip
from fscal.network.config import NetworkConfig
from fscal.network.inputs import open_inputs
from fscal.video import write_video

CPU = torch.device("cpu")
STILLS = NetworkConfig(step_s=1, support_parts=2, still_supports=True)


@pytest.fixture
def clip(tmp_path):
    """A bar that moves 4 pixels in each of 12 frames."""
    bar = np.zeros((48, 64, 3), np.uint8)
    bar[:, :8] = 255
    write_video(tmp_path / "bar.mp4", (np.roll(bar, 4 * n, axis=1) for n in range(12)), 6)
    return Clip(tmp_path / "bar.mp4", 0, 2)


def test_a_still_support_shows_no_movement(clip):
    config = replace(STILLS, backbone="motion")
    moving = open_inputs(replace(config, still_supports=False), CPU).support(clip)
    still, cached = (open_inputs(config, CPU).support(clip) for _ in range(2))
    assert still.shape == moving.shape and torch.equal(still, cached)
    assert still.abs().max() < 0.01 * moving.abs().max()


def test_c3d_repeats_the_middle_frame(clip):
    frames = open_inputs(replace(STILLS, backbone="c3d"), CPU).support(clip)
    assert len(frames) == 16 and (frames == frames[0]).all()
    assert (frames[0, 0, :, 0] > 128).nonzero().float().mean() * 64 / 171 == pytest.approx(28, abs=1)
