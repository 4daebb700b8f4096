"""Files that trip video readers: the times and pictures must be those that a player shows."""

import re
import tracemalloc
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from fscal.errors import InputError
from fscal.video import probe, read_frames
from fscal.video.records import Crop
from tests.videos import (
    BLUE,
    RED,
    SOUND_RATE,
    decoded,
    encode,
    numbers_in,
    picture,
    remux,
    shown,
    sound_only,
)


def middles(count, rate=25):
    return (np.arange(count) + 0.5) / float(rate)


def distance(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return encode(tmp_path_factory.mktemp("plain") / "plain.mp4", 250)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_variable_rate_is_sampled_by_time(tmp_path, suffix):
    ticks = [*range(50), *range(50, 100, 5)]
    path = encode(tmp_path / f"v.{suffix}", [picture(tick) for tick in ticks], ticks=ticks)
    assert numbers_in(shown(path, middles(96))) == [n if n < 50 else n - n % 5 for n in range(96)]
    assert probe(path).frame_rate == 25


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotated_video_is_upright_and_cropped_as_shown(tmp_path, degrees, mirrored):
    upright = picture(0x1234)
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -degrees // 90)
    path = encode(
        tmp_path / "v.mp4", [stored] * 2, prepare=lambda s: s.set_display_rotation(degrees, mirrored)
    )
    assert (probe(path).height, probe(path).width) == upright.shape[:2]
    assert distance(shown(path, [0])[0], upright) < 4
    assert distance(shown(path, [0], (60, 70), Crop(8, 20, 70, 60))[0], upright[20:80, 8:78]) < 4


@pytest.mark.parametrize("suffix", ["ts", "mkv", "mp4", "flv"])
def test_late_start_is_time_zero(tmp_path, plain, suffix):
    path = remux(plain, tmp_path / f"v.{suffix}", shift_s=600)
    assert probe(path).duration_s == 10
    assert numbers_in(shown(path, [0, 9.01])) == [0, 225]


def test_sound_that_starts_first_sets_time_zero(tmp_path):
    path = encode(tmp_path / "v.mkv", 25, ticks=range(50, 75), sound=np.zeros(3 * SOUND_RATE))
    assert probe(path).duration_s == pytest.approx(3, abs=0.03)
    assert numbers_in(shown(path, [0, 1.9, 2.43])) == [0, 0, 10]


def test_recording_that_begins_between_keyframes(tmp_path, plain):
    whole = Path(remux(plain, tmp_path / "whole.ts")).read_bytes()
    path = tmp_path / "v.ts"
    path.write_bytes(whole[len(whole) // 188 // 4 * 188 :])
    expected = numbers_in(decoded(path))
    assert probe(str(path)).duration_s == pytest.approx(len(expected) / 25)
    assert numbers_in(shown(path, middles(len(expected)))) == expected


def test_edit_list_hides_frames(tmp_path, plain):
    path = remux(plain, tmp_path / "v.mp4", shift_s=-33 / 25)
    assert probe(path).duration_s == pytest.approx(217 / 25)
    assert numbers_in(shown(path, middles(217))) == list(range(33, 250))


def test_header_without_count_or_duration(tmp_path, plain):
    path = remux(plain, tmp_path / "v.mkv", live="1")
    with av.open(path) as container:
        assert not container.streams.video[0].frames and not container.duration
    assert probe(path).duration_s == 10
    assert numbers_in(shown(path, [9.99])) == [249]


@pytest.mark.parametrize(("codec", "suffix"), [("libx264", "mkv"), ("mpeg2video", "ts")])
def test_interlaced_video_keeps_its_rate_and_loses_its_combing(tmp_path, codec, suffix):
    woven = [picture(number) for number in range(20)]
    for number, pixels in enumerate(woven):
        pixels[1::2] = picture(0xFFFF - number)[1::2]
    path = encode(tmp_path / f"v.{suffix}", woven, codec=codec, options={"flags": "+ildct+ilme", "b": "2M"})
    assert (probe(path).frame_rate, probe(path).duration_s, probe(path).height) == (25, 0.8, 96)
    assert distance(shown(path, middles(20)), [picture(number) for number in range(20)]) < 6


def test_pixel_aspect_is_applied_before_cropping(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = encode(tmp_path / "v.mp4", [picture(0, (96, 64))] * 2, prepare=widen)
    assert (probe(path).width, probe(path).height) == (128, 96)
    assert distance(shown(path, [0], crop=Crop(70, 56, 58, 40)), BLUE) < 3
    assert distance(shown(path, [0], crop=Crop(40, 56, 20, 40)), RED) < 3


# The codes of 0, 26, 203 and 1000 nits: black, a grey card, white paper, a highlight (ITU-R BT.2408).
@pytest.mark.parametrize(("transfer", "codes"), [(16, (0, 0.38, 0.58, 0.75)), (18, (0, 0.38, 0.75, 1))])
def test_hdr_is_tone_mapped(tmp_path, transfer, codes):
    def tag(stream):
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    pictures = [np.full((32, 32, 3), code * 65535, np.uint16) for code in codes]
    path = encode(tmp_path / "v.mp4", pictures, pixel_format="yuv420p10le", prepare=tag)
    black, grey, white, highlight = shown(path, middles(4), crop=Crop(2, 2, 20, 20)).mean((1, 2, 3))
    assert black < 3
    assert grey == pytest.approx(255 * (26 / 203) ** (1 / 2.2), abs=4)
    assert 215 < white < highlight - 15


@pytest.mark.parametrize(
    "pixel_format", ["yuv420p10le", "yuv422p", "yuv410p", "yuva420p", "gbrp16le", "bgra", "yuv444p16le"]
)
def test_other_pixel_formats(tmp_path, pixel_format):
    path = encode(tmp_path / "v.mkv", [picture(0x0F33)], codec="ffv1", pixel_format=pixel_format)
    assert distance(shown(path, [0])[0], picture(0x0F33)) < 4


@pytest.mark.parametrize("crop", [None, Crop(0, 0, 16, 16)])
@pytest.mark.parametrize(("matrix", "code"), [("itu601", 6), ("itu709", 1)])
@pytest.mark.parametrize("levels", [1, 2])
def test_colour_tags_are_honoured(tmp_path, matrix, code, levels, crop):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = code, levels

    green = np.full((32, 32, 3), (40, 210, 70), np.uint8)
    convert = {"dst_colorspace": matrix, "dst_color_range": levels}
    path = encode(tmp_path / "v.mp4", [green], prepare=tag, convert=convert)
    assert distance(shown(path, [0], crop=crop), (40, 210, 70)) < 2


def test_sixteen_bit_grey_gives_three_equal_scaled_channels(tmp_path):
    grey = np.full((32, 32, 3), 100 * 257, np.uint16)
    path = encode(
        tmp_path / "v.mkv",
        [grey],
        codec="ffv1",
        pixel_format="gray16le",
        convert={"dst_color_range": 2},
        prepare=lambda stream: setattr(stream.codec_context, "color_range", 2),
    )
    (pixels,) = shown(path, [0])
    assert (pixels == pixels[..., :1]).all() and distance(pixels, 100) <= 1


def test_odd_size(tmp_path):
    path = encode(tmp_path / "v.mp4", [picture(0x5A5A, (241, 321))], pixel_format="yuv444p")
    assert (
        np.abs(
            shown(path, [0], (241, 321))[0, :, -3:] - picture(0x5A5A, (241, 321))[:, -3:].astype(int)
        ).mean()
        < 3
    )
    assert distance(shown(path, [0], (33, 47))[0, 20:, 26:], BLUE) < 3


@pytest.mark.parametrize("second_start", [50, 0], ids=["one clock", "restarted clock"])
def test_joined_recordings_of_two_sizes(tmp_path, second_start):
    first = encode(tmp_path / "a.ts", 50, ticks=range(100, 150))
    ticks = range(100 + second_start, 150 + second_start)
    second = encode(tmp_path / "b.ts", [picture(n, (90, 160)) for n in range(50, 100)], ticks=ticks)
    path = tmp_path / "v.ts"
    path.write_bytes(Path(first).read_bytes() + Path(second).read_bytes())
    assert probe(str(path)).duration_s == 4
    assert numbers_in(shown(path, middles(100))) == list(range(100))
    assert numbers_in(shown(path, [3.5])) == [87]
    assert distance(shown(path, [1, 3], crop=Crop(70, 56, 58, 40)), BLUE) < 3


@pytest.mark.parametrize("cover", [None, picture(0)], ids=["bare", "cover art"])
def test_sound_alone_is_refused(tmp_path, cover):
    path = sound_only(tmp_path / "v.m4a", cover)
    with av.open(path) as container:
        assert len(container.streams.video) == (cover is not None)
    with pytest.raises(InputError, match=r"v\.m4a: no video stream"):
        probe(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_truncated_file_reports_the_time_it_covers(tmp_path, plain, caplog, suffix):
    options = {"movflags": "+faststart"} if suffix == "mp4" else {}
    whole = Path(remux(plain, tmp_path / f"whole.{suffix}", **options)).read_bytes()
    path = tmp_path / f"v.{suffix}"
    path.write_bytes(whole[: len(whole) * 2 // 3])
    duration_s = probe(str(path)).duration_s
    assert 4 < duration_s < 8
    assert f"ends after {duration_s:.1f} s of 10.0 s" in caplog.text
    assert numbers_in(shown(path, middles(100))) == list(range(100))
    assert numbers_in(shown(path, [99]))[0] == pytest.approx(duration_s * 25, abs=5)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_any_truncation_is_read_or_refused(tmp_path, suffix):
    options = {"movflags": "+faststart"} if suffix == "mp4" else {}
    whole = Path(encode(tmp_path / f"whole.{suffix}", 10, **options)).read_bytes()
    refused = 0
    for length in np.linspace(1, len(whole), 30, dtype=int):
        path = tmp_path / f"{length}.{suffix}"
        path.write_bytes(whole[:length])
        try:
            assert len(shown(path, [0, 0.2, 1])) == 3
        except InputError as error:
            assert re.fullmatch(f"{re.escape(str(path))}: .+", str(error))
            refused += 1
    assert 0 < refused < 30


@pytest.mark.parametrize("codec", ["libx264", "mjpeg"])
def test_damage_is_passed_over_with_true_times(tmp_path, caplog, codec):
    source = encode(tmp_path / "a.mp4", 150, codec=codec, pixel_format="yuvj420p")
    noise = np.random.default_rng(0)
    path = remux(
        source, tmp_path / "v.mkv", change=lambda n, data: noise.bytes(len(data)) if 50 <= n < 70 else data
    )
    numbers = numbers_in(shown(path, middles(150)))
    assert numbers[:48] + numbers[75:] == [*range(48), *range(75, 150)]
    assert {numbers[55], *numbers_in(shown(path, [2.21]))} <= {48, 49}
    assert caplog.text.count("damaged near 2.") == 1


def test_gif_has_its_own_delays(tmp_path):
    first, *others = (Image.fromarray(picture(number)) for number in range(4))
    first.save(tmp_path / "v.gif", save_all=True, append_images=others, duration=[100, 500, 100, 800], loop=0)
    info = probe(str(tmp_path / "v.gif"))
    assert (info.duration_s, info.is_still) == (1.5, False)
    expected = [picture(number) for number in (0, 1, 1, 2, 3)]
    assert distance(shown(info.path, [0.05, 0.15, 0.55, 0.65, 1.4]), expected) < 1
    assert distance(shown(info.path, [1.4], (40, 60), Crop(3, 5, 60, 40)), picture(3)[5:45, 3:63]) < 1


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_photo_follows_its_exif_orientation(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"v.{suffix}", Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(picture(0x00F3))
    stored.save(path, exif=exif, quality=95) if suffix != "tif" else stored.save(path, exif=exif)
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    info = probe(str(path))
    assert (info.height, info.width, info.is_still, info.duration_s) == (*expected.shape[:2], True, 1)
    assert distance(shown(path, [0, 0.9], expected.shape[:2]), expected) < 3


@pytest.mark.parametrize(
    ("mode", "name"),
    [("CMYK", "v.jpg"), ("L", "v.JPG"), ("P", "v.png"), ("RGBA", "v.png"), ("1", "v.bmp"), ("RGB", "v.avif")],
)
def test_stills_of_other_kinds(tmp_path, mode, name):
    image = Image.fromarray(picture(0x00F3)).convert(mode)
    image.save(tmp_path / name)
    assert probe(str(tmp_path / name)).is_still
    assert distance(shown(tmp_path / name, [0])[0], image.convert("RGB")) < 4


def test_still_is_judged_by_its_content(tmp_path):
    Image.fromarray(picture(7)).save(tmp_path / "v.jpg", "PNG")
    assert numbers_in(shown(tmp_path / "v.jpg", [0])) == [7]


@pytest.mark.parametrize("name", ["é 鼠.mkv", "10:30:00.mkv", "concat:a|b.mkv", "-%d#?.mkv", "\udcff.mkv"])
def test_any_name_and_a_tag_that_is_not_utf8(tmp_path, monkeypatch, name):
    source = encode(tmp_path / "a.mkv", 5, prepare=lambda stream: stream.metadata.update(title="QQQQ"))
    monkeypatch.chdir(tmp_path)
    Path(name).write_bytes(Path(source).read_bytes().replace(b"QQQQ", b"\xff\xfe\xff\xfe"))
    assert probe(name).path == name
    assert numbers_in(shown(name, [0.1])) == [2]


def test_percent_in_a_picture_name_is_no_pattern(tmp_path):
    for number, name in enumerate(["a%d.jpg", "a1.jpg"]):
        Image.fromarray(picture(number)).save(tmp_path / name)
    assert numbers_in(shown(tmp_path / "a%d.jpg", [0])) == [0]


def test_one_frame(tmp_path):
    path = encode(tmp_path / "v.mp4", [picture(9)])
    assert (probe(path).duration_s, probe(path).is_still) == (0.04, False)
    assert numbers_in(shown(path, [-1, 0, 5])) == [9, 9, 9]


def test_three_hours_in_bounded_memory(tmp_path):
    path = encode(tmp_path / "v.mp4", [picture(n, (16, 64)) for n in range(10_800)], rate=1)
    numbers = []
    tracemalloc.start()
    for chunk in read_frames(probe(path), np.arange(10_800), (48, 128)):
        numbers += numbers_in(chunk)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert numbers == list(range(10_800))
    assert peak < 10_800 * 48 * 128 * 3 / 10


@pytest.mark.parametrize("suffix", ["mov", "mkv"])
def test_fractional_rate_and_timecode(tmp_path, suffix):
    rate = Fraction(24000, 1001)
    path = encode(
        tmp_path / f"v.{suffix}", 120, rate, prepare=lambda s: s.metadata.update(timecode="01:00:00:00")
    )
    info = probe(path)
    assert (info.frame_rate, info.start_timecode) == (rate, "01:00:00:00")
    assert info.duration_s == pytest.approx(float(120 / rate), abs=0.001)
    assert numbers_in(shown(path, np.arange(120) / float(rate))) == list(range(120))


@pytest.mark.parametrize("matrix", range(1, 15))
def test_any_matrix_tag_gives_a_picture(tmp_path, matrix):
    path = encode(
        tmp_path / "v.mp4", [picture(5)], prepare=lambda s: setattr(s.codec_context, "colorspace", matrix)
    )
    assert numbers_in(shown(path, [0])) == [5]


@pytest.mark.parametrize("stored", [(1, 1), (2, 4000), (4000, 3), (2000, 2000)], ids=str)
@pytest.mark.parametrize("crop", [None, Crop(0, 0, 1, 1)], ids=["whole", "one pixel"])
def test_extreme_shapes(tmp_path, stored, crop):
    Image.new("RGB", stored, RED).save(tmp_path / "v.jpg", quality=95)
    for size in [(1, 1), (168, 224)]:
        assert distance(shown(tmp_path / "v.jpg", [0], size, crop), RED) < 3


def test_streams_that_turn_up_late_are_passed_over(tmp_path, plain):
    first = Path(remux(plain, tmp_path / "a.ts")).read_bytes()
    others = [encode(tmp_path / f"{pid}.ts", 3, mpegts_start_pid=str(pid)) for pid in range(300, 312)]
    (tmp_path / "v.ts").write_bytes(first + b"".join(Path(other).read_bytes() for other in others))
    assert numbers_in(shown(tmp_path / "v.ts", middles(250))) == list(range(250))
