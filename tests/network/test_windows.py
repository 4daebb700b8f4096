import torch
from hypothesis import given
from hypothesis import strategies as st

from fscal.network.base import Candidates
from fscal.network.windows import merge, sliding_windows


def test_the_last_window_is_flush_with_the_end():
    assert sliding_windows(150, 96, 0.25) == [range(s, s + 96) for s in (0, 24, 48, 54)]
    assert sliding_windows(96, 96, 0.25) == [range(96)]
    assert sliding_windows(5, 96, 0.25) == [range(5)]


@given(st.integers(1, 300), st.integers(1, 50), st.floats(0.01, 1))
def test_windows_cover_every_step(steps, size, stride):
    assert {step for window in sliding_windows(steps, size, stride) for step in window} == set(range(steps))


@given(st.integers(20, 300), st.floats(0, 1), st.integers(1, 12))
def test_trimming_keeps_an_action_whole_and_drops_its_pieces(steps, place, length):
    start, windows = round(place * (steps - length)), sliding_windows(steps, 32, 0.5)
    action = torch.tensor([[start, start + length]], dtype=torch.float64)
    seen = [Candidates(action.clamp(w.start, w.stop) - w.start, torch.ones(1)) for w in windows]
    seen = [found[found.segments.diff()[:, 0] > 0] for found in seen]
    kept = merge(windows, seen, trim=True).segments
    assert len(kept) and (kept == action).all()
    assert len(merge(windows, seen, trim=False).scores) == sum(len(found.scores) for found in seen)
