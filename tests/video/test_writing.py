from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from fscal.errors import InputError
from fscal.video import cut, write_video
from fscal.video.records import Clip
from tests.videos import RED, SOUND_RATE, decoded, encode, numbers_in, picture


def beep(length_s, start_s, end_s):
    times_s = np.arange(length_s * SOUND_RATE) / SOUND_RATE
    return 0.5 * np.sin(2 * np.pi * 1000 * times_s) * ((start_s <= times_s) & (times_s < end_s))


def loud_span_s(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    loud = np.flatnonzero(np.abs(samples) > 0.15) / frames[0].sample_rate + frames[0].time
    return loud[0], loud[-1]


def test_written_video_reads_back(tmp_path):
    write_video(tmp_path / "v.mp4", map(picture, range(30)), 30000 / 1001)
    with av.open(tmp_path / "v.mp4") as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.codec_context.pix_fmt, stream.average_rate) == (
            "h264",
            "yuv420p",
            Fraction(30000, 1001),
        )
    frames = decoded(tmp_path / "v.mp4")
    assert numbers_in(frames) == list(range(30))
    assert np.abs(frames[0, 70, 20] - np.array(RED)).max() <= 4


def test_failed_write_keeps_the_old_file(tmp_path):
    def frames():
        yield from map(picture, range(80))
        raise KeyboardInterrupt

    (tmp_path / "v.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_video(tmp_path / "v.mp4", frames(), 25)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("v.mp4", "old")]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("rate", [Fraction(25), Fraction(24000, 1001)], ids=float)
def test_cuts_are_frame_accurate(tmp_path, rate, suffix):
    source = encode(tmp_path / f"a.{suffix}", 100, rate)
    spans = [(62, 71), (7, 8), (30.7, 35.2), (95, 300)]
    cut([Clip(source, start / rate, end / rate) for start, end in spans], tmp_path / "v.mp4")
    assert numbers_in(decoded(tmp_path / "v.mp4")) == [*range(62, 71), 7, *range(30, 36), *range(95, 100)]
    with av.open(tmp_path / "v.mp4") as container:
        assert container.streams.video[0].average_rate == rate
        assert not container.streams.audio


def test_mixed_sources_are_upright_and_letterboxed(tmp_path):
    odd = encode(tmp_path / "a.mp4", [picture(n, (97, 129)) for n in range(5)], pixel_format="yuv444p")
    sideways = [np.rot90(picture(n, (98, 64)), -1) for n in range(20)]
    turned = encode(tmp_path / "b.mp4", sideways, 50, prepare=lambda stream: stream.set_display_rotation(90))
    Image.fromarray(picture(77)).save(tmp_path / "c.png")
    cut([Clip(odd), Clip(turned), Clip(tmp_path / "c.png")], tmp_path / "v.mp4")
    frames = decoded(tmp_path / "v.mp4")
    assert frames.shape == (5 + 10 + 25, 98, 130, 3)
    assert numbers_in(frames[:5]) + numbers_in(frames[15:]) == [*range(5), *[77] * 25]
    assert [number // 2 for number in numbers_in(frames[5:15, :, 33:97])] == list(range(10))
    assert frames[5:15, :, :28].mean() < 2


@pytest.mark.parametrize(("suffix", "start_s"), [("mp4", 0), ("mkv", 0), ("ts", 600)])
def test_sound_stays_in_step(tmp_path, suffix, start_s):
    ticks = range(25 * start_s, 25 * start_s + 125)
    source = encode(
        tmp_path / f"a.{suffix}", 125, ticks=ticks, sound=beep(5, 3.4, 3.6), sound_start_s=start_s
    )
    silent = encode(tmp_path / "b.mp4", 25)
    cut([Clip(silent), Clip(source, 0, 1), Clip(source, 3, 4)], tmp_path / "v.mp4")
    assert loud_span_s(tmp_path / "v.mp4") == pytest.approx((2.4, 2.6), abs=0.025)


def test_the_default_sound_track_is_the_one_cut(tmp_path):
    commentary, main = (encode(tmp_path / f"{n}.mkv", 50, sound=beep(2, n, n + 0.2)) for n in (0.2, 1.4))
    with av.open(commentary) as one, av.open(main) as two, av.open(str(tmp_path / "a.mkv"), "w") as both:
        sources = [one.streams.video[0], one.streams.audio[0], two.streams.audio[0]]
        copies = {source: both.add_stream_from_template(source) for source in sources}
        copies[sources[2]].disposition = av.stream.Disposition.default.value
        for packet in [*one.demux(), *two.demux(audio=0)]:
            if packet.size:
                packet.stream = copies[packet.stream]
                both.mux(packet)
    cut([Clip(tmp_path / "a.mkv")], tmp_path / "v.mp4")
    assert loud_span_s(tmp_path / "v.mp4") == pytest.approx((1.4, 1.6), abs=0.025)


def test_sound_follows_a_restarted_clock(tmp_path):
    parts = [
        encode(tmp_path / f"{n}.ts", 75, ticks=range(25, 100), sound=n * beep(3, 2, 2.2), sound_start_s=1)
        for n in (0, 1)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    cut([Clip(tmp_path / "a.ts", 4.6, 5.6)], tmp_path / "v.mp4")
    assert loud_span_s(tmp_path / "v.mp4") == pytest.approx((0.4, 0.6), abs=0.06)


def test_clip_past_the_end_writes_nothing(tmp_path):
    source = encode(tmp_path / "a.mp4", 25)
    with pytest.raises(InputError, match="the video ends at 1 s"):
        cut([Clip(source), Clip(source, 2, 3)], tmp_path / "out" / "v.mp4")
    assert not any((tmp_path / "out").iterdir())
