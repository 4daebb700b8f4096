import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from fscal.features.backbones import motion
from fscal.features.backbones.flow import optical_flow


def texture(height, width, seed=0):
    coarse = torch.rand(1, 1, height // 6, width // 6, generator=torch.Generator().manual_seed(seed))
    return functional.interpolate(coarse * 255, (height, width), mode="bicubic").clamp(0, 255)


def moving_square(left, top, step, count=7):
    frames = torch.full((count, 96, 128), 90.0)
    for index, frame in enumerate(frames):
        x, y = left + step[0] * index, top + step[1] * index
        frame[y : y + 24, x : x + 24] = texture(24, 24)[0, 0]
    return frames.byte()[..., None].expand(-1, -1, -1, 3)


def movement(frames):
    ticks = motion.Motion(torch.device("cpu")).encode(frames).view(-1, motion.TICK_CHANNELS)
    return ticks[:, : -motion.CHANGE_CHANNELS]


@given(st.integers(-5, 5), st.integers(-5, 5), st.integers(0, 9))
def test_flow_recovers_a_known_shift(across, down, seed):
    before = texture(48, 64, seed)
    flow = optical_flow(torch.cat([before, before.roll((down, across), (2, 3))]))
    assert flow[0, :, 12:-12, 12:-12].flatten(1).median(1).values.tolist() == pytest.approx(
        [across, down], abs=0.3
    )


@pytest.mark.parametrize("step", [(3, 0), (0, 3), (-3, 0), (-2, -2)])
def test_the_mean_heading_is_within_one_direction_of_the_true_one(step):
    flow = movement(moving_square(52, 36, step))[:, : motion.FLOW_CHANNELS]
    strengths = flow.view(6, motion.DIRECTIONS, -1).square().sum((0, 2)).numpy()
    heading = strengths @ np.exp(2j * np.pi * np.arange(motion.DIRECTIONS) / motion.DIRECTIONS)
    assert abs(np.angle(heading / complex(*step), deg=True)) < 360 / motion.DIRECTIONS


def test_a_movement_is_the_same_wherever_it_happens():
    here, there = movement(moving_square(10, 12, (2, 0))), movement(moving_square(80, 56, (2, 0)))
    other = movement(moving_square(10, 12, (0, 2)))
    assert (here - there).norm() < 0.4 * (here - other).norm()


def test_mirroring_the_features_equals_mirroring_the_video():
    frames = moving_square(30, 20, (3, 1))
    np.testing.assert_allclose(motion.mirror(movement(frames)), movement(frames.flip(2)), atol=0.03)


def test_a_frozen_picture_has_no_movement():
    assert movement(moving_square(30, 20, (0, 0))).max() < 0.01
