import pytest
from hypothesis import given
from hypothesis import strategies as st

from fscal.annotations.times import clock, decimal_marks, parse_time
from fscal.errors import InputError


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        *[
            (text, 12.5)
            for text in ["12.5", "12,5", " 12.5 s", "12.5sec", "1.25E+01", "0:12.5", "00:00:12,500"]
        ],
        *[
            (text, 1062.125)
            for text in ["1,062.125", "1.062,125", "1\u00a0062,125", "1'062.125", "17:42.125"]
        ],
        *[(text, 3723) for text in ["1:02:03", "62:03", "1h2m3s", "1 h 2 min 3 s", "3723.000"]],
        ("\uff11\uff12", 12),
        ("3.300", 3.3),
        ("0,125", 0.125),
    ],
)
def test_spellings(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize(
    "text",
    ["", "-1", "nan", "inf", "1e999", "1:75", "1:60:00", "0:00:01:12", "12:01:02 AM", "1.2.3", "12 5", "5ms"],
)
def test_what_is_not_a_time(text):
    with pytest.raises(InputError, match="not a time"):
        parse_time(text)


def test_thousands_or_decimals_is_settled_by_the_other_times_or_refused():
    assert parse_time("1,062", decimal_marks(["1,062", "7,5"])) == 1.062
    for text, others in ("1,062", []), ("1,062", ["7.5"]), ("1.062", ["7,5"]):
        with pytest.raises(InputError, match=r"could be 1\.062 or 1062"):
            parse_time(text, decimal_marks([text, *others]))


@given(st.floats(0, 200_000))
def test_printed_times_can_be_typed_back(seconds):
    assert parse_time(clock(seconds)) == pytest.approx(seconds, abs=0.05001)
