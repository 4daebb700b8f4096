"""Footage with no clock of its own, or that FFmpeg does not read whole."""

import io
import struct
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image

from fscal import Clip, Crop, InputError
from fscal.features.digest import content_digest, require_unchanged
from fscal.video import cut, probe, read_frames, state
from fscal.video.numbered import sequences
from tests.videos import BLUE, RED, decoded, encode, numbers_in, picture, remux, shown

COUNT = 30


def images(count=COUNT):
    return [Image.fromarray(picture(number)) for number in range(count)]


def stack(path, **options):
    first, *others = images()
    first.save(path, save_all=True, append_images=others, **options)
    return str(path)


def frame_folder(path, name="img{:04}.png", numbers=range(COUNT)):
    Path(path).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        Image.fromarray(picture(number)).save(Path(path, name.format(number)))
    return str(path)


def norpix(path, rate, kind=102, version=4, padding=0):
    """The layout that pims and Piotr Dollár's toolbox read."""
    frames = []
    for image in images():
        if kind == 102:
            image.save(jpeg := io.BytesIO(), "JPEG", quality=95)
            content = struct.pack("<I", jpeg.tell() + 4) + jpeg.getvalue()
        else:
            content = np.asarray(image)[..., ::-1].tobytes() if kind == 200 else image.convert("L").tobytes()
        frames.append(content + b"\xff\xd8\xff\0" + bytes(4 + padding))  # a timestamp may look like a JPEG
    header = bytearray(8192 if version >= 5 and kind != 102 else 1024)
    struct.pack_into("<I24sii", header, 0, 0xFEED, "Norpix seq".encode("utf-16-le"), version, 1024)
    bits = 8 if kind == 100 else 24
    sizes = 128, 96, bits, 8, 128 * 96 * bits // 8, kind, COUNT, 0, len(frames[0])
    struct.pack_into("<9Id", header, 548, *sizes, rate)
    Path(path).write_bytes(header + b"".join(frames))
    return str(path)


UNTIMED = {
    "v.mjpeg": lambda path: encode(path, COUNT, codec="mjpeg", pixel_format="yuvj420p"),
    "v.hevc": lambda path: encode(
        path, COUNT, codec="libx265", options={"x265-params": "log-level=none:vui-timing-info=0"}
    ),
    "v.tif": stack,
    "v.seq": lambda path: norpix(path, 0),
    "frames": frame_folder,
}


def every_frame(info, count=COUNT):
    times_s = (np.arange(count) + 0.5) / float(info.frame_rate)
    return numbers_in(np.concatenate(list(read_frames(info, times_s, (96, 128)))))


@pytest.mark.parametrize("name", UNTIMED)
def test_a_rate_is_never_guessed(tmp_path, name):
    path = UNTIMED[name](tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: it does not state its frame rate; give that with --fps"):
        probe(path)
    for fps in 15, 2.5:
        info = probe(path, fps)
        assert (info.frame_rate, info.duration_s, info.is_still, info.gaps) == (fps, COUNT / fps, False, ())
        assert every_frame(info) == list(range(COUNT))
    cut([Clip(path, 1, 1.2)], tmp_path / "clip.mp4", fps=15)
    assert numbers_in(decoded(tmp_path / "clip.mp4")) == [15, 16, 17]


@pytest.mark.parametrize(
    "write",
    [
        lambda path: encode(f"{path}.h264", COUNT, 15),
        lambda path: encode(f"{path}.mp4", COUNT, 15),
        lambda path: norpix(path, 15),
        lambda path: norpix(path, 15, padding=8),
        lambda path: norpix(path, 15, kind=100, version=5, padding=100),
        lambda path: norpix(path, 15, kind=200),
        lambda path: stack(f"{path}.tif", description=f"ImageJ=1.54\nimages=30\nfinterval={1 / 15}\nfps=7"),
        lambda path: stack(f"{path}.tif", description='<Pixels SizeZ="1" TimeIncrement="0.066666666667"/>'),
    ],
)
def test_a_stated_rate_outranks_the_given_one(tmp_path, write):
    info = probe(write(tmp_path / "v"), 99)
    assert (info.frame_rate, info.duration_s) == (15, 2)
    assert every_frame(info) == list(range(COUNT))


@pytest.mark.parametrize("write", [stack, lambda path: norpix(path, 15)])
def test_a_half_copied_stack_is_known_to_be_cut_short(tmp_path, write):
    path = Path(write(tmp_path / "v.tif"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    info = probe(str(path), 15)
    assert info.duration_s == pytest.approx(1, abs=0.2)
    assert [(gap.start_s, gap.reason) for gap in info.gaps] == [(info.duration_s, "cut short")]


def test_a_stack_of_channels_is_not_taken_for_time(tmp_path):
    with pytest.raises(InputError, match="several channels or depths"):
        probe(stack(tmp_path / "v.tif", description="ImageJ=1.54\nchannels=2\nframes=15"), 15)


def test_a_photo_with_a_preview_page_is_a_still(tmp_path):
    (image,) = images(1)
    image.save(tmp_path / "v.tif", save_all=True, append_images=[image.resize((32, 24))])
    assert probe(str(tmp_path / "v.tif")).is_still


@pytest.mark.parametrize("name", ["{}.jpg", "cam2 frame_{:06}.TIF", "2024-01-02_{0}_{0}77.bmp"])
def test_frames_are_ordered_by_number_however_they_are_named(tmp_path, name):
    assert every_frame(probe(frame_folder(tmp_path / "f", name), 10)) == list(range(COUNT))


def test_missing_numbers_keep_the_later_frames_times(tmp_path):
    info = probe(frame_folder(tmp_path / "f", numbers=[*range(10), *range(40, 50)]), 10)
    assert (info.duration_s, info.stretches) == (5, [(0, 1), (4, 5)])
    assert every_frame(info, 50)[40:] == list(range(40, 50))


def test_two_cameras_in_one_folder_are_named_by_pattern(tmp_path):
    frame_folder(tmp_path, "cam1_{}.png")
    frame_folder(tmp_path, "cam2_{}.png", range(12))
    with pytest.raises(InputError, match=r"name one, such as .*cam1_%d\.png or .*cam2_%d\.png"):
        probe(str(tmp_path), 10)
    assert probe(str(tmp_path / "cam2_%04d.png"), 10).duration_s == 1.2


def test_one_changed_or_damaged_frame_shows(tmp_path):
    folder, lost = frame_folder(tmp_path / "f"), []
    before = content_digest(folder)
    Path(folder, "img0007.png").write_bytes(b"half a picture")
    assert content_digest(folder) != before
    list(read_frames(probe(folder, 10), (np.arange(COUNT) + 0.5) / 10, (8, 8), on_lost=lost.extend))
    assert lost == [7]


@pytest.mark.parametrize("suffix", ["webp", "png", "avif"])
def test_an_animation_is_a_clip_with_its_own_delays(tmp_path, suffix):
    first, *others = images(4)
    path = tmp_path / f"v.{suffix}"
    first.save(path, save_all=True, append_images=others, duration=[100, 500, 100, 800])
    info = probe(str(path))
    assert (info.duration_s, info.is_still, info.gaps) == (1.5, False, ())
    assert numbers_in(shown(path, [0.05, 0.15, 0.55, 0.65, 1.4])) == [0, 1, 1, 2, 3]


@pytest.mark.parametrize("name", ["v.heic", "v.avif"])
def test_a_photo_in_several_parts_is_one_still(tmp_path, monkeypatch, name):
    pillow_heif.register_heif_opener()
    monkeypatch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 128)
    image = Image.fromarray(picture(0x5A5A, (384, 512)))
    if name == "v.avif":
        image.putalpha(200)
    image.save(tmp_path / name)
    info = probe(str(tmp_path / name))
    assert (info.width, info.height, info.is_still) == (512, 384, True)
    assert numbers_in(shown(info.path, [0])) == [0x5A5A]


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
@pytest.mark.parametrize("name", ["v.mkv", "v.tif"])
def test_few_bits_kept_in_sixteen_are_scaled_by_the_range_in_use(tmp_path, bits, name):
    grey = [np.zeros((96, 128), np.uint16), *[picture(5)[..., 1].astype(np.uint16) << bits - 8] * 20]
    if name == "v.tif":
        first, *others = map(Image.fromarray, grey)
        first.save(tmp_path / name, save_all=True, append_images=others)
    else:
        pictures = [each[..., None].repeat(3, 2) for each in grey]
        encode(tmp_path / name, pictures, codec="ffv1", pixel_format="gbrp16le")
    (frames,) = read_frames(probe(str(tmp_path / name), 25), [0.5], (96, 128))
    assert np.abs(frames[0, ..., 0].numpy() - picture(5)[..., 1].astype(int)).max() <= 2


def test_a_nearly_black_video_is_named_and_one_that_fades_in_is_not(tmp_path, caplog):
    dark = [picture(5) // 16] * 30
    assert not probe(encode(tmp_path / "fades.mp4", [*dark, picture(5)])).notes
    assert probe(encode(tmp_path / "dark.mp4", dark)).notes
    assert "dark.mp4: its picture is nearly black" in caplog.text


def with_clean_aperture(path, left, top, width, height):
    """QuickTime's `clap` gives the size, and how far the centre lies from the picture's."""
    offsets = 2 * left + width - 128, 2 * top + height - 96
    box = struct.pack(">I4s4I4i", 40, b"clap", width, 1, height, 1, offsets[0], 2, offsets[1], 2)
    data = bytearray(Path(path).read_bytes())
    for name in b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1":
        at = data.rindex(name) - 4
        struct.pack_into(">I", data, at, (size := struct.unpack_from(">I", data, at)[0]) + len(box))
    data[at + size : at + size] = box
    Path(path).write_bytes(data)
    return path


@pytest.mark.parametrize("suffix", ["mov", "mkv"])
@pytest.mark.parametrize("degrees", [0, 90])
def test_a_crop_that_the_container_declares_is_applied(tmp_path, suffix, degrees):
    source = encode(tmp_path / "v.mov", 2, prepare=lambda stream: stream.set_display_rotation(degrees))
    path = with_clean_aperture(source, 48, 56, 64, 32)
    if suffix == "mkv":
        path = remux(path, tmp_path / "v.mkv")
    expected = np.rot90(picture(0)[56:88, 48:112], degrees // 90)
    info = probe(path)
    assert (info.height, info.width) == expected.shape[:2]
    assert np.abs(shown(path, [0], expected.shape[:2])[0] - expected.astype(int)).mean() < 5
    corner = shown(path, [0], (4, 4), Crop(0, 0, 8, 8)).mean((0, 1, 2))
    assert corner == pytest.approx(BLUE if degrees else RED, abs=5)


def test_the_given_rate_is_kept_as_a_fraction(tmp_path):
    assert probe(stack(tmp_path / "v.tif"), 30000 / 1001).frame_rate == Fraction(30000, 1001)


@pytest.mark.parametrize(
    "name",
    [
        lambda t, n: f"{t:%Y%m%d_%H%M%S}_{n % 15:02}.png",
        lambda t, n: f"cam2_{t:%Y%m%d%H%M%S}{t.microsecond // 1000:03}.png",
        lambda t, n: f"{t:%Y-%m-%dT%H-%M-%S.%f}_left.png",
        lambda t, n: f"{t:%H-%M-%S}-{t.microsecond // 1000}.png",
        lambda t, n: f"img_{t:%H%M%S}_{t.microsecond // 1000:03}.png",
        lambda t, n: f"{t.timestamp():.6f}.png",
        lambda t, n: f"frame_{round(n / 15, 3)}.png",
        lambda t, n: f"{t:%Y%m%d_%H%M%S_%f}_{n}.png",
        lambda t, n: f"lapse_{t + timedelta(seconds=n * 149 / 15):%Y%m%d_%H%M%S}.jpg",
    ],
)
def test_frames_named_by_their_time_are_one_video(name):
    names = [name(datetime(2024, 5, 1, 10, 59, 57) + timedelta(seconds=n / 15), n) for n in range(90)]
    assert list(sequences(sorted(names)).values()) == [list(enumerate(names))]


def test_a_pause_in_such_names_is_kept():
    names = [f"20240501_1000{second:02}_{part}.png" for second in (0, 1, 2, 9, 10) for part in range(5)]
    ((*frames,),) = sequences(names).values()
    assert [number for number, _ in frames] == [*range(15), *range(45, 55)]


@pytest.mark.parametrize(
    "name", ["20240501_1{}0000_{:04}.png", "cam{}_{:06}.png", "shot_{}.{:04}.png", "img_{1:06}_{0}.png"]
)
def test_counters_beside_a_start_time_or_a_camera_are_separate_videos(name):
    runs = [[name.format(run, number) for number in range(90)] for run in (1, 2)]
    assert list(sequences(runs[0] + runs[1]).values()) == [list(enumerate(run)) for run in runs]


def test_a_tag_that_is_not_utf_8_can_be_stored(tmp_path):
    path = Path(encode(tmp_path / "v.mkv", 2, prepare=lambda s: s.container.metadata.update(timecode="caf#")))
    path.write_bytes(path.read_bytes().replace(b"caf#", b"caf\xe9"))
    assert probe(str(path)).start_timecode == "caf?"


def test_a_changed_frame_is_seen_before_anything_is_stored_and_by_the_next_search(tmp_path):
    folder = frame_folder(tmp_path)
    with state.holding_states():
        before = state.file_state(folder)
        (tmp_path / "img0003.png").write_bytes(b"other")
        assert state.file_state(folder) is before
        with pytest.raises(InputError, match="changed while it was being read"):
            require_unchanged(folder, before)
        before = state.file_state(folder)
    (tmp_path / "img0003.png").unlink()
    assert state.file_state(folder) != before


@pytest.mark.parametrize(
    ("name", "times_s", "numbers"),
    [
        ("%Y%m%d_%H%M%S", [1.5 * n for n in range(100)], range(100)),
        ("%Y%m%d_%H%M%S.%f", [1.5 * n for n in range(100)], range(100)),
        ("%Y%m%d_%H%M%S_%f", [n + 0.02 * (n % 3 - 1) for n in range(100)], range(100)),
        ("%H-%M-%S.%f", [n / 10 for n in (*range(50), *range(68, 118))], [*range(50), *range(68, 118)]),
        ("%H-%M-%S.%f", [n / 30 for n in range(900) if n % 7], [n - 1 for n in range(900) if n % 7]),
    ],
)
def test_such_names_keep_their_pace_across_midnight(name, times_s, numbers):
    names = [f"{datetime(2024, 5, 1, 23, 59, 57) + timedelta(seconds=t):{name}}.png" for t in times_s]
    assert list(sequences(sorted(names)).values()) == [list(zip(numbers, names, strict=True))]
