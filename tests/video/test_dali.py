"""The real DALI pipeline against PyAV: on DALI's CPU back end with VP9, and on a GPU where there is one."""

import io
import logging

import av
import numpy as np
import pytest
import torch

from fscal.errors import InputError
from fscal.video import dali, decoder_name, probe, read_frames, reader
from fscal.video.footage import frame_index
from fscal.video.pieces import pieces
from fscal.video.records import Crop
from tests.videos import encode, numbers_in, picture, remux, splice

TIMES_S = np.arange(-1, 40) / 6
NUMBERS = (TIMES_S * 25 + 1e-6).astype(int).clip(0, 149).tolist()
VP9 = {"codec": "libvpx-vp9", "options": {"g": "30", "deadline": "realtime", "cpu-used": "8"}}
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture
def read(monkeypatch, caplog):
    pytest.importorskip("nvidia.dali", reason="the dali extra is not installed")
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(dali, "_DECODED_BYTES", 12 * picture(0).size)

    def read(decoder, path, crop=None, device="cpu"):
        monkeypatch.setenv("FSCAL_DECODER", decoder)
        frames = torch.cat(list(read_frames(probe(path), TIMES_S, (48, 64), crop, device)))
        assert frames.device.type == device
        return frames.cpu().numpy().astype(int)

    return read


@pytest.fixture
def vp9(tmp_path):
    return encode(tmp_path / "v.mp4", 150, **VP9)


def assert_dali_agrees(read, caplog, path, crop=None, device="cpu"):
    frames, expected = read("dali", path, crop, device), read("pyav", path, crop)
    assert "PyAV" not in caplog.text
    assert 0 < np.abs(frames - expected).mean((1, 2, 3)).max() < 3
    return frames


@pytest.mark.parametrize("shift_s", [0, 600])
def test_same_frames_as_pyav(read, caplog, tmp_path, vp9, shift_s):
    assert numbers_in(assert_dali_agrees(read, caplog, remux(vp9, tmp_path / "v.webm", shift_s))) == NUMBERS


def test_edit_list(read, caplog, tmp_path, vp9):
    frames = assert_dali_agrees(read, caplog, remux(vp9, tmp_path / "edit.mp4", -33 / 25))
    assert numbers_in(frames) == [min(number + 33, 149) for number in NUMBERS]


def test_frames_hidden_in_the_middle_go_to_pyav(read, caplog, vp9):
    path = splice(vp9, [(0, 1), (2, 6)])
    assert numbers_in(read("dali", path)) == [min(n + 25 * (n >= 25), 149) for n in NUMBERS]
    assert "it is spliced" in caplog.text


@pytest.mark.parametrize(("degrees", "mirrored"), [(90, False), (180, False), (270, False), (90, True)])
def test_upright_and_cropped(read, caplog, tmp_path, degrees, mirrored):
    path = encode(tmp_path / "v.mp4", 40, prepare=lambda s: s.set_display_rotation(degrees, mirrored), **VP9)
    assert_dali_agrees(read, caplog, path, Crop(10, 12, 76, 70))


def test_bt709_colours(read, caplog, tmp_path):
    pictures = [picture(number) for number in range(40)]
    for pixels in pictures:
        pixels[48:] = (50, 190, 70)
    tag = {
        "prepare": lambda s: setattr(s.codec_context, "colorspace", 1),
        "convert": {"dst_colorspace": "itu709"},
    }
    frames = assert_dali_agrees(read, caplog, encode(tmp_path / "v.webm", pictures, **tag, **VP9))
    assert np.abs(frames[:, 40] - (50, 190, 70)).max() <= 4


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({}, "not used for h264 on cpu"),
        (VP9 | {"ticks": [*range(40), *range(40, 90, 5)]}, "frame rate varies"),
        (VP9 | {"pixel_format": "yuv444p"}, "its pixels are yuv444p"),
    ],
)
def test_unsuitable_file_goes_to_pyav_before_dali_starts(
    read, caplog, monkeypatch, tmp_path, settings, reason
):
    monkeypatch.setattr(dali, "_pipeline", lambda *_: pytest.fail("DALI was started"))
    path = encode(tmp_path / "v.mkv", **settings)
    assert np.array_equal(read("dali", path), read("pyav", path))
    assert reason in caplog.text


@pytest.mark.parametrize("codec", ["libvpx-vp9", "libsvtav1"])
def test_codecs_with_hidden_pictures_stay_off_the_gpu(tmp_path, codec):
    index = frame_index(encode(tmp_path / "v.mkv", 3, codec=codec))
    assert "is not used for" in dali._objection(index, torch.device("cuda"))


def test_a_change_of_size_inside_a_piece_goes_to_pyav(read, caplog, monkeypatch, tmp_path, vp9):
    monkeypatch.setattr(dali, "_DECODED_BYTES", 2**29)
    with av.open(encode(tmp_path / "small.mp4", [picture(n, (48, 64)) for n in range(150)], **VP9)) as other:
        small = [bytes(packet) for packet in other.demux()]
    path = remux(vp9, tmp_path / "v.webm", change=lambda n, data: small[n] if 60 <= n < 90 else data)
    assert numbers_in(read("dali", path)) == NUMBERS
    assert "size or pixel format has changed by 2.40 s" in caplog.text


FAULTS = {
    "black": torch.zeros_like,
    "upside down": lambda pictures: pictures.flip(1),
    "blue for red": lambda pictures: pictures.flip(3),
    "too few": lambda pictures: pictures[1:],
    "out of order": lambda pictures: pictures.roll(1, 0),
}


@pytest.mark.parametrize("good_pieces", [0, 2])
@pytest.mark.parametrize("fault", FAULTS)
def test_wrong_pictures_never_get_out(read, caplog, monkeypatch, vp9, fault, good_pieces):
    upright, calls = dali._upright, iter(range(100))
    monkeypatch.setattr(
        dali, "_upright", lambda *a: upright(*a) if next(calls) < good_pieces else FAULTS[fault](upright(*a))
    )
    frames = read("dali", vp9)
    assert numbers_in(frames) == NUMBERS
    assert np.abs(frames - read("pyav", vp9)).mean((1, 2, 3)).max() < 3
    assert "decoding with PyAV: DALI" in caplog.text


@pytest.mark.parametrize(("shift", "reason"), [(1, "is not PyAV's"), (1000, "DALI failed")])
def test_wrong_frame_numbers_never_get_out(read, caplog, monkeypatch, tmp_path, shift, reason):
    """Neighbouring frames differ by less than the two decoders may."""
    faint = [picture(0) for _ in range(150)]
    for number, pixels in enumerate(faint):
        pixels[:16, number % 8 * 16 :][:, :16] = 130

    def shifted(*arguments):
        for piece in pieces(*arguments):
            piece.positions[:-1] += shift
            yield piece

    monkeypatch.setattr(dali, "pieces", shifted)
    monkeypatch.setattr(dali, "MAX_MEAN_ERROR", 255)
    path = encode(tmp_path / "v.mp4", faint, **VP9)
    assert np.array_equal(read("dali", path), read("pyav", path))
    assert reason in caplog.text


@NO_GPU
@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_gpu_gives_the_same_frames(read, caplog, tmp_path, codec):
    path = encode(tmp_path / "v.mp4", [picture(n, (192, 256)) for n in range(150)], codec=codec)
    assert numbers_in(assert_dali_agrees(read, caplog, path, device="cuda")) == NUMBERS


@pytest.mark.parametrize("suffix", ["mp4", "ts", "mkv"])
def test_pieces_of_h264_hold_the_right_frames(tmp_path, suffix):
    """What the GPU would be given, decoded by PyAV."""
    options = {"x264-params": "bframes=8:b-adapt=0:scenecut=0:open-gop=1:keyint=25"}
    path, frames, found = encode(tmp_path / f"v.{suffix}", 150, options=options), np.arange(3, 150, 4), []
    for piece in pieces(path, frame_index(path), frames, 10):
        with av.open(io.BytesIO(piece.content)) as container:
            pictures = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
            assert len(pictures) == container.streams.video[0].frames
        assert len(piece.frames) <= 10
        found += numbers_in(np.stack(pictures)[piece.positions])
    assert found == frames.tolist()


def test_dali_is_chosen_only_with_a_gpu_and_the_extra(monkeypatch):
    monkeypatch.delenv("FSCAL_DECODER", raising=False)
    for installed, device, name in [(True, "cuda", "dali"), (True, "cpu", "pyav"), (False, "cuda", "pyav")]:
        monkeypatch.setattr(reader, "_has_dali", lambda installed=installed: installed)
        assert decoder_name(torch.device(device)) == name
    monkeypatch.setenv("FSCAL_DECODER", "opencv")
    with pytest.raises(InputError, match="expected dali or pyav"):
        decoder_name(torch.device("cpu"))
