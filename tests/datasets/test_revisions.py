from hypothesis import given
from hypothesis import strategies as st

from fscal.annotations.marks import Mark
from fscal.datasets.annotated import AnnotatedVideo
from fscal.datasets.revisions import RULES, common_instance


def cut(rows, rules="general", duration_s=100):
    video = AnnotatedVideo(
        "v",
        "training",
        tuple(Mark("v", label, start_s, end_s, source="v") for start_s, end_s, label in rows),
        duration_s=duration_s,
    )
    clips, left_out = common_instance([video], RULES[rules])
    kept = [(c.start_s, c.instances[0].start_s, c.instances[0].end_s, c.end_s) for c in clips]
    return kept, [exclusion.reason for exclusion in left_out]


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(1, 6), st.sampled_from("ab")), min_size=1, max_size=7)
)
def test_a_clip_holds_one_action_and_all_background_around_it(rows):
    rows = [(start, start + length, label) for start, length, label in rows]
    shown = [{label for start, end, label in rows if start <= t < end} for t in range(40)]
    clips, reasons = cut(rows, duration_s=40)
    assert len(clips) + len(reasons) == len(rows)
    for first, start, end, last in (map(int, clip) for clip in clips):
        assert len(set().union(*shown[start:end])) == 1 and all(shown[start:end])
        assert not any(shown[first:start] + shown[end:last]) and last - first > end - start
        assert (first == 0 or shown[first - 1]) and (last == 40 or shown[last])


MIXED = [(0, 10, "a"), (5, 12, "b"), (20, 30, "a"), (25, 40, "a")]


def test_overlapping_classes_cost_activitynet_the_video_and_others_the_instances():
    assert cut(MIXED)[0] == [(12, 20, 40, 100)]
    assert cut(MIXED, "activitynet")[0] == []


def test_a_cliff_dive_is_not_also_a_dive():
    rows = [(2, 4, "Diving"), (2, 4, "CliffDiving"), (6, 8, "Diving")]
    assert cut(rows, "thumos14", 10) == ([(0, 2, 4, 6), (4, 6, 8, 10)], ["Diving that is also CliffDiving"])


def test_limits_in_frames_and_shares():
    assert cut([(1, 2, "a")], duration_s=256)[0] and cut([(1, 2, "a")], "thumos14", 30.7)[0]
    assert cut([(1, 2, "a")], "thumos14", 30.8)[1] == ["clip over 768 frames"]
    assert cut([(1, 2, "a")], duration_s=None)[1] == ["the video's length is unknown"]
    assert cut([(0, 6, "a")], "activitynet", 12)[1] == ["action under 20 frames"]
    assert [bool(cut([(0, end, "a")], "activitynet")[0]) for end in (9, 10, 90, 91)] == [
        False,
        True,
        True,
        False,
    ]
