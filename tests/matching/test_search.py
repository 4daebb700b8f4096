"""The method on made-up features, in which the right answer is known by construction."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from fscal.features.backbones import motion, xclip
from fscal.matching.head import shipped_head
from fscal.matching.question import Question
from fscal.matching.search import search
from fscal.matching.settings import Settings
from fscal.matching.streams import Example, look_centre, to_streams
from fscal.matching.weights import shipped_weights

MOVEMENT = motion.TICK_CHANNELS - motion.CHANGE_CHANNELS


def noise(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def shot(seconds, scene, take, gesture=None, cut=True):
    """Features at two steps a second. Takes of one scene look alike; a gesture goes through three phases."""
    look = normalize(noise(scene, 1, xclip.CHANNELS) + 0.6 * noise(take, 1, xclip.CHANNELS))
    look = normalize(look + 0.01 * noise(take + 1, 2 * seconds, xclip.CHANNELS)) + look_centre()
    moves = 0.3 + 0.05 * noise(take + 2, 6 * seconds, MOVEMENT)
    if gesture is not None:
        moves += 0.1 * noise(gesture, 3, MOVEMENT).repeat_interleave(2 * seconds, 0)
    change = torch.ones(6 * seconds, motion.CHANGE_CHANNELS)
    change[0] += 3 * cut
    return torch.cat([look, torch.cat([moves, change], 1).view(2 * seconds, -1)], 1)


def recording(take, script):
    """One fixed camera, and a list of (seconds, gesture)."""
    parts = [
        shot(seconds, 1, take + 10 * at, gesture, cut=False) for at, (seconds, gesture) in enumerate(script)
    ]
    steps = torch.cat(parts)
    steps[:, : xclip.CHANNELS] = shot(len(steps) // 2, 1, take)[:, : xclip.CHANNELS]
    return steps


def whole(steps, moves=True):
    return Example(to_streams(steps), 0, 3 * len(steps), moves)


def marked(take, gesture):
    return Example(to_streams(recording(take, [(10, None), (4, gesture), (10, None)])), 60, 84)


def hits(steps, examples, counter_examples=()):
    ticks, scores = search(steps, range(3 * len(steps)), Question(examples, counter_examples, Settings()))
    assert ((scores >= 0) & (scores <= 1)).all()
    assert (scores.diff() <= 0).all()
    return sorted((ticks[scores >= 0.5] / 6).tolist())


def near(*segments, within=0.7):
    return [pytest.approx(segment, abs=within) for segment in segments]


SCENE = [whole(shot(4, 1, take)) for take in (100, 200, 300)]
GESTURE = [marked(take, 7) for take in (1000, 2000, 3000)]


def others(count, first=50):
    return [shot(6, scene, 7000 + 10 * scene) for scene in range(first, first + count)]


def test_a_scene_is_found_whole_across_a_cut_of_its_own():
    query = torch.cat([*others(2), shot(3, 1, 400), shot(5, 1, 500), *others(3, 60)])
    assert hits(query, SCENE) == near([12, 20], within=0.2)


def test_a_still_finds_the_scene():
    query = torch.cat([*others(2), shot(5, 1, 400), *others(2, 60)])
    assert hits(query, [whole(shot(1, 1, 100), moves=False)]) == near([12, 17])


def test_an_absent_action_gives_nothing():
    assert hits(torch.cat(others(6)), SCENE) == []
    assert hits(recording(9000, [(12, None), (4, 8), (12, None), (4, 9), (12, None)]), GESTURE) == []
    assert hits(recording(9000, [(60, None)]), GESTURE) == []


@pytest.mark.parametrize("seconds", [3, 40, 900])
def test_a_query_that_is_all_action_is_one_hit(seconds):
    assert hits(shot(seconds, 1, 400), SCENE) == near([0, seconds])


def test_movement_tells_gestures_apart_at_any_pace():
    script = [(9, None), (3, 7), (8, None), (4, 8), (7, None), (6, 7), (9, None)]
    assert hits(recording(9000, script), GESTURE) == near([9, 12], [31, 37], within=1)


def test_trimmed_examples_do_not_make_their_whole_scene_a_hit():
    trimmed = [whole(recording(take, [(4, 7)])) for take in (1000, 2000, 3000)]
    assert hits(recording(9000, [(30, None), (4, 7), (30, None)]), trimmed) == near([30, 34], within=1)
    assert hits(recording(9000, [(60, None)]), trimmed) == []


def test_a_gesture_is_found_inside_a_long_scene_among_others():
    scene = recording(9000, [(15, None), (4, 7), (15, None)])
    assert hits(torch.cat([*others(6), scene, *others(6, 60)]), GESTURE) == near([51, 55], within=1)


def test_among_many_short_scenes_of_the_examples_own_place_only_the_gesture_is_a_hit():
    takes = [recording(5000 + 100 * at, [(4, 7 if at == 5 else 20 + at)]) for at in range(9)]
    for take in takes:
        take[0, xclip.CHANNELS + MOVEMENT : xclip.CHANNELS + motion.TICK_CHANNELS] += 3
    query = torch.cat([part for pair in zip(takes, others(9), strict=True) for part in pair])
    assert hits(query, GESTURE) == near([50, 54])


@pytest.mark.parametrize(("gesture", "expected"), [(7, [[0, 4]]), (8, [])])
@pytest.mark.parametrize("trimmed", [False, True])
def test_a_short_query_from_the_examples_own_camera_is_judged_by_its_movement(gesture, expected, trimmed):
    examples = [whole(recording(take, [(4, 7)])) for take in (1000, 2000, 3000)] if trimmed else GESTURE
    assert hits(recording(9000, [(4, gesture)]), examples) == near(*expected)


def test_a_cut_within_a_scene_is_seen_and_a_flicker_is_not():
    steps = recording(9000, [(10, None)])
    change = steps[:, xclip.CHANNELS + MOVEMENT : xclip.CHANNELS + motion.TICK_CHANNELS]
    change[5], change[12] = 2.2, 1.6
    assert (to_streams(steps).cuts > 0.5).nonzero()[:, 0].tolist() == [15]


def test_weights_first_read_in_inference_mode_serve_outside_it():
    shipped_weights.cache_clear()
    with torch.inference_mode():
        assert not any(tensor.is_inference() for tensor in shipped_weights("head").values())
    shipped_head.cache_clear()
    assert hits(torch.cat([*others(2), shot(5, 1, 400)]), SCENE) == near([12, 17])


def test_a_search_leaves_the_random_state_alone():
    shipped_head.cache_clear()
    before = torch.get_rng_state()
    hits(torch.cat(others(3)), SCENE)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("at", [0, 178, 179, 1801, 3598])
def test_two_seconds_in_an_hour_are_found_once(at):
    hour = torch.cat(others(20)).repeat(30, 1)
    hour[2 * at : 2 * at + 4] = shot(2, 1, 400)
    assert hits(hour, SCENE) == near([at, at + 2])


@pytest.mark.parametrize("at", [150, 177, 179, 200])
def test_a_gesture_where_pieces_meet_is_found_once(at):
    assert hits(recording(9000, [(at, None), (4, 7), (356 - at, None)]), GESTURE) == near(
        [at, at + 4], within=1
    )


def test_a_counter_example_removes_its_like_and_nothing_else():
    lookalike = shot(5, 1, 400)
    query = torch.cat([*others(2), lookalike, *others(2, 60), shot(5, 1, 500), *others(2, 70)])
    assert hits(query, SCENE) == near([12, 17], [29, 34])
    assert hits(query, SCENE, [whole(lookalike)]) == near([29, 34])


@given(st.integers(0, 1000), st.integers(1, 3))
def test_counter_examples_raise_no_scene_s_score(seed, shots):
    scenes = others(4, seed + 2)
    query, rejected = torch.cat([*scenes[:2], shot(5, 1, 400), *scenes[2:]]), list(map(whole, scenes))
    assert hits(query, SCENE[:shots], rejected) == near([12, 17])
    assert hits(torch.cat(scenes), SCENE[:shots], rejected) == []


def test_a_wrong_example_is_named_and_changes_nothing():
    mixed = [*SCENE[:2], whole(shot(4, 50, 600)), SCENE[2]]
    query = torch.cat([*others(2), shot(5, 1, 400), *others(2, 60)])
    assert Question(mixed, (), Settings()).odd == (2,)
    assert hits(query, mixed) == hits(query, SCENE)


def test_a_doubtful_example_counts_for_less():
    doubtful = whole(shot(4, 1, 600))
    doubtful.around.look[:] = normalize(doubtful.around.look + normalize(noise(5, 1, xclip.CHANNELS)))
    question = Question([*SCENE, doubtful], (), Settings())
    assert question.odd == ()
    assert question.weights[3] < 0.8 < question.weights[:3].min()


def test_an_example_marked_in_the_query_hides_no_other_instance():
    query = recording(9000, [(12, None), (4, 7), (12, None), (4, 7), (8, None), (4, 8), (8, None)])
    own = Example(to_streams(query)[:168], 72, 96)
    assert hits(query, [own]) == near([12, 16], [28, 32], within=1)
    assert hits(query, [own, *GESTURE]) == near([12, 16], [28, 32], within=1)


@pytest.mark.parametrize("examples", [GESTURE[:1], GESTURE, SCENE[:1], [whole(shot(1, 1, 100), moves=False)]])
def test_copies_of_an_example_count_once(examples):
    question = Question([*examples, examples[0], examples[0]], (), Settings())
    assert (len(question.examples), question.odd) == (len(examples), ())


def test_repeats_without_a_pause_are_each_found():
    expected = [[4 * at, 4 * at + 4] for at in range(12)]
    assert hits(recording(9000, [(4, 7)] * 12), GESTURE) == near(*expected, within=1)
    assert hits(recording(9000, [(4, 8)] * 12), GESTURE) == []


def test_one_trimmed_example_does_not_match_a_short_query_in_which_nothing_happens():
    example = [whole(recording(1000, [(4, 7)]))]
    idle = recording(9000, [(4, None)])
    idle[:, xclip.CHANNELS :] = 0
    assert hits(idle, example) == []
    assert hits(recording(9000, [(4, 7)]), example) == near([0, 4])


def test_the_order_of_very_many_examples_has_no_effect():
    many = [marked(1000 * take, 7 + take % 2) for take in range(1, 81)]
    many.sort(key=lambda example: float(example.own.motion[0, :9].sum()))
    query, ticks = recording(500, [(9, None), (4, 7), (9, None), (4, 8), (9, None)]), range(210)
    one, other = (search(query, ticks, Question(each, (), Settings())) for each in (many, many[::-1]))
    torch.testing.assert_close(one[1][:3], other[1][:3], atol=1e-3, rtol=0)


def test_the_order_of_examples_has_no_effect():
    query = recording(9000, [(9, None), (4, 7), (9, None)])
    assert hits(query, GESTURE[::-1]) == near(*hits(query, GESTURE), within=1e-3)


@given(st.integers(1, 40), st.lists(st.integers(1, 30), min_size=1, max_size=3), st.booleans(), st.booleans())
def test_any_lengths_give_segments_inside_the_query(ticks, lengths, frozen, moves):
    steps = shot(7, 1, 400)
    steps = steps[:1].expand_as(steps) if frozen else steps
    examples = [Example(to_streams(steps), 1, 1 + length, moves) for length in lengths]
    segments, scores = search(steps, range(2, 2 + ticks), Question(examples, examples[:1], Settings()))
    assert scores.isfinite().all()
    assert len(segments)
    assert ((segments >= 2 - 1e-4) & (segments <= 2 + ticks + 1e-4)).all()
    assert (segments.diff() > 0).all()
