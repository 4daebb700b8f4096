"""Which stretches of a file hold true frames. The reference is the number that each picture spells."""

from pathlib import Path

import numpy as np
import pytest

from fscal.timeline.spans import total_s, without
from fscal.video import probe, pyav, read_frames
from fscal.video.reader import lost_in
from tests.videos import SOUND_RATE, encode, numbers_in, picture

COUNT = 500
KINDS = {
    "v.mp4": {"movflags": "+faststart"},
    "v.mkv": {"cluster_time_limit": "500"},
    "v.ts": {},
    "v.flv": {},
    "v.avi": {"codec": "mjpeg", "pixel_format": "yuvj420p"},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"b": "1M"}},
}
FAULTS = {
    "cut to a third": lambda data: data[: len(data) // 3],
    "blank after a third": lambda data: data[: len(data) // 3].ljust(len(data), b"\0"),
    "blank middle": lambda data: (
        data[: len(data) // 3].ljust(len(data) * 2 // 3, b"\0") + data[len(data) * 2 // 3 :]
    ),
}


@pytest.fixture(scope="module", params=KINDS)
def whole(request, tmp_path_factory):
    grain = np.random.default_rng(0).integers(0, 24, (COUNT, 48, 128, 1), np.uint8)  # outweighs the header
    pictures = np.stack([picture(number) for number in range(COUNT)])
    pictures[:, 48:] += grain
    return Path(encode(tmp_path_factory.mktemp("v") / request.param, list(pictures), **KINDS[request.param]))


def true_stretches(info):
    holes = [*(gap.span for gap in info.gaps), *lost_in(info, 0, info.duration_s, 1 / 25)]
    return without((0, info.duration_s), holes)


def assert_true_frames(info, stretches):
    numbers = [n for n in range(COUNT) if any(a <= (n + 0.5) / 25 < b for a, b in stretches)]
    seen = numbers_in(np.concatenate(list(read_frames(info, (np.array(numbers) + 0.5) / 25, (96, 128)))))
    # Where a file is cut, the last few frames may lack the ones that were stored after them.
    assert sum(a != b for a, b in zip(seen, numbers, strict=True)) <= 4


def test_a_sound_file_has_no_gaps(whole):
    info = probe(str(whole))
    assert (info.gaps, true_stretches(info)) == ((), [(0, 20)])


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("fault", FAULTS)
def test_what_counts_as_searched_is_true_and_the_rest_is_known(whole, tmp_path, monkeypatch, fault, threads):
    monkeypatch.setattr(pyav, "_thread_count", lambda _: threads)
    path = tmp_path / whole.name
    content = FAULTS[fault](whole.read_bytes())
    path.write_bytes(content[:-1] if fault == "cut to a third" else content)
    info = probe(str(path))
    stretches = true_stretches(info)
    assert info.gaps or stretches != [(0, info.duration_s)]
    assert total_s(stretches) == pytest.approx(13 if fault == "blank middle" else 6.5, abs=2.5)
    assert_true_frames(info, stretches)


def test_an_avi_cut_between_two_frames_says_how_long_it_was(tmp_path, caplog):
    content = Path(encode(tmp_path / "a.avi", 300, codec="mjpeg", pixel_format="yuvj420p")).read_bytes()
    (tmp_path / "v.avi").write_bytes(content[: content.rindex(b"00dc", 0, len(content) // 3)])
    info = probe(str(tmp_path / "v.avi"))
    assert f"v.avi: the picture ends after {info.duration_s:.1f} s of 12.0 s" in caplog.text
    assert 3.5 < info.duration_s < 4.5


@pytest.mark.parametrize("whole", ["v.mp4", "v.mkv"], indirect=True)
@pytest.mark.parametrize("kept", [4, 40])
def test_a_blank_opening_does_not_move_the_times(whole, tmp_path, kept):
    data = bytearray(whole.read_bytes())
    start = data.index(b"mdat" if whole.suffix == ".mp4" else b"\x1f\x43\xb6\x75") + kept
    data[start : len(data) // 3] = bytes(len(data) // 3 - start)
    (tmp_path / whole.name).write_bytes(data)
    info = probe(str(tmp_path / whole.name))
    ((start_s, end_s),) = true_stretches(info)
    assert (start_s, end_s) == (pytest.approx(7, abs=1), 20)
    assert_true_frames(info, [(start_s, end_s)])


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
@pytest.mark.parametrize("jump_s", [60, 86_400, 400_000])
def test_a_jump_of_the_clock_is_a_gap(tmp_path, suffix, jump_s):
    if suffix == "mp4" and jump_s > 86_400:
        jump_s = 3600  # an MP4 cannot say more
    ticks = [*range(60), *range(60 + 25 * jump_s, 120 + 25 * jump_s)]
    info = probe(encode(tmp_path / f"v.{suffix}", 120, ticks=ticks, options={"bf": "0"}))
    assert np.ravel(info.stretches) == pytest.approx([0, 2.4, jump_s + 2.4, jump_s + 4.8])


def test_a_frame_that_the_file_holds_for_a_while_is_no_gap(tmp_path):
    assert not probe(encode(tmp_path / "v.mp4", 50, ticks=[*range(25), *range(150, 175)])).gaps


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "flv", "mov"])
def test_sound_that_outlasts_the_picture_is_no_gap(tmp_path, suffix):
    assert not probe(encode(tmp_path / f"v.{suffix}", 25, sound=np.zeros(5 * SOUND_RATE))).gaps


@pytest.mark.parametrize(
    ("name", "options", "end_s"),
    [
        ("v.wmv", {"codec": "wmv2", "options": {"b": "1M"}}, 20),
        ("v.gif", {"codec": "gif", "pixel_format": "rgb8"}, None),
    ],
)
def test_a_cut_shows_where_ffmpeg_measures_only_what_is_there(tmp_path, name, options, end_s):
    path = Path(encode(tmp_path / name, COUNT, **options))
    assert probe(str(path)).gaps == ()
    data = path.read_bytes()
    for share in 0.3, 0.31, 0.7:
        (cut := tmp_path / f"{share}{name}").write_bytes(data[: int(share * len(data))])
        gap = probe(str(cut)).gaps[-1]
        assert (gap.reason, gap.end_s) == ("cut short", pytest.approx(end_s, abs=0.1))
