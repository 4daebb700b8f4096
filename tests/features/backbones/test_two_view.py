import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fscal.features.backbones.actor import actor_boxes, cut_probability
from fscal.features.backbones.two_view import STREAMS, TwoView, mirrored, unpack
from tests.features.backbones.test_motion import texture

MOVING = ["motion", "gesture"]


def film(left, top, step, side=48, seed=0):
    frames = torch.full((13, 288, 384), 90.0)
    actor = torch.nn.functional.interpolate(texture(24, 24, seed), (side, side), mode="bilinear")[0, 0]
    for index, frame in enumerate(frames):
        x, y = left + step[0] * index, top + step[1] * index
        frame[y : y + side, x : x + side] = actor
    return frames.byte()[..., None].repeat(1, 1, 1, 3)


@pytest.fixture(scope="module")
def streams():
    backbone = TwoView("fast", torch.device("cpu"))
    return lambda frames: unpack(backbone.encode(frames))


def test_an_hour_takes_under_100_mb():
    assert TwoView.channels * 2 * 3600 / TwoView.step_s < 100e6


@given(st.integers(0, 20), st.integers(0, 28), st.integers(1, 4))
def test_the_box_holds_what_moves_and_little_else(top, left, side):
    flow = torch.zeros(12, 8, 24, 32)
    flow[:3, 0, top : top + side, left : left + side] = 1  # and then it rests
    for rows, columns in actor_boxes(flow, torch.zeros(12), 6, (288, 384)):
        assert 0 <= rows.start <= 12 * top and 12 * (top + side) <= rows.stop <= 288
        assert 0 <= columns.start <= 12 * left and 12 * (left + side) <= columns.stop <= 384
        assert rows.stop - rows.start < 100 > columns.stop - columns.start


def test_the_box_of_a_frozen_shot_is_the_picture_whatever_moved_before_the_cut():
    flow, cuts = torch.zeros(12, 8, 24, 32), torch.zeros(12)
    flow[:6, 0, :3, :3], cuts[6] = 1, 1
    moving, frozen = actor_boxes(flow, cuts, 6, (288, 384))
    assert moving[1].stop < 100
    assert frozen == (slice(0, 288), slice(0, 384))


def test_a_jump_cut_is_seen_and_sudden_movement_is_not():
    change = torch.full([40], 0.2)
    change[10], change[20:30:2] = 0.9, 2  # a slow camera shows each frame twice
    assert (cut_probability(change) > 0.5).nonzero().tolist() == [[10]]


@pytest.mark.parametrize("name", [*MOVING, "pose"])
def test_mirroring_the_features_equals_mirroring_the_video(streams, name):
    frames = film(60, 40, (4, 2))
    seen, turned = streams(frames)[name], streams(frames.flip(2))[name]
    assert (mirrored(seen, name) - turned).norm() < 0.15 * (seen - turned).norm()


def test_the_gesture_is_the_same_near_and_far(streams):
    near, far, other = (
        streams(frames)["gesture"]
        for frames in (film(60, 60, (6, 0), 120), film(280, 200, (2, 0), 40), film(280, 200, (0, 2), 40))
    )
    assert (near - far).norm() < 0.7 * (other - far).norm()


def test_flicker_is_neither_movement_nor_a_cut(streams):
    frames = film(60, 40, (0, 0))
    frames[::3] += 12
    seen = streams(frames)
    assert max(seen[name].max() for name in [*MOVING, "change"]) < 0.05
    assert {name: len(values) for name, values in seen.items()} == {n: s.rate for n, s in STREAMS.items()}
