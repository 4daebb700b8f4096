from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fscal.datasets.records import Episode
from fscal.errors import InputError
from fscal.evaluation import Pool, evaluate
from fscal.evaluation.episodes import with_shots, with_wrong_supports
from fscal.evaluation.metrics import OVERLAPS, Ranking
from fscal.results.records import Detection, Result
from fscal.video.records import Clip, VideoInfo

spans = st.tuples(st.integers(0, 12), st.integers(1, 8)).map(lambda s: (s[0], s[0] + s[1]))
scored = st.tuples(spans, st.integers(0, 4)).map(lambda d: Detection(*d[0], d[1] / 4))
cases = st.lists(st.tuples(st.lists(spans, max_size=3), st.lists(scored, max_size=6)), min_size=1, max_size=4)


def episode(targets, label="a", query="q", supports=("s",)):
    return Episode(tuple(Clip(name, 0, 1) for name in supports), Clip(query), tuple(targets), label)


def exact_iou(a, b):
    shared = max(0, min(a[1], b[1]) - max(a[0], b[0]))
    return Fraction(shared, a[1] - a[0] + b[1] - b[0] - shared)


def reference_ap(case, overlap):
    total, outcomes = sum(len(targets) for targets, _ in case), []
    for targets, found in case:
        free = list(targets)
        for d in sorted(found, key=lambda d: (-d.score, d.start_s, d.end_s)):
            best = max(free, key=lambda t: exact_iou(t, (d.start_s, d.end_s)), default=None)
            hit = best is not None and exact_iou(best, (d.start_s, d.end_s)) >= Fraction(str(overlap))
            outcomes.append((d.score, hit))
            if hit:
                free.remove(best)
    kept = [[hit for score, hit in outcomes if score >= level] for level, _ in outcomes]
    points = [(sum(hits), sum(hits) / len(hits)) for hits in kept]
    return sum(max((p for n, p in points if n > k), default=0) / total for k in range(total))


@given(cases, st.sampled_from(OVERLAPS))
def test_ap_equals_a_reference_in_exact_arithmetic(case, overlap):
    pool = Pool([episode(targets) for targets, _ in case], [found for _, found in case])
    assert pool.ap(overlap) == pytest.approx(reference_ap(case, overlap))


@given(cases, st.sampled_from([0.1, 0.3, 0.7, 1]))
def test_a_pool_scores_at_its_own_overlap_and_keeps_the_usual_ones(case, overlap):
    scores = Pool([episode(t) for t, _ in case], [found for _, found in case], overlap).summarize(0.5)
    assert scores.ap == pytest.approx(reference_ap(case, overlap))
    assert scores.ap_by_overlap == pytest.approx({each: reference_ap(case, each) for each in OVERLAPS})


def test_every_figure_follows_the_overlap():
    for overlap, expected in {0.3: 1, 0.5: 0}.items():
        s = Pool([episode([(0, 10)])], [[Detection(0, 4, 1)]], overlap).summarize(0.5)
        assert {s.ap, *s.ap_interval, s.class_mean_ap, s.top1, s.precision, s.recall, s.f1} == {expected}


def test_counts_take_wrong_hits_too_and_leave_out_absent_actions():
    episodes = [episode([(0, 1), (1, 2), (2, 3), (3, 4)]), episode([(0, 1)]), episode([])]
    found = [[Detection(0, 1, 0.5), Detection(1, 2, 0.4)], [Detection(5, 6, 1)] * 3, [Detection(0, 1, 1)]]
    assert Pool(episodes, found).summarize(0.5).count_error == pytest.approx((3 / 4 + 2) / 2)
    assert Pool(episodes[2:], found[2:]).summarize(0.5).count_error is None


@given(cases, st.sampled_from([1 / 3, 1 / 25, 0.1]), st.sampled_from([0, 5000]))
def test_ap_depends_on_neither_unit_nor_offset_nor_tie_order(case, unit, offset):
    def moved(start, end):
        return (start + offset) * unit, (end + offset) * unit

    episodes = [episode([moved(*target) for target in targets]) for targets, _ in case]
    found = [[Detection(*moved(d.start_s, d.end_s), d.score) for d in found[::-1]] for _, found in case]
    assert Pool(episodes[::-1], found[::-1]).ap() == pytest.approx(reference_ap(case, 0.5))


@given(st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.integers(0, 3)), min_size=1, max_size=12))
def test_a_weight_is_a_repetition(rows):
    scores, hits, weights = map(np.array, zip(*rows, strict=True))
    repeated = Ranking(scores.repeat(weights) / 3).average_precision(hits.repeat(weights), 40)
    assert Ranking(scores / 3).average_precision(hits, 40, weights * 1.0) == pytest.approx(repeated)


def test_summary_of_a_worked_example():
    episodes = [episode([(0, 10), (20, 30)]), episode([(0, 10)], "b", "r"), episode([]), episode([], "c")]
    found = [
        [Detection(0, 10, 0.9), Detection(20, 26, 0.3)],
        [Detection(40, 50, 0.8), Detection(0, 10, 0.7)],
        [Detection(0, 10, 0.6)],
        [Detection(0, 10, 0.1)],
    ]
    pool = Pool(episodes, found)
    scores = pool.summarize(0.5)
    assert scores.ap == pytest.approx((1 + 2 / 3 + 3 / 5) / 3)
    assert scores.ap_by_overlap[0.65] == pytest.approx((1 + 2 / 3) / 3)
    assert scores.ap_by_class == pytest.approx({"a": (1 + 2 / 3) / 2, "b": 0.5})
    assert scores.ap_interval == pytest.approx((0.5, (1 + 2 / 3) / 2))  # either video drawn twice
    assert (scores.top1, scores.precision, scores.absent_silent) == (0.5, 0.5, 0.5)
    assert (scores.recall, scores.f1) == pytest.approx((2 / 3, 4 / 7))
    assert pool.best_threshold() == 0.3


def test_no_detections_score_zero():
    scores = Pool([episode([(0, 1)])], [[]]).summarize(0.5)
    assert (scores.ap, scores.top1, scores.f1, scores.absent_silent) == (0, 0, 0, None)


class Oracle:
    """Finds 0-6 s for supports whose names start with a, and 6-10 s for the others."""

    def __init__(self):
        self.asked = []

    def describe(self, path):
        return VideoInfo(path, 10, Fraction(1), 8, 8, "h264")

    def find(self, supports, query, min_score):
        assert all((clip.end_s or 0) <= 10 for clip in (*supports, query))
        self.asked.append(([clip.path for clip in supports], query.path))
        span = (0, 6) if supports[0].path.startswith("a") else (6, 10)
        return Result(self.describe(query.path), (Detection(*span, 1),), 0.5)


def test_report_holds_both_controls_and_passes_on_exactly_the_first_supports():
    a = episode([(0, 6)], "a", supports=("a1", "a2", "a3"))
    b = episode([(6, 10)], "b", supports=("b1", "b2", "b3"))
    oracle = Oracle()
    report = evaluate(oracle, [a, b], shots=2)
    assert (report.method.ap, report.whole_clip.ap, report.wrong_supports.ap) == (1, 0.25, 0)
    assert oracle.asked[:2] == [(["a1", "a2"], "q"), (["b1", "b2"], "q")]
    assert evaluate(oracle, [a], shots=1).wrong_supports is None


def test_the_overlap_reaches_the_method_and_both_controls():
    episodes = [episode([(4, 8)], "a", supports=("a1",)), episode([(4, 8)], "b", supports=("b1",))]
    for overlap, expected in {0.25: 1, 0.5: 0}.items():
        report = evaluate(Oracle(), episodes, shots=1, overlap=overlap)
        assert {report.method.ap, report.whole_clip.ap, report.wrong_supports.ap} == {expected}


@pytest.mark.parametrize("overlap", [0, 1.1, float("nan")])
def test_an_impossible_overlap_is_refused_before_any_search(overlap):
    oracle = Oracle()
    with pytest.raises(InputError, match="overlap must be"):
        evaluate(oracle, [episode([(0, 1)])], shots=1, overlap=overlap)
    assert not oracle.asked


def test_clips_that_end_just_after_their_video_are_cut_for_the_method_only():
    late = Episode((Clip("a1", 8, 10.8),), Clip("q", 0, 10.8), ((0, 5.2),), "a")
    report = evaluate(Oracle(), [late], shots=1)
    assert (report.method.ap, report.whole_clip.ap) == (1, 0)


def test_more_shots_than_supports_do_not_wrap_around():
    with pytest.raises(InputError, match="allow 1 to 2"):
        with_shots([episode([], supports=("s", "t"))], 3)


def test_wrong_supports_never_come_from_the_query():
    lenders = [episode([], "b", "r", supports=("q",))] * 50 + [episode([], "c", "r", supports=("t",))]
    assert with_wrong_supports([episode([(0, 1)]), *lenders])[0].supports == (Clip("t", 0, 1),)


def test_episodes_that_leak_in_any_stored_support_are_reported_apart():
    leaking = episode([(6, 10)], "a", supports=("a1", "q"))
    clean = [episode([(0, 6)], "a", supports=("a1", "a2")), episode([(6, 10)], "b", supports=("b1", "b2"))]
    report = evaluate(Oracle(), [leaking, *clean], shots=1)
    assert (report.episodes, report.own_video_episodes, report.method.top1) == (3, 1, 2 / 3)
    assert report.clean == evaluate(Oracle(), clean, shots=1)


def test_seeking_lenders_in_one_class_grows_with_the_episodes_alone():
    class Counted(str):
        comparisons = 0
        __hash__ = str.__hash__

        def __ne__(self, other):
            Counted.comparisons += 1
            return super().__ne__(other)

    assert with_wrong_supports([episode([(0, 1)], Counted("a"))] * 1000) == []
    assert 0 < Counted.comparisons <= 25 * 1000
