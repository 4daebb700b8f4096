import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from fscal.network import segments

spans = st.tuples(st.floats(-100, 100), st.floats(0.2, 100)).map(
    lambda s: torch.tensor([s[0], s[0] + s[1]], dtype=torch.float64)
)


@given(spans, spans)
def test_decoding_undoes_encoding(target, reference):
    torch.testing.assert_close(segments.decode(segments.encode(target, reference), reference), target)


def test_offsets_are_a_shift_in_lengths_and_a_log_scale():
    offsets = segments.encode(torch.tensor([4.0, 12.0]), torch.tensor([0.0, 4.0]))
    torch.testing.assert_close(offsets, torch.tensor([1.5, math.log(2)]))


def test_a_huge_scale_is_clamped():
    decoded = segments.decode(torch.tensor([0.0, 1e6]), torch.tensor([-1.0, 1.0]))
    torch.testing.assert_close(decoded, torch.tensor([-1000.0, 1000.0]))
