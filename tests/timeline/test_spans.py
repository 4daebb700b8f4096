from hypothesis import given
from hypothesis import strategies as st

from fscal.timeline.spans import lies_mostly_in, united, without

SPANS = st.builds(lambda start, length: (start, start + length), st.integers(0, 30), st.integers(1, 10))


def points(spans):
    return {point for start, end in spans for point in range(start, end)}


@given(SPANS, st.lists(SPANS, max_size=6))
def test_spans_behave_as_sets_of_points(span, holes):
    left = points([span]) - points(holes)
    assert points(united(holes)) == points(holes)
    assert points(without(span, holes)) == left
    assert without(span, holes) == united(without(span, holes))
    assert lies_mostly_in(span, holes) == (2 * len(left) < len(points([span])))
