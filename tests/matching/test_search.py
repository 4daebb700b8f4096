"""The method on made-up features, in which the right answer is known by construction."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from fscal.features.backbones.two_view import STREAMS, TICKS_PER_SECOND, TwoView
from fscal.matching import settings
from fscal.matching.combination import Combination, shipped_combination
from fscal.matching.cues import CUES, measure
from fscal.matching.footage import footage_of
from fscal.matching.search import search, support_of
from fscal.matching.support import Example, time_scale
from fscal.matching.weights import shipped_weights
from fscal.search.default_method import DefaultMethod

RATE = TICKS_PER_SECOND
# Right answers that the method does not give: see "Where it is weak" in docs/accuracy.md.
GAP = pytest.mark.xfail(reason="a known weakness", raises=AssertionError, strict=True)


def noise(seed, *shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def shot(seconds, scene, take, gesture=None, cut=True, camera=None):
    """Takes of one scene look alike, and those of one camera more so. A gesture goes through three phases."""
    streams = {}
    for at, (name, stream) in enumerate(STREAMS.items()):
        count, channels, seed = seconds * stream.rate, stream.channels, 100_000 * at
        jitter = noise(seed + take + 1, count, channels)
        if name in ("scene", "look"):
            look = normalize(
                noise(seed + scene, 1, channels) + 0.6 * noise(seed + (camera or take), 1, channels)
            )
            streams[name] = 0.7 * normalize(look + 0.015 * jitter) + shipped_weights("look_centre")["centre"]
        elif name == "change":
            streams[name] = torch.ones(count, 1)
            streams[name][0] += 3 * cut
        else:
            streams[name] = 0.3 + 0.05 * noise(seed + scene, 1, channels) + 0.1 * jitter
            if gesture is not None:
                streams[name] += 0.06 * noise(seed + gesture, 3, channels).repeat_interleave(count // 3, 0)
    return torch.cat([values.view(seconds, -1) for values in streams.values()], 1)


def recording(take, script):
    """One fixed camera, and a list of (seconds, gesture)."""
    return torch.cat(
        [
            shot(seconds, 1, take + 10 * at, gesture, False, take)
            for at, (seconds, gesture) in enumerate(script)
        ]
    )


def whole(features, moves=True):
    return features, 0, len(features), moves


def marked(take, gesture):
    return recording(take, [(10, None), (4, gesture), (10, None)]), 10, 14, True


def support(examples, counter_examples=()):
    """Each is features, the start and the end in seconds, and whether it moves."""
    stride, length = time_scale([end - start for _, start, end, moves in examples if moves])
    given = [*examples, *counter_examples]

    def read(at):
        features, start, end, moves = given[at]
        footage = footage_of(features, range(RATE * len(features)), stride)
        return Example(footage, start * RATE / stride, end * RATE / stride, moves)

    return support_of(read, range(len(examples)), range(len(examples), len(given)), length)


def hits(features, examples, counter_examples=()):
    ticks, scores = search(features, range(RATE * len(features)), support(examples, counter_examples)[0])
    assert ((scores >= 0) & (scores <= 1)).all()
    assert (scores.diff() <= 0).all()
    return sorted((ticks[scores >= DefaultMethod.threshold] / RATE).tolist())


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


@GAP
@pytest.mark.parametrize("seconds", [3, 40])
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
    scene[0, -RATE] += 3
    assert hits(torch.cat([*others(6), scene, *others(6, 60)]), GESTURE) == near([51, 55], within=1)


@pytest.mark.parametrize(("gesture", "expected"), [(7, [[0, 4]]), (8, [])])
@pytest.mark.parametrize("trimmed", [False, True])
def test_a_short_query_from_the_examples_own_camera_is_judged_by_its_movement(gesture, expected, trimmed):
    examples = [whole(recording(take, [(4, 7)])) for take in (1000, 2000, 3000)] if trimmed else GESTURE
    assert hits(recording(9000, [(4, gesture)]), examples) == near(*expected)


def test_weights_first_read_in_inference_mode_serve_outside_it():
    shipped_weights.cache_clear()
    with torch.inference_mode():
        assert not any(tensor.is_inference() for tensor in shipped_weights("combination").values())
    shipped_combination.cache_clear()
    assert hits(torch.cat([*others(2), shot(5, 1, 400)]), SCENE) == near([12, 17])


def test_a_search_leaves_the_random_state_alone():
    shipped_combination.cache_clear()
    before = torch.get_rng_state()
    hits(torch.cat(others(3)), SCENE)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize("at", [0, 256, 1801])
def test_two_seconds_in_half_an_hour_are_found_once(at):
    hour = torch.cat(others(20)).repeat(16, 1)
    hour[at : at + 2] = shot(2, 1, 400)
    hour[at + 2, -RATE] = 4
    assert hits(hour, SCENE) == near([at, at + 2])


@pytest.mark.parametrize("at", [230, 247, 249, 251])
def test_a_gesture_where_pieces_meet_is_found_once(at):
    assert hits(recording(9000, [(at, None), (4, 7), (496 - at, None)]), GESTURE) == near(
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


@pytest.mark.parametrize(
    ("right", "wrong"),
    [(SCENE, whole(shot(4, 50, 600))), (GESTURE, marked(4000, 8))],
    ids=["scene", "gesture"],
)
def test_a_wrong_example_is_named_and_changes_nothing(right, wrong):
    mixed = [*right[:2], wrong, right[2]]
    query = torch.cat([*others(2), recording(9000, [(5, None), (4, 7), (5, None)]), *others(2, 60)])
    assert support(mixed)[1] == [2]
    assert hits(query, mixed) == hits(query, right) != []


def test_an_example_marked_in_the_query_hides_no_other_instance():
    query = recording(9000, [(12, None), (4, 7), (12, None), (4, 7), (8, None), (4, 8), (8, None)])
    own = query[:28], 12, 16, True
    assert hits(query, [own]) == near([12, 16], [28, 32], within=1)
    assert hits(query, [own, *GESTURE]) == near([12, 16], [28, 32], within=1)


@pytest.mark.parametrize("examples", [GESTURE[:1], GESTURE, SCENE[:1], [whole(shot(1, 1, 100), moves=False)]])
def test_copies_of_an_example_count_once(examples):
    found, odd = support([*examples, examples[0], examples[0]])
    assert (found.examples.weights.tolist(), odd) == ([1] * len(examples), [])


@GAP
def test_repeats_without_a_pause_are_each_found():
    expected = [[4 * at, 4 * at + 4] for at in range(12)]
    assert hits(recording(9000, [(4, 7)] * 12), GESTURE) == near(*expected, within=1)
    assert hits(recording(9000, [(4, 8)] * 12), GESTURE) == []


def test_one_trimmed_example_does_not_match_a_short_query_in_which_nothing_happens():
    example = [whole(recording(1000, [(4, 7)]))]
    idle = recording(9000, [(4, None)])
    idle[:, 3 * STREAMS["scene"].channels :] = 0
    assert hits(idle, example) == []
    assert hits(recording(9000, [(4, 7)]), example) == near([0, 4])


def test_very_many_examples_all_count_in_any_order():
    many = [marked(1000 * take, 7 + (take > 30)) for take in range(1, 41)]
    query = recording(500, [(9, None), (4, 7), (9, None), (4, 8), (9, None), (4, 9), (9, None)])
    weights = support(many)[0].examples.weights
    assert (len(weights), weights.sum()) == (settings.PROTOTYPES, len(many))
    assert hits(query, many) == near([9, 13], [22, 26], within=1)
    assert hits(query, many[::-1]) == near(*hits(query, many), within=1e-2)


def test_the_order_of_examples_has_no_effect():
    query = recording(9000, [(9, None), (4, 7), (9, None)])
    assert hits(query, GESTURE[::-1]) == near(*hits(query, GESTURE), within=1e-3)


@given(st.integers(1, 80), st.lists(st.integers(1, 60), min_size=1, max_size=4), st.booleans(), st.booleans())
def test_any_lengths_give_segments_inside_the_query(ticks, lengths, frozen, moves):
    features = shot(7, 1, 400)
    features = features[:1].expand_as(features) if frozen else features
    examples = [(features, 1 / RATE, (1 + length) / RATE, moves) for length in lengths]
    segments, scores = search(features, range(2, 2 + ticks), support(examples, examples[:1])[0])
    assert scores.isfinite().all()
    assert len(segments)
    assert ((segments >= 2 - 1e-4) & (segments <= 2 + ticks + 1e-4)).all()
    assert (segments.diff() > 0).all()


def test_an_unwhitened_cue_equals_the_plain_cosine_of_ordered_bins(monkeypatch):
    monkeypatch.setattr(settings, "SHRINKAGE", {})
    monkeypatch.setattr(settings, "FAINT", 0)
    found, query = support(GESTURE[:1])[0], recording(9000, [(200, None), (4, 7), (200, None)])
    footage, example = footage_of(query, range(RATE * len(query)), found.stride), found.examples.examples[0]
    cues = measure(footage, found)

    def bins(footage, start):
        values = footage.streams["gesture"]
        return (values - values.mean(0))[start : start + 16].view(4, 4, -1).mean(1).flatten()

    for start in (700, 796, 800):
        row = (cues.segments == torch.tensor([start, start + 16])).all(1).nonzero()[0, 0]
        expected = torch.cosine_similarity(bins(footage, start), bins(example.footage, 40), 0)
        measured = cues.values[row, CUES.index(("gesture", "inside video mean"))]
        assert float(measured) == pytest.approx(float(expected), abs=0.08)


def test_the_shipped_numbers_are_a_few_hundred_and_the_features_are_as_the_tests_make_them():
    assert sum(each.numel() for each in Combination().parameters()) < 600
    assert shot(1, 1, 1).shape == (1, TwoView.channels)
