from fractions import Fraction

import pytest

from fscal.timeline.timecode import timecode_frames

NTSC = Fraction(30000, 1001)


@pytest.mark.parametrize(
    ("timecode", "rate", "frames"),
    [
        ("00:00:08:06", 15, 126),
        ("01:00:00:00", Fraction(24000, 1001), 86400),
        ("01:00:00:00", NTSC, 108000),
        ("01:00:00;00", NTSC, 107892),
        ("00;01;00;02", NTSC, 1800),
        ("00:10:00.00", 2 * NTSC, 35964),
        ("00:01:00;00", 25, 1500),
        ("00:00:01:119", 120, 239),
        *[(text, 25, None) for text in ["", "0:08", "00:00:08:25", "00:61:00:00", "soon"]],
    ],
)
def test_frames_of_a_timecode(timecode, rate, frames):
    assert timecode_frames(timecode, Fraction(rate)) == frames


def test_drop_frame_counting_agrees_with_opentimelineio():
    opentime = pytest.importorskip("opentimelineio").opentime
    for frames in range(0, 2_000_000, 899):
        timecode = opentime.to_timecode(opentime.RationalTime(frames, float(NTSC)), float(NTSC), True)
        assert timecode_frames(timecode, NTSC) == frames
