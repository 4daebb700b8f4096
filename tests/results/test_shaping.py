from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fscal.errors import InputError
from fscal.results.records import Detection
from fscal.results.shaping import Shaping, shape

DURATION_S = 40
detections = st.builds(
    lambda start, length, score: Detection(start, min(start + length, DURATION_S), score / 5),
    *(st.integers(0, DURATION_S - 1), st.integers(1, 6), st.integers(0, 5)),
)
seconds = st.integers(0, 4)


def threshold_first(found, shaping, threshold):
    groups = []
    for start, end, score in sorted((d.start_s, d.end_s, d.score) for d in found if d.score >= threshold):
        if groups and shaping.merge_gap_s is not None and start - groups[-1][1] <= shaping.merge_gap_s:
            first, last, best = groups.pop()
            start, end, score = first, max(last, end), max(best, score)
        groups.append((start, end, score))
    return sorted(
        (max(0, start - shaping.pad_before_s), min(DURATION_S, end + shaping.pad_after_s), score)
        for start, end, score in groups
        if end - start >= shaping.min_length_s
    )


@settings(max_examples=300)
@given(st.lists(detections, max_size=14), st.builds(Shaping, st.none() | seconds, seconds, seconds, seconds))
def test_every_threshold_gives_what_cutting_first_would(found, shaping):
    hits = shape(found, shaping, DURATION_S)
    for threshold in [tenth / 10 for tenth in range(11)]:
        kept = sorted(astuple(shaping.padded(hit, DURATION_S)) for hit, at in hits if threshold in at)
        assert kept == threshold_first(found, shaping, threshold)


def test_limits_are_met_despite_floating_point():
    ((hit, _),) = shape([Detection(0.1, 0.7, 1), Detection(0.8, 1.2, 1)], Shaping(0.1, 1.1), 5)
    assert (hit.start_s, hit.end_s) == (0.1, 1.2)


def test_rounding_never_passes_the_end_of_the_video():
    ((hit, _),) = shape([Detection(1, 3.3366667, 1)], Shaping(), 3.3366667)
    assert hit.end_s == Shaping(pad_after_s=2).padded(hit, 3.3366667).end_s == 3.336


@pytest.mark.parametrize("seconds", [-1, float("nan"), float("inf")])
def test_bad_seconds(seconds):
    with pytest.raises(InputError, match="--merge-gap"):
        Shaping(merge_gap_s=seconds)
